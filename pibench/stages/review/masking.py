"""Hiding, visibly, the words by which a delivery would give away its arm."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

from pibench.study.protocol import Protocol

MASK = "[masked]"

# A model may name its maker, or the model whose text it was trained on. Some of these are also
# ordinary words in lower case, so they count only as written here.
_WELL_KNOWN = (
    "Alibaba Cloud|Alibaba|Anthropic|ChatGLM|ChatGPT|Claude|DeepMind|DeepSeek|Gemini|Gemma|Google|GPT|Grok|"
    "Hugging Face|HuggingFace|LLaMA|Llama|Meta AI|Microsoft|Mistral|Mixtral|OLMo|OpenAI|Qwen|SmolLM|"
    "Tongyi Qianwen|Tongyi|通义千问|通義千問|阿里云|阿里巴巴"
)
# Arms are often named with words that a delivery needs for their meaning: a base, a control.
_ORDINARY = frozenset(
    re.findall(
        r"\w+",
        "adapter after base baseline before best candidate checkpoint control default domain final fine "
        "first full general large last main medium merged model models new old one original reference "
        "second small stage target test tiny trained treatment tuned two",
    )
)
_MARKER = r"<[|｜][^<>\n]{1,60}[|｜]>|<\|\w+>|<\w+\|>|</?(?:s|bos|eos|pad|think|\w+_of_turn)>|\[/?INST\]"
# Not \b, which finds no edge between a Latin name and the Chinese around it.
_START, _END = r"(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9]))", r"(?:(?![A-Za-z0-9])|(?<![A-Za-z0-9]))"
_VERSION = r"(?:-?[0-9]+(?:\.[0-9]+)?[A-Za-z]?)?"
_SIZE = r"(?i:[- ](?:[0-9]+(?:\.[0-9]+)?[bm]|instruct|chat)|-it){0,3}"


class Masker:
    """`found` counts what has been masked so far."""

    def __init__(self, protocol: Protocol, also: Iterable[str]) -> None:
        names = sorted(_names(protocol), key=lambda name: (-len(name), name))
        ordinary = [name for name in names if name in _ORDINARY or name in protocol.tasks or len(name) < 3]
        telling = [name for name in names if name not in ordinary and not name.isdecimal()]
        words = sorted([*also, *telling], key=len, reverse=True)
        labels = [name for name in ordinary if len(name) > 2]
        self._pattern = re.compile(
            rf"{_MARKER}|{_START}(?:(?i:{_any_of(words)})|{_WELL_KNOWN}){_VERSION}{_SIZE}{_END}"
            rf"|{_START}(?i:(?:{_any_of(labels)})(?= (?:model|adapter)\b))"
        )
        self.found: Counter[str] = Counter()

    def mask(self, answer: str, shared_text: str) -> str:
        """Words of `shared_text`, which every arm was shown, give nothing away and are kept."""
        shared = {word.casefold() for word in self._pattern.findall(shared_text)}

        def hide(match: re.Match[str]) -> str:
            if match[0].casefold() in shared:
                return match[0]
            self.found[match[0]] += 1
            return MASK

        return self._pattern.sub(hide, answer)


def _names(protocol: Protocol) -> set[str]:
    """Each arm's name, and its model's and adapter's: in full, without the owner, and the family alone."""
    names = set()
    for arm in protocol.arms:
        names.add(arm.name)
        for source in filter(None, (arm.model, arm.adapter)):
            last = PurePath(source).name
            names |= {source, last, *re.findall("^[A-Za-z]{3,}", last)}
    return {name.lower() for name in names if any(map(str.isalnum, name))}


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, words)) or "(?!)"
