"""Progress and notices, on standard error."""

import sys
from typing import Any

from tqdm import tqdm

SECONDS_BETWEEN_LOG_LINES = 15


def bar(total: int, name: str) -> "tqdm[Any]":
    return tqdm(
        total=total,
        desc=name,
        file=sys.stderr,
        smoothing=0,
        miniters=1,
        mininterval=0.2 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES,
        bar_format="{desc}: {n}/{total} |{bar}| {elapsed} gone, about {remaining} left",
    )


def notice(text: str) -> None:
    tqdm.write(text, file=sys.stderr)
