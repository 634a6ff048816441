"""audits/training.json: what went into each adapter, and how its loss fell."""

from attrs import field, frozen
from filelock import FileLock

from pibench import storage
from pibench.study import Study
from pibench.training.recipe import Lora, Stage


@frozen(kw_only=True)
class Trained:
    """`examples_sha256` covers the token ids and loss positions of every step, and so the prompts too."""

    model: str
    revision: str | None
    seed: int
    lora: Lora
    stage: Stage
    banks: dict[str, str]
    continued_from: dict[str, str] | None
    adapter: dict[str, str]
    examples: int
    examples_sha256: str
    tokens: int
    answer_tokens: int
    environment: dict[str, str]
    losses: tuple[float, ...]


@frozen(kw_only=True)
class TrainingAudit:
    format: int = 1
    arms: dict[str, Trained] = field(factory=dict)


def read_audit(study: Study) -> TrainingAudit:
    path = study.audits / "training.json"
    return storage.read_json(path, TrainingAudit) if path.exists() else TrainingAudit()


def record(study: Study, arm: str, trained: Trained) -> None:
    """Other arms keep their entries, even while another process trains them."""
    with FileLock(study.runs / "training.lock"):
        arms = read_audit(study).arms | {arm: trained}
        storage.write_json(study.audits / "training.json", TrainingAudit(arms=dict(sorted(arms.items()))))
