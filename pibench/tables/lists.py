"""Several texts in one cell."""

import ast
import json
import re
import warnings
from contextlib import suppress


def texts_in(cell: str) -> tuple[str, ...]:
    """From a JSON or Python list of texts, or else from paragraphs with a blank line between them."""
    if cell.lstrip().startswith("["):
        for read in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                if isinstance(value := read(cell.strip()), list):
                    return tuple(
                        one if isinstance(one, str) else json.dumps(one, ensure_ascii=False, default=str)
                        for one in value
                    )
    return tuple(filter(None, map(str.strip, re.split(r"\n\s*\n", cell))))
