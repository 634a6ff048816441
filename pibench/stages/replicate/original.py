"""The report under test, the part of it that the reviewer chose, and the machine it is tested on."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

from pibench import digests
from pibench.backends import LocatedArm, numerics_of
from pibench.engine.jobs import Tuning
from pibench.errors import BadInput
from pibench.stages.check import sealed_study
from pibench.stages.locate import located_arms
from pibench.stages.score import Scores, score
from pibench.stages.setups import require_current, setups_of
from pibench.study import Study
from pibench.study.model_files import local_folder
from pibench.tasks.attempt import Attempt


@frozen
class Sample:
    size: int
    seed: int


@frozen(kw_only=True)
class Rig:
    """An engine or device of None is the study's own. `models` are folders to look in for local models."""

    engine: str | None = None
    device: str | None = None
    tuning: Tuning
    models: tuple[Path, ...] = ()


@frozen
class Original:
    study: Study
    scores: Scores
    results_digest: str

    @property
    def unverified_arms(self) -> tuple[str, ...]:
        """Their outputs were imported or served, so they are neither regenerated nor audited."""
        return tuple(arm.name for arm in self.study.protocol.unverified_arms)

    def attempts(self, sample: Sample | None) -> list[Attempt]:
        """A sample follows from its seed and the items' names, so the authors cannot know it in advance."""
        unverified = self.unverified_arms
        attempts = [one.attempt for one in self.scores.attempts if one.attempt.arm not in unverified]
        if sample is None:
            return attempts
        return heapq.nsmallest(
            sample.size, attempts, lambda one: digests.of_value([sample.seed, one.arm, one.task, one.item.id])
        )

    def arms(self, rig: Rig) -> list[LocatedArm]:
        local, bindings = self.study.protocol.local_arms, self.study.bindings().arms
        for model in (bindings[arm.name].model for arm in local):
            if not (model.revision or rig.models or local_folder(self.study.root, model.source).is_dir()):
                raise BadInput(
                    f"The report holds no base weights. Name your copy of {model.source} with --model."
                )
        numerics = numerics_of(rig.engine or self.study.protocol.engine, self.device(rig), rig.tuning)
        return located_arms(self.study, setups_of(self.study, numerics, local), rig.models)

    def device(self, rig: Rig) -> str:
        return rig.device or self.study.protocol.device


@contextmanager
def original(report: Path, published_seal: str | None = None, run_scorer: bool = False) -> Iterator[Original]:
    """Open a report's folder or archive. Nothing is written into it."""
    with sealed_study(report, published_seal, "rerun" if run_scorer else "recorded") as (study, sealed):
        study.require_locked()
        require_current(study)
        if study.protocol.redacted:
            raise BadInput("This report is redacted. Ask its authors for one that holds the questions.")
        if not study.protocol.local_arms:
            raise BadInput(
                "All of this report's outputs were imported or served, so none can be regenerated."
            )
        yield Original(study, score(study), sealed.manifest.results_digest)
