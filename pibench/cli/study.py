"""The commands that take a study from its configs to its verdicts."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from pibench.cli.options import (
    arm_option,
    json_option,
    run_scorer_option,
    service_options,
    show,
    study_option,
    tuning_options,
)
from pibench.errors import Mismatch

if TYPE_CHECKING:
    from pibench.engine.jobs import Tuning
    from pibench.study import Study


@click.command()
@study_option
@arm_option
def bind(study: "Study", only: tuple[str, ...]) -> None:
    """Pin each arm to a revision and to its files' digests."""
    from pibench.stages.bind import bind

    changed = bind(study, only)
    click.echo(
        f"Bound {', '.join(changed)} in {study.bindings_path}" if changed else "The bindings are up to date."
    )


@click.command()
@study_option
@click.option("--amend", metavar="REASON", help="Why the study changes after results were seen.")
def lock(study: "Study", amend: str | None) -> None:
    """Fix the data, the protocol and the analysis plan."""
    from pibench.stages.lock import lock

    changed = lock(study, amend)
    click.echo(f"Locked {', '.join(changed)} in {study.lock_path}" if changed else "The lock is up to date.")


@click.command()
@study_option
@json_option
def verify(study: "Study", as_json: bool) -> None:
    """Check the models, the lock, the banks, the plan and the scorers."""
    from pibench.stages.verify import verify

    checks = list(verify(study))
    lines = []
    for check in checks:
        lines.append(f"{'ok' if check.passed else 'FAILED':<7}{check.name}: {check.summary}")
        lines += [f"         {problem}" for problem in check.problems]
    show(checks, "\n".join(lines), as_json)
    if failed := [check.name for check in checks if not check.passed]:
        raise Mismatch(f"Verification failed: {', '.join(failed)}.")


@click.command()
@study_option
@click.option("--ray", metavar="ADDRESS", help="Spread the requests over this Ray cluster.")
@arm_option
@service_options
@tuning_options
@json_option
def infer(study: "Study", ray: str | None, only: tuple[str, ...], tuning: "Tuning", as_json: bool) -> None:
    """Answer every item in every arm. Repeat it to resume."""
    from pibench.stages.infer import infer, infer_on_cluster

    tallies = infer_on_cluster(study, tuning, ray, only) if ray else infer(study, tuning, only=only)
    show(
        tallies,
        "\n".join(f"{arm}: {n.fresh} fresh, {n.reused} reused" for arm, n in tallies.items())
        or "Nothing to generate: every arm's outputs are imported.",
        as_json,
    )


@click.command()
@study_option
@run_scorer_option
@json_option
def score(study: "Study", run_scorer: bool, as_json: bool) -> None:
    """Score the raw outputs into runs/verdicts.jsonl, and count the outcomes.

    This counts as seeing results: a later change is an amendment, and a later review gets a warning.
    """
    from pibench.stages.score import write_verdicts

    study.own_scorer = "complete" if run_scorer else "recorded"
    outcomes: dict[str, Counter[str]] = {}
    for scored in write_verdicts(study).attempts:
        outcomes.setdefault(scored.attempt.arm, Counter())[scored.verdict.outcome] += 1
    lines = (
        f"{arm}: {', '.join(f'{n} {name}' for name, n in counts.items())}" for arm, counts in outcomes.items()
    )
    show({arm: dict(counts) for arm, counts in outcomes.items()}, "\n".join(lines), as_json)


COMMANDS = (bind, lock, verify, infer, score)
