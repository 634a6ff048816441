"""The time and memory of a whole Python process.

Linux counts a parent's memory in its child's peak, so the process is started by this file, which is small.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def timed(*arguments: object, folder: Path | None = None, **settings: str) -> Cost:
    """`arguments` are the interpreter's. Ends the benchmark if the process fails."""
    command = [sys.executable, __file__, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command[2:])} failed:\n{done.stderr[-2000:]}")
    return Cost(*json.loads(done.stdout))


if __name__ == "__main__":
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *sys.argv[1:]], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    print(json.dumps([time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9]))
    sys.exit(bool(status))
