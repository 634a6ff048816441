"""Thin sessions over the command line. They share the environment that tools/install.py keeps up to date."""

import atexit
import os
import sys
from pathlib import Path

import nox

# nox does not put this folder on the path.
sys.path.insert(0, str(Path(__file__).parent))

from tools import container as containers
from tools import install

nox.options.default_venv_backend = "none"
nox.options.sessions = ["verify", "infer-all", "report"]
nox.options.stop_on_first_error = True


def program(session: nox.Session, name: str) -> Path:
    programs = install.environment()
    session.env["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
    return programs / name


def step(session: nox.Session, command: str) -> list[str | Path]:
    """Paths mean what they meant where the user typed them, and a later --study replaces this one."""
    session.chdir(session.invoked_from)
    return [program(session, "pibench"), command, "--study", install.ROOT, *session.posargs]


@nox.session
def verify(session: nox.Session) -> None:
    """Check the models, data, plan, installed versions and scorers."""
    session.run(*step(session, "verify"))


@nox.session(name="infer-all")
def infer_all(session: nox.Session) -> None:
    """Generate every arm's answers, or go on where a run stopped."""
    session.run(*step(session, "infer"))


@nox.session
def report(session: nox.Session) -> None:
    """Score, analyse and write the sealed report."""
    output = session.run(*step(session, "report"), silent=True, stderr=None)
    # After nox's own summary, so that the last line on the screen is the report's path.
    atexit.register(print, output, end="")


@nox.session
def container(session: nox.Session) -> None:
    """Build the image and run the three steps in it, offline. More: `nox -s container -- --help`."""
    session.chdir(session.invoked_from)
    try:
        containers.main(session.posargs)
    except containers.ContainerError as error:
        session.error(error)


@nox.session
def pibench(session: nox.Session) -> None:
    """Run any command with the locked packages: `nox -s pibench -- bind`."""
    session.chdir(session.invoked_from)
    session.run(program(session, "pibench"), *session.posargs)


# Every study has a copy of this file. The sessions below need pibench's own repository.
if not install.IN_STUDY:

    @nox.session
    def replicate(session: nox.Session) -> None:
        """Regenerate the shipped report's answers and compare them."""
        session.run(program(session, "pibench"), "replicate", "reports/reference", *session.posargs)

    @nox.session
    def train(session: nox.Session) -> None:
        """Train the shipped study's adapters."""
        session.run(program(session, "python"), "-m", "pibench.training", *session.posargs)

    @nox.session
    def bench(session: nox.Session) -> None:
        """Time the engines."""
        session.run(program(session, "python"), "-m", "benchmarks.generation", *session.posargs)

    @nox.session
    def tests(session: nox.Session) -> None:
        """Run the tests."""
        if "PIBENCH_BUILT_ON" not in os.environ:  # the image installs nothing
            install.add_for_tests()
        session.run(program(session, "pytest"), *session.posargs)

    @nox.session
    def lint(session: nox.Session) -> None:
        """Check style, types, the import rules and that the locks satisfy pyproject.toml."""
        session.run(program(session, "uv"), "pip", "check", "--python", program(session, "python"))
        session.run(program(session, "ruff"), "check")
        session.run(program(session, "ruff"), "format", "--check")
        session.run(program(session, "lint-imports"), "--no-cache")
        session.run(program(session, "mypy"))

    @nox.session
    def lock(session: nox.Session) -> None:
        """Write lock/*.txt again. Pins move only when asked: `nox -s lock -- --upgrade-package NAME`."""
        from tools import locks

        locks.write(str(program(session, "uv")), session.posargs)
