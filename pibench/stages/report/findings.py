"""Everything that the pages and tables are made from."""

from functools import cached_property

from attrs import frozen

from pibench.records import Served
from pibench.stages.report.manifest import Versions
from pibench.stages.report.results import Results
from pibench.stages.score import Scored, Scores
from pibench.study import Study
from pibench.study.events import Event
from pibench.study.lock import Lock
from pibench.study.plan import Endpoint
from pibench.study.run import Run


@frozen
class Findings:
    """`study` is the report's own copy, and `inputs` holds the digests of that copy's files."""

    study: Study
    scores: Scores
    results: Results
    versions: Versions
    inputs: dict[str, str]

    @cached_property
    def lock(self) -> Lock:
        return self.study.lock()

    @cached_property
    def run(self) -> Run:
        return self.study.run()

    @cached_property
    def events(self) -> list[Event]:
        return self.study.events.read()

    @cached_property
    def unverified(self) -> list[str]:
        return [arm.name for arm in self.study.protocol.unverified_arms]

    def marked(self, arm: str) -> str:
        return f"{arm} (unverified)" if arm in self.unverified else arm

    def served_by(self, arm: str) -> list[Served]:
        attempts = (one.attempt for (name, _), group in self.groups.items() if name == arm for one in group)
        return [record.served for attempt in attempts for record in attempt.records if record.served]

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        return {endpoint.name: endpoint for endpoint in self.lock.plan.endpoints}

    @cached_property
    def groups(self) -> dict[tuple[str, str], list[Scored]]:
        """The attempts of each arm at each task."""
        groups: dict[tuple[str, str], list[Scored]] = {}
        for scored in self.scores.attempts:
            groups.setdefault((scored.attempt.arm, scored.attempt.task), []).append(scored)
        return groups
