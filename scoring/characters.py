"""Character classes, as bodies of regular-expression sets.

They are spelled out because Python's own Unicode tables change between versions, and neither a prompt
nor a verdict may change with them.
"""

import re
import unicodedata
from typing import Literal

SPACE = r"\t-\r \x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
DIGIT = r"0-9０-９"
ALPHABETIC = r"A-Za-z\xb5\xc0-\xd6\xd8-\xf6\xf8-\u024f\u0370-\u052f\u2126\u212a\u212bＡ-Ｚａ-ｚ"
HAN = r"\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
HIRAGANA = r"\u3041-\u3096\u309d-\u309f"
KATAKANA = r"\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"
HANGUL = r"\u1100-\u11ff\u3130-\u318f\uac00-\ud7af"
# Accents, voicing marks, joiners and variation selectors belong to the character before them.
MARK = r"\u0300-\u036f\u200c\u200d\u3099\u309a\ufe00-\ufe0f\U000e0100-\U000e01ef"
PUNCTUATION = r"!-/:-@\[-`{-~¡«»¿\u2010-\u2027\u2212"
CJK_PUNCTUATION = r"\u3001-\u3003\u3008-\u3011\u3014-\u301f\u30fb！-／：-＠［-｀｛-･"

# Normalising sorts each run of accents by insertion, in quadratic time. No language has a run of 30.
_LONG_RUN = re.compile(r"((?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){30})")


def normalised(form: Literal["NFC", "NFKC"], text: str) -> str:
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, piece) for piece in _LONG_RUN.split(text))
