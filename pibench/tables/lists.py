"""Several texts in one cell."""

import ast
import json
import re
import reprlib
import warnings
from contextlib import suppress

from pibench.errors import BadInput

_OPEN_LIST = re.compile(r"""\s*\[\s*["']""")


def texts_in(cell: str) -> tuple[str, ...]:
    """From a JSON or Python list of texts, or else from paragraphs with a blank line between them."""
    if cell.lstrip().startswith("["):
        for read in (json.JSONDecoder(strict=False).decode, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                if isinstance(value := read(cell.strip()), list):
                    return tuple(
                        one if isinstance(one, str) else json.dumps(one, ensure_ascii=False, default=str)
                        for one in value
                    )
    if _OPEN_LIST.match(cell):
        raise BadInput(f"{reprlib.repr(cell)} starts as a list of texts, and is none. Was it cut short?")
    return tuple(filter(None, map(str.strip, re.split(r"\n\s*\n", cell))))
