"""`pibench bank`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pibench.cli.options import EXISTING_FILE, json_option, service_options, show, tuning_options

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning

_out_option = click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="A folder."
)


@click.group()
def bank() -> None:
    """From PDFs to a bank of questions."""


@bank.command()
@click.argument(
    "paths", metavar="PDF...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@_out_option
@click.option(
    "--provider", type=click.Choice(["local", "aliyun_docmind"]), default="local", show_default=True
)
@click.option(
    "--failure-mode", type=click.Choice(["fail", "skip"]), help="[default: PARSER_FAILURE_MODE, or else fail]"
)
@json_option
def parse(paths: tuple[Path, ...], out: Path, provider: Any, failure_mode: Any, as_json: bool) -> None:
    """Cut PDFs, or folders of them, into sections and chunks."""
    from pibench.stages.bank import steps

    corpus = steps.parse(paths, out, provider, failure_mode)
    counts = {
        "documents": len(corpus.documents),
        "pages": sum(one.record["metadata"]["pages"] for one in corpus.documents),
        "chunks": len(corpus.chunks),
        "failures": len(corpus.failures),
    }
    show(
        counts,
        ", ".join(f"{name}: {count:,}" for name, count in counts.items()).capitalize() + f".\n{out}",
        as_json,
    )


@bank.command()
@click.argument("config", metavar="CONFIG.yaml", type=EXISTING_FILE)
@service_options
@tuning_options
@json_option
def build(config: Path, tuning: "Tuning", as_json: bool) -> None:
    """Parse PDFs and draft questions from them. Your edits to the bank are kept."""
    from pibench.stages.bank import steps

    built = steps.build(config, tuning)
    lines = [
        f"Documents: {built.documents:,}. Chunks: {built.chunks:,}. Parse failures: {built.failures:,}.",
        f"Model-labelled drafts: {built.drafts:,}. Set aside: {built.set_aside:,}. Your rows kept: "
        f"{built.kept:,}.",
        f"Build: {built.path}",
        str(built.bank),
    ]
    show(built, "\n".join(lines), as_json)


@bank.command()
@click.argument("table", metavar="BANK.csv", type=EXISTING_FILE)
@click.option("--chunks", required=True, type=EXISTING_FILE, help="The build's source_chunks.jsonl.")
@_out_option
@json_option
def items(table: Path, chunks: Path, out: Path, as_json: bool) -> None:
    """Turn a bank's questions into citation and evidence-card items for a study."""
    from pibench.stages.bank.items import export_items
    from pibench.wording import counted, one_line

    made = export_items(table, chunks, out)
    lines = [f"Left out: {one_line(why)}" for why in made.left_out]
    show(
        made,
        "\n".join(lines + [f"{counted(count, 'item')}: {path}" for path, count in made.written.items()]),
        as_json,
    )


COMMANDS = (bank,)
