"""The files of a model or an adapter: which ones count, where they lie, and what they hash to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pibench import digests, progress
from pibench.errors import BadInput
from pibench.study.bindings import Bound

Part = Literal["model", "adapter"]

WEIGHTS = ("*.safetensors", "*.safetensors.index.json")
CONFIG = ("config.json", "generation_config.json", "*processor_config.json")
TOKENIZER = ("tokenizer*", "vocab.*", "merges.txt", "special_tokens_map.json", "added_tokens.json", "*.model")
TEMPLATE = ("chat_template.*", "tokenizer_config.json")
ADAPTER = ("adapter_config.json", "adapter_model.safetensors")

# A model folder's adapter_config.json counts because transformers would apply that adapter unasked.
_PATTERNS = {
    "model": WEIGHTS + CONFIG + TOKENIZER + TEMPLATE + ADAPTER,
    "adapter": ADAPTER + TOKENIZER + TEMPLATE,
}


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return not name.startswith(".") and any(fnmatchcase(name, pattern) for pattern in patterns)


def digest_of(files: Mapping[str, str], patterns: tuple[str, ...]) -> str:
    """One digest for the files that play one role."""
    return digests.of_value({name: digest for name, digest in files.items() if _matches(name, patterns)})


def hash_folder(folder: Path, part: Part) -> dict[str, str]:
    paths = (path for path in folder.glob("*") if path.is_file() and _matches(path.name, _PATTERNS[part]))
    return digests.of_files(folder, paths)


def local_folder(root: Path, source: str) -> Path:
    return root / Path(source).expanduser()


def bind(root: Path, source: str, revision: str | None, part: Part) -> Bound:
    """Pin a folder, or a name on the hub, as it is now."""
    folder, commit = local_folder(root, source), None
    if not folder.is_dir():
        from huggingface_hub import snapshot_download

        with _hub_errors(f"There is no folder {folder}, and the hub does not serve the {part} {source!r}"):
            folder = Path(snapshot_download(source, revision=revision, allow_patterns=list(_PATTERNS[part])))
        commit = folder.name
    elif revision is not None:
        raise BadInput(f"{source} is a local folder and has no revision. Remove the revision {revision!r}.")
    files = hash_folder(folder, part)
    if problems := list(_unusable(files, part)):
        raise BadInput(f"{source} cannot be used as the {part}:", problems)
    return Bound(source=source, asked_for=revision, revision=commit, files=files)


def fetch_without_weights(source: str, revision: str | None) -> Path:
    """A hub model's config, tokenizer and template."""
    from huggingface_hub import snapshot_download

    with _hub_errors(f"There is no folder {source}, and the hub does not serve such a model"):
        return Path(
            snapshot_download(source, revision=revision, allow_patterns=[*CONFIG, *TOKENIZER, *TEMPLATE])
        )


def embedding_model(source: str, revision: str | None) -> tuple[Path, dict[str, str]]:
    """The folder of a sentence-transformers model, fetched if need be, and the digests of its files."""
    patterns = [
        "model.safetensors",
        *CONFIG,
        *TOKENIZER,
        "modules.json",
        "sentence_bert_config.json",
        "1_Pooling/*",
    ]
    if not (folder := Path(source)).is_dir():
        from huggingface_hub import snapshot_download

        with _hub_errors(f"There is no folder {source}, and the hub does not serve such a model"):
            folder = Path(snapshot_download(source, revision=revision, allow_patterns=patterns))
    return folder, digests.of_files(folder, (path for pattern in patterns for path in folder.glob(pattern)))


def _unusable(files: Mapping[str, str], part: Part) -> Iterator[str]:
    if part == "model" and "adapter_config.json" in files:
        yield "it holds an adapter. Name its base as the model, and this folder as the adapter."
        return
    config = "config.json" if part == "model" else "adapter_config.json"
    if config not in files:
        yield f"it has no {config}."
    if not any(name.endswith(".safetensors") for name in files):
        yield "it has no .safetensors weights. Pickles (.bin, .pt) are never loaded: save it as safetensors."


def locate(root: Path, bound: Bound, part: Part) -> Path:
    """The folder of something bound. Only hub files that are not cached yet need the network."""
    if bound.revision is None:
        folder = local_folder(root, bound.source)
        carried = root / "data" / "adapters" / digest_of(bound.files, ADAPTER)
        return carried if part == "adapter" and carried.is_dir() else folder
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if not all(try_to_load_from_cache(bound.source, name, revision=bound.revision) for name in bound.files):
        progress.notice(f"Downloading {bound.source}.")
    with _hub_errors(f"Cannot fetch the {part} {bound.source} at {bound.revision}"):
        paths = [hf_hub_download(bound.source, name, revision=bound.revision) for name in bound.files]
    return Path(paths[0]).parent


@contextmanager
def _hub_errors(context: str) -> Iterator[None]:
    from huggingface_hub import constants, errors

    try:
        yield
    except errors.GatedRepoError:
        raise BadInput(
            f"{context}: it is gated. Accept its terms on the hub, then run `hf auth login`."
        ) from None
    except errors.LocalEntryNotFoundError as error:
        if isinstance(refusal := error.__cause__, errors.HfHubHTTPError):
            status = refusal.response.status_code
            advice = " Your token may lack access to it: see `hf auth whoami`." * (status in (401, 403))
            raise BadInput(f"{context}: the hub answers HTTP {status}.{advice}") from None
        raise BadInput(f"{context}: it is not in the cache, and the hub cannot be reached.") from None
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise BadInput(f"{context}: {' '.join(str(error).split())}") from None
    except OSError as error:
        raise BadInput(
            f"{context}: {error.strerror or error} (the cache is {constants.HF_HUB_CACHE})."
        ) from None
