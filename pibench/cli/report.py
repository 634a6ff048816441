"""Freeze a report, and check one."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from pibench.cli.options import json_option, redact_option, run_scorer_option, show, study_option
from pibench.errors import Mismatch

if TYPE_CHECKING:
    from pibench.stages.check import Checked
    from pibench.study import Study


@click.command()
@study_option
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder for the report. Default: reports/TIME-DIGEST in the study.",
)
@redact_option("for a private study")
@json_option
def report(study: "Study", out: Path | None, redact: bool | None, as_json: bool) -> None:
    """Score and analyse a finished run, and freeze it as a sealed report with its archive."""
    from pibench import progress
    from pibench.stages import report as stage

    made = stage.report(study, out, redact)
    for warning in made.warnings:
        progress.notice(f"Warning: {warning}")
    lines = [
        *made.verdicts,
        f"\nMethods: {made.methods}\n",
        f"Results digest: {made.results_digest}",
        f"Seal (publish this): {made.seal}",
        f"Archive: {made.archive}",
        str(made.path),
    ]
    show(made, "\n".join(lines), as_json)


@click.command()
@click.argument("path", metavar="REPORT", type=click.Path(path_type=Path))
@click.option("--digest", metavar="SEAL", help="The seal that the authors published.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="The private study behind a redacted report.",
)
@run_scorer_option
@json_option
def check(path: Path, digest: str | None, data: Path | None, run_scorer: bool, as_json: bool) -> None:
    """Verify a report's folder or archive: rescore it, recompute it and compare. Needs no model."""
    from pibench.stages import check as stage

    checked = stage.check(path, digest, run_scorer=run_scorer, data=data)
    show(checked, "\n".join(_describe(checked)), as_json)
    if checked.status != "intact":
        raise SystemExit(Mismatch.exit_status)


def _describe(checked: "Checked") -> list[str]:
    rescored = "given their recorded scores" if checked.scorers_not_run or checked.withheld else "rescored"
    headline = {
        "intact": f"Intact: {checked.files:,} files match the manifest, {checked.rescored:,} answers were "
        f"{rescored}, and every statistic, table, figure and page was made again and is equal.",
        "changed": "Changed: this is not the report as it was made.",
        "other_version": "Not fully checked: made by another version. Every file matches the manifest, but "
        "what is listed below was not confirmed. To check that too, install the versions that made it.",
    }[checked.status]
    lines = [headline, *(f"  {line}" for line in checked.changes)]
    for title, some in (("Other versions:", checked.other_versions), ("Not confirmed:", checked.unconfirmed)):
        lines += [title, *(f"  {line}" for line in some)] if some else []
    if checked.status == "changed":
        return lines
    lines += [
        f"Not run: the study's own scorer, study/{name}. Read it, then confirm its scores with --run-scorer."
        for name in checked.scorers_not_run
    ]
    if checked.withheld:
        lines.append(
            "Not rescored: the report is redacted. To rescore it, name the private study with --data."
        )
    lines += [f"Results digest: {checked.results_digest}", f"Seal: {checked.seal}"]
    if checked.seal_published:
        return [*lines, "That is the published seal."]
    return [
        *lines,
        "Someone who rebuilds a whole report makes one that passes too. Only a seal published elsewhere "
        "protects against that: give it with --digest.",
    ]


COMMANDS = (report, check)
