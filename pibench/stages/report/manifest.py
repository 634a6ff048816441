"""manifest.json: what made a report, and the digest of each of its files. Its own digest is the seal."""

from importlib import metadata

from attrs import frozen

import scoring
from pibench import stats
from pibench.stages.score import Scores
from pibench.tasks import KINDS

MANIFEST = "manifest.json"

# Raise this whenever the same study would give other bytes in any page, table or figure.
RENDERER = 1


@frozen(kw_only=True)
class Versions:
    """`numerics` made the records. The others made what follows from the records."""

    pibench: str
    numerics: str
    scorers: int
    tools: dict[str, str]
    statistics: int
    renderer: int
    matplotlib: str


@frozen(kw_only=True)
class Manifest:
    format: int = 1
    results_digest: str
    versions: Versions
    files: dict[str, str]


def installed_versions(numerics: str) -> Versions:
    return Versions(
        pibench=metadata.version("pibench"),
        numerics=numerics,
        scorers=scoring.VERSION,
        tools={name: version for kind in KINDS.values() for name, version in kind.tool_versions.items()},
        statistics=stats.VERSION,
        renderer=RENDERER,
        matplotlib=metadata.version("matplotlib"),
    )


def engines_of(scores: Scores) -> str:
    setups = {scored.attempt.arm: scored.attempt.setup for scored in scores.attempts}
    engines = {f"{one.numerics.engine} {one.numerics.version}" for one in setups.values() if one}
    return ", ".join(sorted(engines)) or "none"
