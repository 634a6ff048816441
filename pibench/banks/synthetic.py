"""Seeded items with the traps that a small bank may lack: twin sentences, CJK text, overlapping calls."""

from collections.abc import Container
from random import Random

from pibench.tasks.choice import ChoiceItem
from pibench.tasks.citation import CitationItem, Quote
from pibench.tasks.evidence_card import Card, EvidenceCardItem
from pibench.tasks.item import Item, Source
from pibench.tasks.json_answer import JsonItem
from pibench.tasks.numeric import NumericItem
from pibench.tasks.short_answer import ContainsItem, ExactItem
from pibench.tasks.text import TextItem
from pibench.tasks.tool_calls import Call, Tool, ToolCallsItem, Turn

_UNITS = ("MPa", "m", "mW", "°C", "S cm−1", "Ω cm²", "%")
_SENTENCES = (
    "The ﬁlm reached {}.",
    "试样达到{}后保持稳定。",
    "𩸽の冷凍庫は{}で正常。",
    "측정값은 {}이다.",
    "🔧 The cafe\u0301 probe read {} again.",
)
_TOOL = Tool(
    name="anneal",
    parameters={
        "type": "object",
        "properties": {
            "sample": {"type": "integer"},
            "hours": {"type": "number"},
            "quench": {"type": "boolean"},
            "gas": {"type": "object", "properties": {"name": {"type": "string"}}},
        },
        "required": ["sample", "hours"],
    },
)


def synthetic_items(name: str, random: Random, used: Container[str]) -> list[Item]:
    """One item of each kind that has a single turn, but of those with short answers only the `used` ones."""
    literal = f"{random.choice([random.randint(1, 999), random.randint(1, 999) / 8])} {random.choice(_UNITS)}"
    sentence = random.choice(_SENTENCES).format(literal)
    opening = f"{name}: {sentence} Second run: "
    start, end = len(opening), len(opening) + len(sentence)
    source = Source("S1", f"10.5555/{name}", opening + sentence + random.choice(["", " No crack was seen."]))
    question = "What did the second run show?"
    count = str(start)
    short = [
        ExactItem(id=f"{name}-exact", prompt=question, reference=count),
        ContainsItem(id=f"{name}-contains", prompt=question, reference=count),
        NumericItem(id=f"{name}-numeric", prompt=question, reference=literal, tolerance="2%"),
        ChoiceItem(id=f"{name}-choice", prompt=question, choices=(literal, sentence, "A"), reference="B"),
    ]
    return [
        *(item for item in short if item.kind in used),
        TextItem(id=f"{name}-text", prompt=question, reference=sentence),
        JsonItem(id=f"{name}-json", prompt=question, reference=_record(sentence, random)),
        ToolCallsItem(
            id=f"{name}-calls",
            tools=(_TOOL,),
            conversation=(Turn(role="user", content="Anneal both samples."),),
            reference=_overlapping_calls(random),
        ),
        CitationItem(
            id=f"{name}-citation",
            source=source,
            question=question,
            reference=Quote(quote=sentence, start=start, end=end),
        ),
        EvidenceCardItem(
            id=f"{name}-card",
            sources=(source, Source("S2", source.doi, source.text)),
            question=question,
            reference=Card(source_id="S1", quote=sentence, start=start, end=end, quantities=(literal,)),
        ),
    ]


def _record(sentence: str, random: Random) -> dict[str, object]:
    fields = {
        "note": f"{sentence} ```json </think> <|im_end|>",
        "serial": 2**53 + 2 * random.randrange(1000),
        "strain": random.randint(1, 999) / 64,
        "intact": random.random() < 0.5,
        "coating": None,
        "layers": [{"nm": random.randint(1, 99)}, {"nm": 1}],
        "phase": {"$one_of": ["cubic", "fcc"]},
    }
    return dict(random.sample(list(fields.items()), random.randint(1, 4)))


def _overlapping_calls(random: Random) -> tuple[Call, ...]:
    """The first reference also accepts the second call, so pairing by first fit fails a right answer."""
    first, second = random.sample(range(1, 10_000), 2)
    rest = {
        "hours": random.randint(1, 96) / 4,
        "quench": {"$one_of": [random.random() < 0.5], "$optional": True},
        "gas": {"name": {"$one_of": ["argon", "Ar"]}},
    }
    samples = ({"$one_of": [first, second]}, second)
    return tuple(Call(_TOOL.name, {"sample": sample, **rest}) for sample in samples)
