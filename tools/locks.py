"""Write lock/*.txt from pyproject.toml. Pins stay as they are unless uv's options say otherwise."""

import re
import subprocess
import sys

from tools.install import LOCKS, ROOT, uv_settings

HEADER = "# Written by `nox -s lock` from pyproject.toml.\n"
OLDEST_PYTHON = "3.11"
GPU_PACKAGE = re.compile(r"nvidia-|cuda-|triton==")


def write(uv: str, options: list[str]) -> None:
    _compile(uv, "cuda.txt", "pyproject.toml", *options)
    pinned = [f"--constraints={LOCKS / name}" for name in ("cuda.txt", "addons.txt")]
    _compile(uv, "addons.txt", "--group", "tools", "--group", "addons", pinned[0], *options)
    _compile(uv, "tools.txt", "--group", "tools", *pinned, *options)
    _compile(uv, "sessions.txt", "--group", "sessions", *pinned, *options)
    _compile(uv, "installer.txt", "--group", "installer", *options)
    cuda = (LOCKS / "cuda.txt").read_text()
    (LOCKS / "cpu.txt").write_text(for_cpu(cuda, (LOCKS / "torch-cpu.sha256").read_text()))
    (LOCKS / "triton.txt").write_text(only_triton(cuda))


def _compile(uv: str, name: str, *arguments: str) -> None:
    lock = LOCKS / name
    command = [uv, "pip", "compile", "--quiet", "--universal", "--generate-hashes", "--no-header"]
    # One version of each package for all Pythons, wherever there is such a version.
    command += ["--no-annotate", "--python-version", OLDEST_PYTHON, "--fork-strategy", "fewest"]
    if subprocess.run([*command, "--output-file", lock, *arguments], cwd=ROOT, env=uv_settings()).returncode:
        sys.exit(f"Could not write {lock}.")
    lock.write_text(HEADER + lock.read_text())


def entries(lock: str) -> list[str]:
    """Each pin together with its indented hash lines."""
    return re.findall(r"^\w.*\n(?: .*\n)*", lock, re.MULTILINE)


def only_triton(cuda_lock: str) -> str:
    return HEADER + "".join(entry for entry in entries(cuda_lock) if entry.startswith("triton=="))


def for_cpu(cuda_lock: str, checksums: str) -> str:
    """The same versions without the GPU libraries, and with PyTorch's CPU build on Linux."""
    kept = (entry for entry in entries(cuda_lock) if not GPU_PACKAGE.match(entry))
    return HEADER + "".join(_cpu_torch(e, checksums) if e.startswith("torch==") else e for e in kept)


def _cpu_torch(entry: str, checksums: str) -> str:
    pin, _, pypi_hashes = entry.partition(" ")
    version = pin.removeprefix("torch==")
    digests = [line.split()[0] for line in checksums.splitlines() if f"torch-{version}+cpu-" in line]
    if not digests:
        sys.exit(f"lock/torch-cpu.sha256 lists no wheel of torch {version}+cpu. Add them, and lock again.")
    cpu_hashes = "".join(f" \\\n    --hash=sha256:{digest}" for digest in sorted(digests))
    return f"{pin} ; sys_platform != 'linux' {pypi_hashes}{pin}+cpu ; sys_platform == 'linux'{cpu_hashes}\n"
