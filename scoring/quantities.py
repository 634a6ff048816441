"""Whether a number with its unit occurs whole, and not as a piece of another quantity."""

import re

from scoring.characters import ALPHABETIC, DIGIT, HAN, KATAKANA

MAX_LITERAL = 200
_CONTEXT = 8

_D, _LETTER = f"[{DIGIT}]", f"[{ALPHABETIC}]"
_GAP = r"[ \xa0\u2009\u202f]"
_MINUS = r"[-\u2010-\u2013−﹣－]"
_RAISED = "[⁰¹²³⁴-⁹⁺⁻^]"
_TIMES = "[·∙⋅•*×]"
_NUMERAL = "[一二两三四五六七八九十百千万亿億]"
_EXPONENT = f"(?:{_MINUS}?{_D}|{_RAISED})"
_WORD_END = f"(?!{_LETTER})"
_UNIT = (
    "(?:[pnµμumcdkMG]?(?:m|g|s|V|W|Wh|A|Ah|J|N|Pa|Hz|S|[\u03a9\u2126]|F|T|L|l|mol|eV|bar)(?:cm)?"
    "|K|M|h|oC|min|rpm|ppm|atm|[Oo]hm|wt|at(?=\\.?%)|vol"
    "|(?:second|minute|hour|day|year|degree|volt|watt|gram|met(?:er|re)|percent)s?)"
)
# What follows another unit as a factor: Ω cm2, N m, mA h. Others need an exponent, or 5 mol% Mg would count.
_FACTOR = f"(?:(?:[µμcm]?m|s|h){_WORD_END}|{_UNIT}(?:{_MINUS}{_D}|{_RAISED}))"
_CJK_UNIT = "[年月日天秒分度米克吨升倍帕瓦伏安欧毫微纳厘]|小时|時間|摄氏"
_DENOMINATOR = (
    f"{_GAP}?[/／∕]{_GAP}?[(°{ALPHABETIC}{HAN}]|{_GAP}per{_GAP}{_UNIT}{_WORD_END}|[每毎][秒分小時时平立]"
)

# Pairs of patterns: how a literal starts, and the text before it that makes it the tail of something else.
_LEFT_EDGES = [
    (re.compile(start), re.compile(f"(?:{before})\\Z"))
    for start, before in [
        (f"[.,]|{_MINUS}|[+±]|{_D}|{_LETTER}", f"{_D}|{_LETTER}"),
        (f"[.]?{_D}", f"{_MINUS}|[+＋^]|[−±]{_GAP}?|\\+/-{_GAP}|[负負]|零下|マイナス|영하 ?"),
        (_D, f"{_D}[.,．/⁄:'’万千百亿億만천]|(?<!{_LETTER})(?<![)\\]%°{HAN}])\\."),
        (f"{_D}{{3}}(?!{_D})", f"(?<![{DIGIT}{ALPHABETIC}.])(?<!{_MINUS}){_D}{{1,3}}{_GAP}"),
        ("10", f"{_D}{_GAP}?(?:{_TIMES}|x){_GAP}?"),
        (_NUMERAL, f"{_NUMERAL}|{_D}"),
    ]
]
# Likewise: how a literal ends, and the text after it that makes it the head of something else.
_BARE_NUMBER = f"(?<![{DIGIT}{ALPHABETIC}^])(?<!{_LETTER}{_MINUS})(?<!\\^{_MINUS}){_D}+"
_RIGHT_EDGES = [
    (re.compile(f"(?:{end})\\Z"), re.compile(after))
    for end, after in [
        (f"{_D}|{_LETTER}|{_RAISED}", f"{_LETTER}|{_EXPONENT}|[₀-₉√]"),
        (".", f"{_DENOMINATOR}|{_GAP}?{_TIMES}{_GAP}?{_UNIT}{_WORD_END}|(?:{_GAP}|[-.]){_FACTOR}"),
        (f"[°/.,±]|{_MINUS}|{_TIMES}", f"{_LETTER}|{_D}"),
        (_BARE_NUMBER, f"[.,．/⁄:]{_D}|{_GAP}{_D}{{3}}(?!{_D})|{_GAP}?(?:±|(?:{_TIMES}|x){_GAP}?10)"),
        (_BARE_NUMBER, f"(?:{_GAP}|-)?(?:[%％‰°℃℉]|{_UNIT}{_WORD_END}|{_NUMERAL}|{_CJK_UNIT}|[{KATAKANA}])"),
        ("[千毫微纳厘兆]|[平立]方", f"[{HAN}]"),
        ("[瓦安牛帕]", "[时秒米]"),
        (f"[{KATAKANA}]", f"[{KATAKANA}]"),
    ]
]


def quantity_in(quote: str, literal: str) -> bool:
    """Whether the literal occurs, character for character, with its whole sign, number and unit."""
    if not literal.strip() or len(literal) > MAX_LITERAL:
        return False
    lefts = [before for start, before in _LEFT_EDGES if start.match(literal)]
    rights = [after for end, after in _RIGHT_EDGES if end.search(literal)]
    place = quote.find(literal)
    while place >= 0:
        begun_earlier = any(left.search(quote, max(place - _CONTEXT, 0), place) for left in lefts)
        if not begun_earlier and not any(right.match(quote, place + len(literal)) for right in rights):
            return True
        place = quote.find(literal, place + 1)
    return False
