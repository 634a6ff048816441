"""From a reviewer's choices to a regeneration or an audit."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from pibench.collector import collecting_rarely
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.stages.replicate.audit import Audit
from pibench.stages.replicate.audit import audit as audit_records
from pibench.stages.replicate.original import Original, Rig, Sample, original
from pibench.stages.replicate.regenerate import Replication, regenerate
from pibench.study.protocol import Engine


@collecting_rarely()
def replicate(
    report: str | Path,
    *,
    audit: bool = False,
    sample: int | None = None,
    seed: int | None = None,
    digest: str | None = None,
    models: Sequence[str | Path] = (),
    engine: Engine | None = None,
    device: str | None = None,
    tuning: Tuning | None = None,
    run_scorer: bool = False,
) -> Replication | Audit:
    """Regenerate a report's outputs and compare, or with `audit` test them up to rounding."""
    if seed is not None and sample is None:
        raise BadInput("--seed decides a sample. Give its size with --sample.")
    if sample is not None and sample < 1:
        raise BadInput(f"A sample needs at least 1 answer, found {sample}.")
    drawn = Sample(sample, secrets.randbelow(10**9) if seed is None else seed) if sample else None
    with original(Path(report), digest, run_scorer) as opened:
        folders = tuple(map(Path, models)) or _models_beside(Path(report), opened)
        rig = Rig(engine=engine, device=device, tuning=tuning or Tuning(), models=folders)
        return (audit_records if audit else regenerate)(opened, drawn, rig)


def _models_beside(report: Path, opened: Original) -> tuple[Path, ...]:
    """A report that still lies in its study's reports/ finds the models that the study has in models/."""
    sources = {binding.model.source for binding in opened.study.bindings().arms.values()}
    folders = report.resolve().parent.parent.glob("models/*")
    return tuple(folder for folder in folders if f"models/{folder.name}" in sources and folder.is_dir())
