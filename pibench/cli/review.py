"""The commands of the blinded review."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pibench.cli.options import json_option, show, study_option

if TYPE_CHECKING:
    from pibench.stages.review.results import Agreement
    from pibench.study import Study


@click.group()
def review() -> None:
    """Have deliveries scored blind: export, import, lock, unblind."""


@review.command("export")
@study_option
@click.option("--new-round", metavar="REASON", help="Start again with a new packet. The report shows why.")
@click.option("--mask", metavar="WORD", multiple=True, help="Also hide this word in deliveries. Repeatable.")
@json_option
def export_packet(study: "Study", new_round: str | None, mask: tuple[str, ...], as_json: bool) -> None:
    """Write the packet for reviewers, and its secret key."""
    from pibench.stages.review.export import export

    done = export(study, new_round, mask)
    lines = [
        f"Round {done.round}{', as exported before' if done.repeated else ''}. "
        f"Deliveries to review: {done.deliveries}, counting identical ones once.",
        f"Of {done.attempts} attempts, {done.undelivered} delivered nothing and need no review.",
    ]
    if done.masked:
        lines.append("Masked: " + ", ".join(f"{word!r} ({count})" for word, count in done.masked.items()))
    lines += ["Send reviewers either file, and nothing else:", *(f"  {path}" for path in done.files)]
    lines.append(f"Back up the key, which git ignores, and keep it from reviewers:\n  {done.key}")
    show(done, "\n".join(lines), as_json)


@review.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@study_option
@click.option("--reviewer", metavar="NAME", default="", help="Who reviewed, if the file does not say.")
@click.option("--kind", type=click.Choice(["person", "model"]), help="What the reviewer is.")
@click.option("--background", default="", help="Their field and tie to the study, or a model's settings.")
@json_option
def import_file(
    file: Path, study: "Study", reviewer: str, kind: str | None, background: str, as_json: bool
) -> None:
    """Take in one reviewer's FILE: the one that the page saved, or the filled-in spreadsheet."""
    from pibench.stages.review.intake import import_scores

    done = import_scores(study, file, reviewer, kind or "", background)
    lines = [
        f"Stored as {done.stored}." if done.stored else "This file was imported before. Nothing changed.",
        f"Scored by {done.reviewer.name} ({done.reviewer.kind}): {done.reviewer.scored}. "
        f"By anyone: {done.scored} of {done.deliveries}.",
    ]
    if done.changed:
        lines.append(f"Deliveries whose earlier scores from this reviewer were replaced: {done.changed}.")
    show(done, "\n".join([*lines, *_agreement_lines(done.agreement)]), as_json)


@review.command("lock")
@study_option
@click.option("--partial", is_flag=True, help="Lock although some deliveries have no scores.")
@json_option
def lock_scores(study: "Study", partial: bool, as_json: bool) -> None:
    """Seal the scores, for good."""
    from pibench.stages.review.closing import lock

    done = lock(study, partial)
    text = f"Locked with {done.scored} of {done.deliveries} deliveries scored.\nSeal: {done.seal}"
    show(done, f"{text}\nNext: `pibench review unblind`.", as_json)


@review.command("unblind")
@study_option
@json_option
def unblind_scores(study: "Study", as_json: bool) -> None:
    """Match the locked scores to their arms."""
    from pibench.stages.review.closing import unblind

    results = unblind(study)
    lines = [
        f"{one.arm}, {one.task}: {one.delivered} of {one.items} delivered, {one.reviewed} reviewed"
        for one in results.coverage
    ]
    lines += [*_agreement_lines(results.agreement), *results.notes, "Unblinded. Next: `pibench report`."]
    show(results, "\n".join(lines), as_json)


def _agreement_lines(figures: Sequence["Agreement"]) -> Iterator[str]:
    if figures:
        yield f"Agreement (deliveries with several reviewers: {figures[0].deliveries})"
    for figure in figures:
        alpha = "undefined" if figure.alpha is None else f"{figure.alpha:.2f}"
        yield f"  {figure.on:<12} Krippendorff's alpha {alpha}, equal scores {figure.exact:.0%}"


COMMANDS = (review,)
