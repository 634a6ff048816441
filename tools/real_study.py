"""Make a study from two public data sets: the SOFC-Exp corpus and the BFCL tool calls.

python tools/real_study.py DATA OUT --model MODEL --adapter FOLDER [--max-items N]
"""

import csv
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import click
from attrs import frozen

from pibench import disk, storage
from pibench.banks import bank_bytes, clusters_of
from pibench.errors import PibenchError
from pibench.study.plan import Comparison, Endpoint, Plan
from pibench.study.protocol import Arm, Protocol, Task
from pibench.tasks.citation import CitationItem, Quote
from pibench.tasks.evidence_card import Card, EvidenceCardItem
from pibench.tasks.item import Item, Source
from pibench.tasks.tool_calls import Call, Tool, ToolCallsItem, Turn
from scoring.references import ONE_OF, OPTIONAL

CREDIT = (
    "Passages and quantities: the SOFC-Exp corpus (Friedrich, Adel, Tomazic, Hingerl, Benteau, Maruscyk and "
    "Lange, ACL 2020; CC BY 4.0), annotated by materials scientists on CC BY articles, named by DOI. "
    "Tool calls: the Berkeley Function Calling Leaderboard (Yan, Mao, Ji, Zhang, Patil, Stoica and Gonzalez; "
    "Apache-2.0). Both were converted: the questions on passages come from templates, and the tools' "
    "types were renamed to JSON Schema's."
)
PASSAGE_CHARACTERS = 500
OUTPUT_TOKENS = {"generation": 320, "evidence_card": 448, "citation": 64}
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


@frozen
class Sentence:
    """`values` has the annotated quantities' spans by role. Offsets count from the paper's start."""

    number: str
    start: int
    end: int
    values: dict[str, set[tuple[int, int]]]


def rows(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t"))


def read_sentences(corpus: Path, paper: str) -> list[Sentence]:
    listed = rows(corpus / "annotations" / "sentences" / f"{paper}.csv")
    sentences = {number: Sentence(number, int(start), int(end), {}) for number, _, start, end in listed}
    frames = rows(corpus / "annotations" / "frames" / f"{paper}.csv")
    values = {row[1]: row[3:6] for row in frames if row[:1] == ["SPAN"] and row[2] == "VALUE"}
    for _, role, span in (row for row in frames if row[:1] == [""]):
        if span in values:
            number, start, end = values[span]
            offset = sentences[number].start
            sentences[number].values.setdefault(role, set()).add((offset + int(start), offset + int(end)))
    return list(sentences.values())


def passage(sentences: Sequence[Sentence], place: int, role: str) -> tuple[int, int]:
    """A sentence with as many of its two neighbours as fit and do not answer the same question."""
    start, end = sentences[place].start, sentences[place].end
    for neighbour in sentences[max(place - 1, 0) : place + 2]:
        wider = min(start, neighbour.start), max(end, neighbour.end)
        if role not in neighbour.values and wider[1] - wider[0] <= PASSAGE_CHARACTERS:
            start, end = wider
    return start, end


def paper_items(corpus: Path, paper: str, doi: str) -> Iterator[Item]:
    text = (corpus / "texts" / f"{paper}.txt").read_bytes().decode()
    sentences = read_sentences(corpus, paper)
    for place, sentence in enumerate(sentences):
        for role, spans in sorted(sentence.values.items()):
            name, asked = f"{paper}-{sentence.number}-{role}", role.replace("_", " ")
            start, end = passage(sentences, place, role)
            literals = tuple(dict.fromkeys(text[first:last] for first, last in sorted(spans)))
            if len(spans) == 1 and text.count(literals[0], start, end) == 1:
                [(first, last)] = spans
                yield CitationItem(
                    id=name,
                    source=Source("S1", doi, text[start:end]),
                    question=f"What {asked} is reported? Quote only the value, with any unit and qualifier.",
                    reference=Quote(quote=literals[0], start=first - start, end=last - start),
                )
            # The second source comes from the same paper, or papers would merge into one cluster.
            rivals = [one for one in sentences if one.values and role not in one.values]
            others = [text[one.start : one.end] for one in rivals if one.end <= start or one.start >= end]
            texts = others[place % len(others) :][:1] if others else []
            position = place % (len(texts) + 1)
            texts.insert(position, text[start:end])
            yield EvidenceCardItem(
                id=name,
                sources=tuple(Source(f"S{number}", doi, one) for number, one in enumerate(texts, 1)),
                question=f"Which sentence reports the {asked}? Quote all of it and list each {asked} in it.",
                reference=Card(
                    source_id=f"S{position + 1}",
                    quote=text[sentence.start : sentence.end],
                    start=sentence.start - start,
                    end=sentence.end - start,
                    quantities=literals,
                ),
            )


def corpus_items(corpus: Path) -> Iterator[Item]:
    header, *papers = rows(corpus / "SOFC-Exp-Metadata.csv")
    for paper in papers:
        yield from paper_items(corpus, paper[header.index("name")], paper[header.index("DOI")])


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """BFCL names its types after Python's."""
    converted = dict(schema)
    if schema.get("type") == "any":
        del converted["type"]
    elif schema.get("type") in JSON_TYPES:
        converted["type"] = JSON_TYPES[schema["type"]]
    if "properties" in schema:
        converted["properties"] = {name: json_schema(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def accepted(value: Any, required: Sequence[str] = ()) -> Any:
    """A BFCL answer as a reference. Each field lists its values, where "" means that it may be absent.

    One answer lets a required argument be absent. There the schema wins.
    """
    if isinstance(value, list):
        return [accepted(part) for part in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for name, listed in value.items():
        listed = listed if isinstance(listed, list) else [listed]
        options = [accepted(option) for option in listed if option != ""]
        if "" not in listed or name in required:
            fields[name] = options[0] if len(options) == 1 else {ONE_OF: options}
        elif options:
            fields[name] = {ONE_OF: options, OPTIONAL: True}
    return fields


def call_items(folder: Path) -> Iterator[Item]:
    for answers in sorted((folder / "possible_answer").iterdir()):
        truths = {line["id"]: line["ground_truth"] for line in storage.read_lines(answers, dict)}
        for line in storage.read_lines(folder / answers.name, dict):
            schemas = {tool["name"]: json_schema(tool["parameters"]) for tool in line["function"]}
            calls = [pair for call in truths[line["id"]] for pair in call.items()]
            [turns] = line["question"]
            yield ToolCallsItem(
                id=line["id"],
                case_groups=tuple(sorted({name for name, _ in calls})),
                tools=tuple(
                    Tool(name=tool["name"], description=tool["description"], parameters=schemas[tool["name"]])
                    for tool in line["function"]
                ),
                conversation=tuple(storage.structure(turn, Turn, line["id"]) for turn in turns),
                reference=tuple(Call(name, accepted(one, schemas[name]["required"])) for name, one in calls),
            )


def spread(items: Sequence[Item], limit: int | None) -> list[Item]:
    """At most `limit` items, taken from each cluster in turn so that as many clusters as possible remain."""
    clusters, members = clusters_of(items), defaultdict(list)
    for item in items:
        members[clusters[item.id]].append(item.id)
    in_turn = chain.from_iterable(zip_longest(*(members[name] for name in sorted(members))))
    kept = set([name for name in in_turn if name is not None][:limit])
    return [item for item in items if item.id in kept]


def protocol_for(model: str) -> Protocol:
    return Protocol(
        title="Fuel-cell papers and tool calls",
        description=CREDIT,
        context_tokens=8192,
        arms=(Arm(name="base", model=model), Arm(name="final", model=model, adapter="data/adapters/final")),
        tasks={
            name: Task(bank=f"data/banks/{name}.jsonl", max_new_tokens=tokens)
            for name, tokens in OUTPUT_TOKENS.items()
        },
    )


PLAN = Plan(
    seed=2020,
    endpoints=(
        Endpoint(name="Tool calls valid", task="generation", score="valid"),
        Endpoint(name="Tool calls correct", task="generation", score="correct"),
        Endpoint(name="Card quote verbatim", task="evidence_card", score="verbatim"),
        Endpoint(name="Card correct", task="evidence_card", score="correct"),
        Endpoint(name="Citation verbatim", task="citation", score="verbatim"),
        Endpoint(name="Citation located", task="citation", score="located"),
    ),
    comparisons=(Comparison(name="Before and after fine-tuning", baseline="base", candidate="final"),),
)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("data", type=FOLDER)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option("--model", required=True, help="The base model: a folder, or a name on the hub.")
@click.option("--adapter", required=True, type=FOLDER, help="A LoRA adapter, which is copied into the study.")
@click.option("--max-items", type=click.IntRange(min=1), help="At most this many items a task.")
def main(data: Path, out: Path, model: str, adapter: Path, max_items: int | None) -> None:
    """Make the study OUT from the folders sofc-exp and bfcl in DATA."""
    if out.exists() and any(out.iterdir()):
        raise click.UsageError(f"{out} is not empty. Name a new folder.")
    try:
        papers = list(corpus_items(data / "sofc-exp"))
        banks: dict[str, Sequence[Item]] = {
            "generation": list(call_items(data / "bfcl")),
            "evidence_card": [item for item in papers if isinstance(item, EvidenceCardItem)],
            "citation": [item for item in papers if isinstance(item, CitationItem)],
        }
    except (OSError, PibenchError) as error:
        raise click.UsageError(f"DATA must hold the folders sofc-exp and bfcl. {error}") from None
    protocol = protocol_for(str(Path(model).resolve()) if Path(model).is_dir() else model)
    for name, items in banks.items():
        kept = spread(items, max_items)
        disk.write(out / protocol.tasks[name].bank, bank_bytes(kept))
        click.echo(f"{name}: {len(kept)} items in {len(set(clusters_of(kept).values()))} clusters", err=True)
    shutil.copytree(adapter, out / "data" / "adapters" / "final")
    disk.write(out / "data" / "CREDIT.txt", f"{CREDIT}\n".encode())
    storage.write_json(out / "configs" / "protocol.json", protocol)
    storage.write_json(out / "configs" / "analysis_plan.json", PLAN)
    click.echo(out)


if __name__ == "__main__":
    main()
