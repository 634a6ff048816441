"""What a run was made on, and whether that is what the study's dependency lock asks for."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from pibench import disk
from pibench.errors import BadInput

# Those that can change a prompt, a logit, a verdict, a statistic or a page.
LIBRARIES = (
    *("pibench", "torch", "transformers", "peft", "tokenizers", "safetensors", "numba", "llvmlite"),
    *("numpy", "scipy", "jinja2", "jsonschema", "regex", "pint", "matplotlib"),
)
# Set by the Containerfile, but for the image's id, which only the program that starts it can know.
CONTAINER_VARIABLES = {"container_image": "PIBENCH_IMAGE", "container_base": "PIBENCH_BUILT_ON"}
LOCK_VARIANTS = ("cpu.txt", "cuda.txt")

_VECTOR_EXTENSION = re.compile(r"avx.*|amx.*|fma|f16c|sse4_2|asimd.*|sve.*|bf16|i8mm")
_CPUINFO = Path("/proc/cpuinfo")


def describe() -> dict[str, str]:
    """Fit to publish: it holds no host name, user or path."""
    found = {
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "platform": platform.platform(),
        "cpu": cpu(),
        "vector_extensions": _vector_extensions(),
    }
    found |= {name: version for name in LIBRARIES if (version := _installed(name))}
    return found | {key: value for key, name in CONTAINER_VARIABLES.items() if (value := os.getenv(name))}


@cache
def cpu() -> str:
    """The processor's model. Virtual machines hide most of its name, so its numbers follow."""
    if sys.platform == "darwin":
        command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    fields = _first_processor()
    name = fields.get("model name") or platform.processor() or platform.machine()
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = ", ".join(f"{key} {fields[key]}" for key in keys if key in fields)
    return f"{name} ({numbers})" if numbers else name


def _vector_extensions() -> str:
    fields = _first_processor()
    flags = (fields.get("flags") or fields.get("Features", "")).split()
    return " ".join(sorted(filter(_VECTOR_EXTENSION.fullmatch, flags))) or "unknown"


@cache
def _first_processor() -> dict[str, str]:
    block = _CPUINFO.read_text().partition("\n\n")[0] if _CPUINFO.exists() else ""
    pairs = (line.partition(":") for line in block.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def version_problems(lock_folder: Path) -> list[str]:
    """Every locked package that is missing or at another version, against the nearest variant."""
    locks = [lock_folder / name for name in LOCK_VARIANTS if (lock_folder / name).exists()]
    return min((_differences(read_pins(lock), lock.name) for lock in locks), key=len, default=[])


def _differences(pins: Iterable[Requirement], lock_name: str) -> list[str]:
    lines = []
    for pin in filter(_applies, pins):
        expected, found = pinned_version(pin), _installed(pin.name)
        if found is None:
            lines.append(f"missing: package {pin.name} ({lock_name} expects {expected})")
        # Not the specifier's own test, by which 2.13.0+cpu would pass for 2.13.0.
        elif Version(found) != expected:
            lines.append(f"changed: package {pin.name} ({lock_name} expects {expected}, found {found})")
    return lines


def read_pins(lock: Path) -> list[Requirement]:
    """The `name==version ; marker` entries of a requirements file, for every platform."""
    text = disk.text_of(disk.read_bytes(lock), lock)
    pins, problems = [], []
    for number, line in enumerate(text.splitlines(), 1):
        if entry := line.partition("#")[0].partition("--hash")[0].strip(" \t\\"):
            if pin := _pin(entry):
                pins.append(pin)
            else:
                problems.append(f"line {number}: expected name==version, found {entry[:80]!r}")
    if problems:
        raise BadInput(f"{lock} is not a dependency lock. Restore it, or write it again.", problems)
    return pins


def _pin(entry: str) -> Requirement | None:
    try:
        requirement = Requirement(entry)
        _applies(requirement)
    except (ValueError, KeyError, RecursionError):  # of the syntax, or of a marker that makes no sense
        return None
    return requirement if re.fullmatch(r"==[^=*,]+", str(requirement.specifier)) else None


def _applies(pin: Requirement) -> bool:
    return pin.marker is None or pin.marker.evaluate()


def pinned_version(pin: Requirement) -> Version:
    [specifier] = pin.specifier
    return Version(specifier.version)


def _installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
