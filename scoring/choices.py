"""The one option that an answer states, in English, Japanese, Korean or Chinese. Nothing is guessed."""

import re
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from scoring.answers import AnswerError, parse_answer, strip_markers
from scoring.short_answers import AnswerScore

_PLAIN = (
    {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    | {0x24B6 + place: f"({letter})" for place, letter in enumerate(ascii_uppercase)}
    | {0x3000: " ", 0xA0: " ", ord("\t"): " ", ord("’"): "'"}
    | dict.fromkeys(map(ord, "*`$#\r"))
)
_LATEX = re.compile(r"\\(?:text|textbf|mathrm|mathbf)|\\(?=[()\[\]])")
_SPACES = re.compile(r" {2,}")
_JSON_KEYS = (
    "final_answer",
    "answer",
    "choice",
    "答え",
    "回答",
    "解答",
    "正解",
    "정답",
    "답",
    "답변",
    "答案",
)

_OPEN = r"""[\s(\[{"'“「『【<_]{0,6}+"""
_CLOSE = r"""[)\]}"'”」』】>_]{0,3}+"""
_NOUN = r"(?:(?i:option|choice|letter)|選択肢|选项|選項|선택지|보기)?+"
# A letter is no label inside a word, a formula or an abbreviation: Cannot, B2, C++, D-glucose, A.D., A型.
_LETTER = r"(?<![A-Za-z0-9°'])(?P<letter>[A-Za-z])(?![A-Za-z0-9à-ÿ+型]|[-'][A-Za-z0-9]|\.[A-Za-z]\.)"
_LABEL = f"{_OPEN}{_NOUN}{_OPEN}{_LETTER}{_CLOSE}(?:번|番|选项|项)?+"

_ANSWER = (
    r"(?i:(?<!wrong )(?<!incorrect )\b(?:answer|(?:correct|right|best|final|my) (?:option|choice|one)))"
    r"(?: to (?:this|the) question)?\"?(?: is| would be| should be| must be| will be)?"
    r"(?: (?:therefore|clearly|probably|actually|likely|most likely))?"
    r"|(?<![不误誤오])(?<!错误的)(?:答え|回答|解答|正解|正答|答案|정답|답변|답|答|正しい(?:の|もの|選択肢)|正确的?选项|正确的)"
    r"\"? ?(?:は|은|는|이|应该|应当|应|應該)? ?(?:是|为|為|选|選)?"
)
_PICK = (
    r"(?i:\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with|meant?)"
    r"|\b(?:actually|no|wait|sorry|correction)[,:]? (?:it's|it is|it should be|make that)"
    r"|\bcorrection(?=:))|\\boxed|(?:我|故|所以|因此|应该?|應該?)(?:选择|選擇|选|選)|(?<![^\s,。])[选選]"
)
_STATED_BEFORE = re.compile(
    f"(?:{_ANSWER}|{_PICK}) ?[:=,、—–-]?(?P<denied> ?(?:(?i:not|n't)|不是|不选))?+{_LABEL}"
)
_STATED_AFTER = re.compile(
    f"(?<![Ii]f )(?<!not ){_LETTER}{_CLOSE}(?:번|番|选项|项)? ?(?:"
    r"is (?:correct|right|the (?:correct |right |best )?(?:answer|option|choice))(?= ?(?:[.,!\n]|because|\Z))"
    r"|が(?:正解|正しい|答え)(?!では|じゃ|なら|とは|か)|を(?:選び|選ぶ|選択し)(?!ません|ない)"
    r"|[이가] ?(?:정답|답|맞)(?![이은]? ?아[니닙]|지 않|이?라면)|[을를] ?(?:선택|고르|고릅)(?!하?지 않)"
    r"|[是为]?正确(?![吗嗎]))"
)
_CORRECTED = re.compile(
    f"(?:(?i:\\b(?:actually|wait|no|sorry))|いや|やはり|訂正|아니|정정|不对|更正)[,:、]? ?{_LABEL}"
)
_WITHDRAWN = re.compile(
    r"(?i:\bfinal answer ?:|\bI (?:retract|withdraw|take (?:that|it) back)"
    r"|\b(?:no|wait|actually),? that(?:'s| is) (?:wrong|incorrect|not right))|撤回|取り消し|철회"
)
_ALONE = re.compile(_LABEL)
_ENDING = re.compile(r" ?(?:です|だと思います|でしょう|だ|입니다|이다|예요|이에요|요)?[ .。!]*+(?:\n|\Z)")
_HEADING = re.compile(r"[.:)\]】、]| [-–—(]|(?<=[)\]】])")
_DENIED = re.compile(
    r" ?(?:\?|(?:is|was) (?:wrong|incorrect|not)|isn't"
    r"|では(?:な|あり)|じゃ|ですか|以外|は(?:誤|間違|違|不正解)"
    r"|[이가은는]? ?(?:아[니닙님닌]|틀)|是?错|不[对正是]|[吗嗎])"
)
_REJECTED = re.compile(f"{_LETTER}{_CLOSE} (?:is|was) (?:wrong|incorrect)")
_JOINER = (
    r"(?:(?i:and/or|or|and|nor)|[/&~・]|または|もしくは|あるいは|か|と|や"
    r"|또는|혹은|이나|나|와|과|或者|还是|[或和与及])"
)
_SECOND = re.compile(
    f"[ ,、(]{{0,3}}(?:{_JOINER}(?: (?:maybe|possibly|perhaps))?|(?P<list>(?<=[ ,、])))(?!\\n){_LABEL}"
)
_FIRST = re.compile(f"{_LETTER}{_CLOSE} ?(?:{_JOINER}|、){_OPEN}\\Z")
_OWN_CLAUSE = re.compile(r" [a-z]|[はが은는是错不]")
_AFTER_A_LABEL = re.compile(r" (?:because|since|as|is|was|and|or|but|which|with|for|given|based|not)\b")


def score_choice(output: str, choices: Sequence[str], letter: str) -> AnswerScore:
    if (chosen := extract_choice(output, choices)) is None:
        return AnswerScore(reason="the answer states no single option by its letter")
    reason = f"chose {chosen}" if chosen == letter else f"expected {letter}, found {chosen}"
    return AnswerScore(valid=True, correct=chosen == letter, reason=reason)


def extract_choice(output: str, choices: Sequence[str]) -> str | None:
    """The letter of the last single option stated, or None: for two options, a refusal or no label."""
    try:
        text = _answer_text(output)
    except AnswerError:
        return None
    options = dict(zip(ascii_uppercase, map(_plain, choices), strict=False))
    text = _plain(text)
    letter = None
    for _, stated, affirmed in sorted(_statements(text, options), key=lambda statement: statement[0]):
        if affirmed:
            letter = stated
        elif stated == letter:
            letter = None
    return letter if letter in options else None


def _answer_text(output: str) -> str:
    try:
        value = parse_answer(output)
    except AnswerError as error:
        if error.reason != "not_json":
            raise
        return strip_markers(output)
    if isinstance(value, dict):
        fields = {key.lower(): part for key, part in value.items()}
        value = next((fields[key] for key in _JSON_KEYS if key in fields), None)
    if isinstance(value, list) and len(value) == 1:
        [value] = value
    return value if isinstance(value, str) else ""


def _plain(text: str) -> str:
    return _SPACES.sub(" ", _LATEX.sub("", text.translate(_PLAIN))).strip()


def _statements(text: str, options: dict[str, str]) -> Iterator[tuple[int, str | None, bool]]:
    """Where the text commits itself, to which letter (None: to no single one), and whether for or against."""
    for found in _WITHDRAWN.finditer(text):
        yield found.start(), None, True
    for found in _REJECTED.finditer(text):
        yield found.start(), found["letter"], False
    corrections = (found for found in _CORRECTED.finditer(text) if _ENDING.match(text, found.end()))
    for found in (*_STATED_BEFORE.finditer(text), *corrections, *_unannounced(text)):
        if _is_label(found, options):
            letter, place = found["letter"].upper(), found.start("letter")
            if found.groupdict().get("denied") or _DENIED.match(text, found.end()):
                yield place, letter, False
            else:
                yield place, None if _has_second(found, options) else letter, True
    for found in _STATED_AFTER.finditer(text):
        if found["letter"].isupper() and not text.startswith("?", found.end()):
            paired = _FIRST.search(text, max(found.start() - 16, 0), found.start())
            yield found.start(), None if paired else found["letter"], True


def _unannounced(text: str) -> Iterator[re.Match[str]]:
    """A label that opens the answer or is its last line, unless the answer lists several."""
    starts = [0, *(newline.end() for newline in re.finditer(r"\n(?!\n)", text))]
    labels = (found for start in starts if (found := _ALONE.match(text, start)))
    headings = [one for one in labels if _ENDING.match(text, one.end()) or _HEADING.match(text, one.end())]
    bare = [one for one in headings if _ENDING.match(text, one.end())]
    if len({one["letter"] for one in headings}) == 1 and headings[0].start() == 0:
        yield headings[0]
    elif len(bare) == 1 and bare[0].start() in (0, starts[-1]):
        yield bare[0]


def _is_label(found: re.Match[str], options: dict[str, str]) -> bool:
    """Tell labels from the words "a", "A" and "I", and from small letters in running text."""
    text, letter, end = found.string, found["letter"], found.end("letter")
    if letter.islower():
        return bool(_ENDING.match(text, end) or _HEADING.match(text, end))
    if letter not in "AI" or not re.fullmatch(" [A-Za-z0-9]", text[end : end + 2]):
        return True
    return bool(_AFTER_A_LABEL.match(text, end)) or text.startswith(options.get(letter) or "\n", end + 1)


def _has_second(found: re.Match[str], options: dict[str, str]) -> bool:
    text, end = found.string, found.end()
    spelled_out = options.get(found["letter"].upper(), "")
    for skip in range(3):
        if spelled_out and text.startswith(spelled_out, end + skip):
            end += skip + len(spelled_out)
            break
    second = _SECOND.match(text, end)
    if not second or not _is_label(second, options) or second["letter"] == found["letter"]:
        return False
    explains = second["list"] is not None and _OWN_CLAUSE.match(text, second.end())
    return not explains and not _DENIED.match(text, second.end())
