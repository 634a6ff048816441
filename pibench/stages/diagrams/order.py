"""What one command asks for."""

from pathlib import Path

from attrs import field, frozen

from pibench.backends.naming import backend_of
from pibench.errors import BadInput
from pibench.study.protocol import LOCAL_BACKENDS, BackendName
from pibench.tasks.diagram import TRIALS, Language, Tool

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
DEFAULT_REVISION = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"


@frozen(kw_only=True)
class Settings:
    """What shapes every answer of a model and has no column in its CSV."""

    max_pixels: int = 2048
    max_tokens: int = 1024
    one_shot: bool = False


@frozen(kw_only=True)
class Order:
    """Without `data_dir`, that is `data` if it holds diagrams, and else the shipped set."""

    model_path: str = DEFAULT_MODEL
    backend: BackendName | None = None
    device: str = "cpu"
    tools: tuple[Tool, ...] = ("plantuml",)
    lang: Language = "ja"
    image_lang: Language | None = None
    trials: tuple[int, ...] = tuple(TRIALS)
    data_dir: Path | None = None
    password: str | None = field(default=None, repr=False)
    redact: bool | None = None
    output_dir: Path = Path()
    folders: tuple[str, ...] = ()
    only: str = ""
    remarks: str = ""
    settings: Settings = field(factory=Settings)

    @property
    def folder(self) -> Path | None:
        """The model's own folder, if it has one and is to run in this process."""
        path = Path(self.model_path).expanduser()
        return path.resolve() if self.backend in (None, *LOCAL_BACKENDS) and path.is_dir() else None

    @property
    def model_name(self) -> str:
        name = self.folder.name if self.folder else self.model_path.rstrip("/").rpartition("/")[2]
        if not name.strip(".") or not name.isprintable():
            raise BadInput(f"--model_path must name a model. Found {self.model_path!r}.")
        return name

    def chosen_backend(self) -> BackendName:
        if self.backend or self.folder:
            return self.backend or "huggingface"
        if self.model_path.startswith(("/", ".", "~")):
            raise BadInput(f"There is no folder {self.model_path}.")
        if backend := backend_of(self.model_path):
            return backend
        raise BadInput(f"The name {self.model_path!r} does not tell which backend serves it. Give --backend.")
