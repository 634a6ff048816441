"""nox for a machine that has only Python. It takes the same arguments: `python3 run.py -s tests`."""

import os
import sys

OLDEST_PYTHON = (3, 11)

if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"pibench needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")

    from tools import install

    nox = install.environment() / "nox"
    os.execv(nox, (nox, "--noxfile", install.ROOT / "noxfile.py", *sys.argv[1:]))
