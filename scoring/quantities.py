"""Whether a number with its unit occurs whole, and not as a piece of another quantity."""

import re

from scoring.characters import ALPHABETIC, DIGIT


def quantity_in(quote: str, literal: str) -> bool:
    edge = f"[{DIGIT}{ALPHABETIC}²³]"
    pattern = f"(?<!{edge})(?<![-−+])(?<![{DIGIT}][.,]){re.escape(literal)}(?!{edge})"
    return bool(literal) and re.search(pattern, quote) is not None
