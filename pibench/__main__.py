from pibench.cli import main

main()
