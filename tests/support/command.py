from pibench.cli import main


def status_of(*arguments, main=main):
    """Run the command line in this process."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        return stop.code
    return 0
