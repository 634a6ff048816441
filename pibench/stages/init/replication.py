"""The files with which a reviewer runs a study on a machine that has only Python."""

import os
from pathlib import Path

from pibench import digests, disk, progress
from pibench.stages.init.wheel import repack, repository_files

PIN = "lock/pibench.txt"


def template(name: str) -> bytes:
    return (Path(__file__).with_name("templates") / name).read_bytes()


def replication_files() -> dict[str, bytes]:
    """By their paths in the study. The pin comes last, so a study that has it has them all."""
    wheel = repack()
    pin = f"pibench=={wheel.version} --hash=sha256:{digests.of_bytes(wheel.content)}"
    return {
        **repository_files(),
        "README.md": template("reviewers.md"),
        ".gitignore": template("gitignore"),
        f"lock/{wheel.name}": wheel.content,
        PIN: f"# The wheel beside this file.\n{pin}\n".encode(),
    }


def add_replication_files(folder: Path) -> None:
    """Keeps the user's files, and a pibench that the study has pinned. Says so if that is another one."""
    files = replication_files()
    if not (folder / PIN).exists():
        for name, content in files.items():
            # The wheel and its dependencies' pins belong together.
            if name.startswith("lock/") or not os.path.lexists(folder / name):
                disk.write(folder / name, content)
    elif disk.read_bytes(folder / PIN) != files[PIN]:
        progress.notice(
            "The study carries another pibench than this one, and its reviewers would run that. "
            f"To give them this one, remove {folder / PIN} and repeat the command."
        )
