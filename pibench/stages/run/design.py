"""The study that an order describes: its bank, its protocol and its plan."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from attrs import frozen

from pibench import progress, storage
from pibench.banks import bank_bytes
from pibench.errors import BadInput
from pibench.stages.run.arms import BASE, Arms, Contender, Source
from pibench.stages.run.folder import PLAN, PROTOCOL, Content, Folder
from pibench.stages.run.order import Order
from pibench.stages.run.questions import Questions, read_questions
from pibench.stages.run.scorer_file import ScorerFile, read_scorer
from pibench.study.lock import Lock
from pibench.study.plan import Comparison, Endpoint, Plan, Role
from pibench.study.protocol import Engine, Protocol, Task
from pibench.tasks import KINDS
from pibench.tasks.single_turn import SingleTurnItem

TASK, BANK = "questions", "data/banks/questions.jsonl"
SEED = 2024


@frozen
class Draft:
    """All that an order settles without a model library."""

    order: Order
    folder: Folder
    task: Task
    scorer: ScorerFile | None
    questions: Questions
    arms: Arms

    @property
    def items(self) -> list[SingleTurnItem]:
        return self.questions.items[: self.order.limit]

    @property
    def trial(self) -> str | None:
        return (
            f"the first {len(self.items):,} of {len(self.questions.items):,} items"
            if self.order.limit
            else None
        )

    def engine(self, folder_of: Callable[[Source], Path]) -> Engine:
        """The one asked for; or else the study's, unless a new arm or device could rule it out."""
        before, contenders = self.folder.protocol(), self.arms.contenders
        new = [one for one in contenders if before is None or one.arm not in before.arms]
        # Fetching first means that a mistyped name changes no study.
        _adapters_by_model(new, folder_of)
        engine = self.order.engine
        if engine is None and before and before.device == self.order.device:
            engine = before.engine if not new or before.engine == "reference" else None
        why = f"Engine: {engine}."
        if engine is None:
            engine, why = _choose(_adapters_by_model(contenders, folder_of), self.order.device)
        progress.notice(why)
        return engine

    def contents(self, engine: Engine) -> dict[str, Content]:
        scorer = {self.scorer.path: self.scorer.source} if self.scorer else {}
        return {
            **self.arms.copies,
            **scorer,
            BANK: bank_bytes(self.items),
            PLAN: storage.json_bytes(self._plan()),
            PROTOCOL: storage.json_bytes(self._protocol(engine)),
        }

    def _protocol(self, engine: Engine) -> Protocol:
        # A renamed table is no amendment.
        before = self.folder.protocol() if self.folder.results_seen() else None
        title = f"Fine-tunes of {Path(self.order.model).name or BASE} on {Path(self.order.questions).name}"
        return Protocol(
            title=before.title if before else "Trial: " * bool(self.trial) + title,
            description=f"Scoring: {self.task.scorer or self.questions.kind}. "
            f"Each arm is compared with {BASE}.",
            trial=self.trial,
            engine=engine,
            device=self.order.device,
            arms=tuple(one.arm for one in self.arms.contenders),
            tasks={TASK: self.task},
        )

    def _plan(self) -> Plan:
        """The last score of each kind is its strictest. A trial confirms nothing."""
        scores = KINDS[self.questions.kind].score_names[::-1]
        comparisons = tuple(self._comparisons())
        confirms = not self.trial and any(one.role == "primary" for one in comparisons)
        return Plan(
            seed=SEED,
            endpoints=tuple(Endpoint(name=score, task=TASK, score=score) for score in scores),
            comparisons=comparisons,
            confirmatory=scores[:1] if confirms else (),
        )

    def _comparisons(self) -> Iterator[Comparison]:
        seen = self.folder.lock() if self.folder.results_seen() else None
        roles: dict[str, Role] = {one.name: one.role for one in seen.plan.comparisons} if seen else {}
        for name in (one.arm.name for one in self.arms.contenders[1:]):
            role = roles.get(name, "added" if seen else "primary")
            yield Comparison(name=name, baseline=BASE, candidate=name, role=role)


def _adapters_by_model(
    contenders: Sequence[Contender], folder_of: Callable[[Source], Path]
) -> dict[Path, list[Path]]:
    adapters: dict[Path, list[Path]] = {}
    for one in contenders:
        adapters.setdefault(folder_of(one.model), []).extend([one.adapter.fetched] if one.adapter else [])
    return adapters


def _choose(adapters_by_model: dict[Path, list[Path]], device: str) -> tuple[Engine, str]:
    from pibench.backends.choice import choose_engine

    choices = (choose_engine(model, adapters, device) for model, adapters in adapters_by_model.items())
    return max(choices, key=lambda choice: choice[0] == "reference")


def draft(order: Order) -> Draft:
    """Reads and checks, and writes nothing."""
    folder = Folder(Path(order.out).expanduser())
    if order.limit and folder.results_seen():
        raise BadInput(f"{folder.root} has full results. Make the trial in another folder, with --out.")
    scorer = read_scorer(order.score) if order.score and ":" in order.score else None
    task = Task(bank=BANK, max_new_tokens=order.max_new_tokens, scorer=scorer.name if scorer else None)
    questions = read_questions(order, task)
    return Draft(order, folder, task, scorer, questions, Arms(order, folder.ledger.model_digests))


def changes_since(lock: Lock, protocol: Protocol, files: dict[str, str]) -> Iterator[str]:
    """How a study with this protocol and these files differs from its lock, in words."""
    before = lock.protocol or protocol
    old, new = ({arm.name: arm for arm in one.arms} for one in (before, protocol))
    for name in old | new:
        if name not in old or name not in new:
            yield f"the arm {name} was {'added' if name in new else 'dropped'}"
        elif old[name].template_options != new[name].template_options:
            yield f"the arm {name} has other template options"
        elif old[name] != new[name]:
            same_model = (old[name].model, old[name].revision) == (new[name].model, new[name].revision)
            yield f"the arm {name} has another {'adapter' if same_model else 'model'}"
    settings = {
        "the engine": (before.engine, protocol.engine),
        "the device": (before.device, protocol.device),
        "the token limit": tuple(next(iter(one.tasks.values())).max_new_tokens for one in (before, protocol)),
        "the scope": (before.trial or "all items", protocol.trial or "all items"),
    }
    yield from (f"{what} went from {was} to {now}" for what, (was, now) in settings.items() if was != now)
    changed = {name for name in files | lock.files if files.get(name) != lock.files.get(name)}
    if BANK in changed and before.trial == protocol.trial:
        yield "the questions, their answers or their scoring changed"
    yield from (f"{name} changed" for name in sorted(changed) if name.startswith("data/") and name != BANK)
