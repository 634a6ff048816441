"""`pibench replicate`, and `pibench fetch`, which lets it and the study's steps run offline."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pibench.cli.options import (
    device_option,
    engine_option,
    json_option,
    run_scorer_option,
    show,
    tuning_options,
)
from pibench.errors import Mismatch
from pibench.wording import counted

if TYPE_CHECKING:
    from pibench.stages.replicate import Audit, Replication


@click.command()
@click.argument("report", required=False, type=click.Path(path_type=Path))
@click.option(
    "--study", type=click.Path(path_type=Path), default=".", help="The study, if no REPORT is named."
)
def fetch(report: Path | None, study: Path) -> None:
    """Download the models that a study or a report is bound to."""
    from pibench.stages.check import sealed_study
    from pibench.stages.locate import fetch_models
    from pibench.study import Study

    if report is None:
        count = fetch_models(Study(study))
    else:
        with sealed_study(report) as (frozen_study, _):
            count = fetch_models(frozen_study)
    click.echo(f"All that is bound to the hub is in the cache: {count} models and adapters.")


@click.command()
@click.argument("report", type=click.Path(path_type=Path))
@click.option(
    "--audit", is_flag=True, help="Test the records up to rounding, in one pass. For other hardware."
)
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Only N answers, drawn from all arms and items."
)
@click.option("--seed", type=int, help="Decides the sample.  [default: a random one, which is printed]")
@click.option("--digest", metavar="SEAL", help="The seal that the authors published.")
@click.option(
    "--model",
    "models",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that holds one of the bound models. It is recognised by its digests.",
)
@engine_option("the study's")
@device_option("the study's")
@tuning_options
@run_scorer_option
@json_option
def replicate(report: Path, as_json: bool, **asked: Any) -> None:
    """Regenerate a report's outputs from the bound models, and compare."""
    from pibench.stages import replicate as stage

    result = stage.replicate(report, **asked)
    if isinstance(result, stage.Audit):
        good, lines = result.passed, list(_describe_audit(result))
    else:
        good, lines = result.identical, list(_describe_replication(result))
    lines[1:1] = [
        f"Not verified: the outputs of {arm} were imported or served, and cannot be regenerated or audited."
        for arm in result.unverified_arms
    ]
    lines += [f"The sample's seed was {result.sample.seed}."] if result.sample else []
    show(result, "\n".join(lines), as_json)
    if not good:
        raise SystemExit(Mismatch.exit_status)


def _describe_replication(result: "Replication") -> Iterator[str]:
    scope = f"{result.regenerated} of {result.attempts} answers were regenerated"
    if result.identical:
        yield f"Identical: {scope}, and every token and log-probability is equal."
    else:
        yield f"Different: {scope}, and {len(result.divergences)} of them differ."
    for one in result.divergences:
        place = f"turn {one.turn}" + (f", token {one.token}" if one.token else "")
        yield f"  {one.arm}, {one.task} {one.item}, {place}: another {one.what}"
        yield f"    recorded {one.recorded}\n    found    {one.found}"
    yield "The environments differ in:" if result.environment else "The environments are alike."
    yield from (f"  {line}" for line in result.environment)
    if not result.identical:
        yield f"{result.changed_verdicts} answers score differently."
        yield "Conclusions that change:" if result.changed_conclusions else "No conclusion changes."
        yield from (f"  {line}" for line in result.changed_conclusions)
        yield "Where equal bits cannot be expected, use --audit."
    if result.results_digest != result.recorded_digest:
        yield f"The report's results digest is {result.recorded_digest}. See `pibench check`."
    if result.regenerated == result.attempts:
        yield f"Results digest: {result.results_digest}"


def _describe_audit(result: "Audit") -> Iterator[str]:
    if result.passed:
        scope = f"a sample of {counted(result.sample.size, 'answer')}" if result.sample else "all answers"
        yield f"Passed: for {scope}, the records are what the bound models give, up to rounding."
    else:
        yield "Failed: the bound models do not give these records."
    for arm in result.arms:
        yield (
            f"  {arm.arm}: {counted(arm.answers, 'turn')}, {arm.tokens} tokens; "
            f"mean error {arm.mean_error:.4f}, "
            f"largest {arm.largest_error:.2f}, furthest behind the top choice {arm.largest_gap:.2f}"
        )
        yield from (f"    {problem}" for problem in arm.problems)
        if not arm.problems and not arm.base_ruled_out:
            yield "    This adapter changes too little for the audit to tell it from its base."


COMMANDS = (fetch, replicate)
