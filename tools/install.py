"""The one environment that all sessions share, installed from lock/ with every hash checked.

It runs before anything is installed, so it uses the standard library alone.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOCKS = ROOT / "lock"
# A study has copies of these tools, and in place of the source a wheel, which this file pins.
PIBENCH_PIN = LOCKS / "pibench.txt"
IN_STUDY = PIBENCH_PIN.exists()
VARIANTS = ("cpu", "cuda")
# A page of links to torch's wheels and to nothing else, so no other package can come from there.
TORCH_CPU_WHEELS = "https://download.pytorch.org/whl/cpu/torch/"
# A source package would fetch its build tools with no hash.
CHECKED_WHEELS = ("--require-hashes", "--only-binary", ":all:")
UV_NAMES_OF_PIP_SETTINGS = {"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_CERT": "SSL_CERT_FILE"}


def variant() -> str:
    name = os.getenv("PIBENCH_VARIANT") or "cpu"
    if name not in VARIANTS:
        sys.exit(f"PIBENCH_VARIANT must be {' or '.join(VARIANTS)}, found {name!r}.")
    return name


def environment() -> Path:
    """The folder of the environment's programs, once it is up to date."""
    programs = dependencies()
    if IN_STUDY:
        # By relative paths, which uv neither splits at spaces nor reads as addresses.
        inputs = [PIBENCH_PIN, *sorted(LOCKS.glob("*.whl"))]
        project = [*CHECKED_WHEELS, "--no-cache", f"--directory={LOCKS}", "-f", ".", "-r", PIBENCH_PIN.name]
    else:
        inputs, project = [ROOT / "pyproject.toml"], ["--no-build-isolation", "--editable", str(ROOT)]
    command = _uv_pip(programs, "install", "--no-deps", "--no-index", "--reinstall", *project)
    once(
        programs.parent / "project.stamp", inputs, lambda: _run(command, "Could not install pibench itself.")
    )
    return programs


def dependencies() -> Path:
    folder = ROOT / ".nox" / variant()
    stamp = folder / "dependencies.stamp"
    if not (folder / "bin" / "python").exists():  # also when the Python that it links to was removed
        stamp.unlink(missing_ok=True)
    tools = "sessions.txt" if IN_STUDY else "tools.txt"
    locks = [LOCKS / "installer.txt", LOCKS / tools, LOCKS / f"{variant()}.txt"]
    once(stamp, locks, lambda: _create(folder, locks))
    return folder / "bin"


def add_for_tests() -> None:
    """Triton, whose interpreter runs the GPU kernels, and the add-ons. Nothing else needs their gigabyte."""
    programs, locks = environment(), [LOCKS / "triton.txt", LOCKS / "addons.txt"]
    # A part of Alibaba's SDK has no wheel. It is built with the tools that are already here, and locked.
    checked = ("--require-hashes", "--no-deps", "--no-build-isolation")
    command = _uv_pip(programs, "install", *checked, *(f"--requirements={lock}" for lock in locks))
    once(
        programs.parent / "tests.stamp", locks, lambda: _run(command, "Could not install the tests' add-ons.")
    )


def once(stamp: Path, inputs: list[Path], step: Callable[[], None]) -> None:
    """Take `step`, unless it was completed on these very files. A moved checkout counts as changed."""
    wanted = "".join(f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path}\n" for path in inputs)

    def done() -> bool:
        return stamp.exists() and stamp.read_text() == wanted

    if done():
        return
    stamp.parent.mkdir(parents=True, exist_ok=True)
    with stamp.parent.with_suffix(".lock").open("w") as only_installer:
        fcntl.flock(only_installer, fcntl.LOCK_EX)
        if not done():
            stamp.unlink(missing_ok=True)
            step()
            stamp.write_text(wanted)


def _create(folder: Path, locks: list[Path]) -> None:
    if find_spec("ensurepip") is None:
        sys.exit("This Python cannot make a virtual environment. On Debian or Ubuntu, install python3-venv.")
    print(f"Installing the locked dependencies into {folder}", file=sys.stderr)
    programs = folder / "bin"
    _run([sys.executable, "-m", "venv", "--clear", str(folder)], f"Could not make {folder}.")
    _run(
        [str(programs / "python"), "-m", "pip", "install", "--quiet", *CHECKED_WHEELS, "-r", str(locks[0])],
        "Could not install uv. Check the network, or PIP_INDEX_URL.",
    )
    sync(programs, locks)


def sync(programs: Path, locks: list[Path]) -> None:
    """Install exactly these locks, of which the last holds torch."""
    _run(
        _uv_pip(programs, "sync", *CHECKED_WHEELS, *_wheel_sources(programs, locks[-1]), *map(str, locks)),
        f"Could not install the locked dependencies. If {TORCH_CPU_WHEELS} is out of reach, name a folder "
        "that holds torch's wheel in PIP_FIND_LINKS, or set PIBENCH_VARIANT=cuda, which needs PyPI alone.",
    )


def _wheel_sources(programs: Path, lock: Path) -> list[str]:
    """Where to look besides the index. PyTorch's site is asked only for a wheel that is not at hand."""
    sources = [f"--find-links={place}" for place in os.getenv("PIP_FIND_LINKS", "").split()]
    cpu_build = re.search(r"^torch==\S+\+cpu", lock.read_text(), re.MULTILINE)
    if cpu_build is None or sys.platform != "linux":
        return sources
    search = ["--dry-run", "--reinstall", "--no-deps", "--no-index", *sources, cpu_build[0]]
    at_hand = subprocess.run(_uv_pip(programs, "install", *search), env=uv_settings(), capture_output=True)
    return sources if at_hand.returncode == 0 else [*sources, f"--find-links={TORCH_CPU_WHEELS}"]


def uv_settings() -> dict[str, str]:
    """The environment, with pip's settings under the names that uv reads.

    Bytecode is compiled at once: under a read-only root, every start would compile torch again.
    """
    from_pip = {uv: value for pip, uv in UV_NAMES_OF_PIP_SETTINGS.items() if (value := os.getenv(pip))}
    return {"UV_COMPILE_BYTECODE": "1"} | from_pip | dict(os.environ)


def _uv_pip(programs: Path, command: str, *arguments: str) -> list[str]:
    return [str(programs / "uv"), "pip", command, "--quiet", "--python", str(programs / "python"), *arguments]


def _run(command: list[str], advice: str) -> None:
    if subprocess.run(command, env=uv_settings(), stdout=sys.stderr).returncode:
        sys.exit(advice)
