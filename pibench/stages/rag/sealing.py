"""A run's manifest, and making the run again from its evidence."""

from collections.abc import Mapping
from pathlib import Path

import attrs

from pibench import digests
from pibench.stages.rag.evidence import Evidence, Scores
from pibench.stages.rag.metrics import VERSION
from pibench.stages.rag.outputs import derive
from pibench.stages.report.manifest import MANIFEST, Manifest, installed_versions

SNAPSHOT = "scenario.snapshot.yaml"
TOOLS = {"rag": str(VERSION)}


def manifest_of(scores: Scores, files: Mapping[str, str]) -> Manifest:
    judge = scores.facts.judge
    versions = installed_versions(f"{judge.numerics.engine} {judge.numerics.version}" if judge else "none")
    return Manifest(
        results_digest=scores.digest,
        versions=attrs.evolve(versions, tools=TOOLS),
        files=dict(sorted(files.items())),
    )


def remade(root: Path, sealed: Manifest) -> tuple[Scores, list[str]]:
    """The scores as the recorded judge calls give them, and the files that differ from what those give."""
    evidence = Evidence.read(root)
    scores = evidence.scores()
    made = {name: digests.of_bytes(content) for name, content in [*evidence.files().items(), *derive(scores)]}
    made[SNAPSHOT] = sealed.files.get(SNAPSHOT, "")
    changes = digests.differences(made, sealed.files)
    if sealed.results_digest != scores.digest:
        changes.append(f"changed: the results digest in {MANIFEST}")
    return scores, changes
