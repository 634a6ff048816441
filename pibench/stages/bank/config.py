"""A build's YAML file."""

import os
from pathlib import Path
from typing import Literal

import attrs
from attrs import field, frozen
from attrs.validators import gt, optional

from pibench.errors import BadInput
from pibench.stages.settings import read_yaml

Provider = Literal["local", "aliyun_docmind"]
FailureMode = Literal["fail", "skip"]

DEFAULT_MODEL = "qwen3.6-plus"


@frozen(kw_only=True)
class Input:
    path: str
    glob: str = "*.pdf"


@frozen(kw_only=True)
class Parser:
    provider: Provider = "local"
    failure_mode: FailureMode | None = None


@frozen(kw_only=True)
class Generation:
    output_type: Literal["online_question_bank"] = "online_question_bank"
    review_mode: Literal["draft_with_manual_review"] = "draft_with_manual_review"
    model: str = ""
    max_questions_per_document: int = field(default=10, validator=gt(0))
    max_source_chunks_per_question: int = field(default=3, validator=gt(0))


@frozen(kw_only=True)
class Output:
    dataset_path: str
    artifact_dir: str


@frozen(kw_only=True)
class Runtime:
    max_documents: int | None = field(default=None, validator=optional(gt(0)))


@frozen(kw_only=True)
class Job:
    job_name: str
    input: Input
    parser: Parser = field(factory=Parser)
    generation: Generation = field(factory=Generation)
    output: Output
    runtime: Runtime = field(factory=Runtime)


def failure_mode() -> FailureMode:
    if (mode := os.getenv("PARSER_FAILURE_MODE", "").strip().lower() or "fail") not in ("fail", "skip"):
        raise BadInput(f"PARSER_FAILURE_MODE must be fail or skip. Found {mode!r}.")
    return "skip" if mode == "skip" else "fail"


def read_job(path: Path) -> Job:
    """With what it leaves open taken from the environment."""
    job = read_yaml(path, Job)
    model = job.generation.model or os.getenv("DATASET_GENERATOR_MODEL", "").strip() or DEFAULT_MODEL
    return attrs.evolve(
        job,
        parser=attrs.evolve(job.parser, failure_mode=job.parser.failure_mode or failure_mode()),
        generation=attrs.evolve(job.generation, model=model),
    )
