"""Where a study's files lie."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Literal

from pibench import digests, folders, storage
from pibench.errors import BadInput, Incomplete, Mismatch
from pibench.journal import Journal
from pibench.records import Record
from pibench.study.bindings import Bindings
from pibench.study.events import RESULTS_SEEN, Event, EventKind
from pibench.study.lock import Lock
from pibench.study.plan import Plan
from pibench.study.protocol import Protocol
from pibench.study.run import JournalledStep, Ruling, Run

# A study's own scoring function is never run, or run on the answers that it has not judged, or on all.
OwnScorerUse = Literal["recorded", "complete", "rerun"]


class Study:
    """A study folder. Its three config files are in `configs/`, or else directly in it."""

    def __init__(self, root: Path, own_scorer: OwnScorerUse = "recorded") -> None:
        self.root, self.own_scorer = root, own_scorer
        configs = root if (root / "protocol.json").is_file() else root / "configs"
        self.protocol_path = configs / "protocol.json"
        self.plan_path = configs / "analysis_plan.json"
        self.bindings_path = configs / "model_bindings.json"
        self.lock_path = root / "lock" / "study.json"
        self.images = root / "data" / "images"
        self.audits = root / "audits"
        self.reviews = root / "reviews"
        self.reports = root / "reports"
        self.runs = root / "runs"
        self.run_path = self.runs / "run.json"
        self.records = Journal(self.runs / "records.jsonl", Record)
        self.steps = Journal(self.runs / "steps.jsonl", JournalledStep)
        self.rulings = Journal(self.runs / "rulings.jsonl", Ruling)
        self.events = Journal(self.audits / "events.jsonl", Event)
        if not self.protocol_path.is_file():
            raise BadInput(f"{root} is not a study: it has no configs/protocol.json. Name one with --study.")

    @cached_property
    def protocol(self) -> Protocol:
        return storage.read_config(self.protocol_path, Protocol)

    @cached_property
    def plan(self) -> Plan:
        return storage.read_config(self.plan_path, Plan)

    def bindings(self) -> Bindings:
        if not self.bindings_path.exists():
            raise Incomplete(
                f"The models are not bound: {self.bindings_path} is missing. Run `pibench bind`."
            )
        return storage.read_json(self.bindings_path, Bindings)

    def lock(self) -> Lock:
        if not self.lock_path.exists():
            raise Incomplete(f"The study is not locked: {self.lock_path} is missing. Run `pibench lock`.")
        return storage.read_json(self.lock_path, Lock)

    def run(self) -> Run:
        if not self.run_path.exists():
            raise Incomplete(f"Nothing has been inferred in {self.root}. Run `pibench infer`.")
        return storage.read_json(self.run_path, Run)

    def log(self, kind: EventKind, detail: str = "") -> None:
        self.events.append(Event(kind=kind, detail=detail))

    def log_once(self, kind: EventKind, detail: str) -> None:
        """For an event that comes before its deed: a command that is stopped and repeated logs it once."""
        if [(event.kind, event.detail) for event in self.events.read()[-1:]] != [(kind, detail)]:
            self.log(kind, detail)

    def pinning(self) -> AbstractContextManager[None]:
        """Be the only one to change the bindings or the lock."""
        return folders.exclusive(self.runs / "pinning")

    def results_seen(self) -> Event | None:
        """The first event that showed results. Any later change is an amendment."""
        return next((event for event in self.events.read() if event.kind in RESULTS_SEEN), None)

    @property
    def comparison_event(self) -> EventKind:
        """A trial serves to settle the design, so changes after it are no amendments. Reports tell of it."""
        return "trial_compared" if self.protocol.trial else "compared"

    def data_files(self) -> list[Path]:
        """Everything in data/ but hidden files, and the models and adapters, which the bindings cover."""
        arms = self.protocol.local_arms
        sources = {source for arm in arms for source in (arm.model, arm.adapter) if source}
        bound = {self.root / source for source in sources}
        # A report carries adapters from outside the study in folders named by their digest.
        bound.update(self.root.glob("data/adapters/" + "[0-9a-f]" * 64))
        return sorted(
            path
            for path in (self.root / "data").rglob("*")
            if path.is_file() and not path.name.startswith(".") and bound.isdisjoint(path.parents)
        )

    def digests(self) -> dict[str, str]:
        """What `pibench lock` records, as it is now."""
        configs = [path for path in (self.protocol_path, self.plan_path) if path.exists()]
        return digests.of_files(self.plan_path.parent, configs) | digests.of_files(
            self.root, self.data_files()
        )

    def require_locked(self) -> Lock:
        lock = self.lock()
        if changes := digests.differences(lock.files, self.digests()):
            raise Mismatch("The study differs from its lock. Restore it, or run `pibench lock`.", changes)
        return lock
