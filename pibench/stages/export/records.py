"""One record for each arm, at data/COLLECTION/DEVELOPER/MODEL/UUID.json, with its samples beside it."""

import json
import re
import uuid
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from attrs import frozen

from pibench import digests, disk, storage
from pibench.errors import BadInput, Mismatch
from pibench.stages.analysis import ArmMean
from pibench.stages.check import Sealed, sealed_study
from pibench.stages.export.samples import sample_records
from pibench.stages.report import Results, results_of
from pibench.stages.score import Scores, score
from pibench.study import Study
from pibench.study.plan import Endpoint
from pibench.study.protocol import Arm

SCHEMA_VERSION = "0.3.0"

Relationship = Literal["first_party", "third_party", "collaborative", "other"]


def export(
    report: str | Path,
    out: str | Path,
    *,
    organization: str,
    relationship: Relationship = "other",
    samples: bool = True,
) -> list[Path]:
    """Returns the files written. The same report always gives the same files."""
    out = Path(out)
    if not organization.strip():
        raise BadInput("--organization is empty. Name who ran the evaluation.")
    if out.resolve().is_relative_to(Path(report).resolve()):
        raise BadInput(f"{out} lies in the report, whose seal a new file would break. Name another --out.")
    with sealed_study(Path(report)) as (study, sealed):
        scores = score(study)
        results = results_of(study, scores)
        if results.digest != sealed.manifest.results_digest:
            raise Mismatch("The report's results do not follow from its outputs. See `pibench check`.")
        source = _Report(study, sealed, scores, results, organization.strip(), relationship)
        written = []
        for name, content in (file for arm in study.protocol.arms for file in source.files(arm, samples)):
            disk.write(out / name, content)
            written.append(out / name)
    return written


def _folder_name(text: str) -> str:
    """The datastore wants portable names, and reserves a few."""
    name = re.sub(r"[^\w.-]+", "-", text)[:60].strip(".-")
    return (
        f"_{name}" if re.fullmatch(r"(?i)|data|unknown|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name) else name
    )


@frozen
class _Report:
    study: Study
    sealed: Sealed
    scores: Scores
    results: Results
    organization: str
    relationship: Relationship

    def files(self, arm: Arm, samples: bool) -> Iterator[tuple[str, bytes]]:
        record = self._record(arm)
        identifier = uuid.UUID(digests.of_value([self.sealed.seal, arm.name])[:32], version=4)
        folders = (self.study.protocol.title, *record["model_info"]["id"].split("/"))
        stem = "/".join(["data", *map(_folder_name, folders), str(identifier)])
        link = {name: record[name] for name in ("schema_version", "evaluation_id")}
        link["model_id"] = record["model_info"]["id"]
        attempts = [scored for scored in self.scores.attempts if samples and scored.attempt.arm == arm.name]
        endpoints = [one for one in self.study.plan.endpoints if one.source == "program"]
        if rows := [link | row for row in sample_records(attempts, endpoints)]:
            yield (name := f"{stem}_samples.jsonl"), (content := storage.lines_bytes(rows))
            record["detailed_evaluation_results"] = {
                "format": "jsonl",
                "file_path": name,
                "hash_algorithm": "sha256",
                "checksum": digests.of_bytes(content),
                "total_rows": len(rows),
            }
        yield f"{stem}.json", storage.json_bytes(record)

    def _record(self, arm: Arm) -> dict[str, Any]:
        title, model = self.study.protocol.title, self._model(arm)
        frozen_at = str(int(datetime.fromisoformat(self.study.events.read()[-1].at).timestamp()))
        endpoints = {endpoint.name: endpoint for endpoint in self.study.plan.endpoints}
        means = [mean for mean in self.results.analysis.means if mean.arm == arm.name]
        details = {"seal": self.sealed.seal, "results_digest": self.results.digest}
        if unreviewed := [mean.endpoint for mean in means if mean.mean is None]:
            details["not_reviewed"] = ", ".join(unreviewed)
        return {
            "schema_version": SCHEMA_VERSION,
            "evaluation_id": f"{_folder_name(title)}-{_folder_name(arm.name)}/{model['id']}/{frozen_at}",
            "retrieved_timestamp": frozen_at,
            "source_metadata": {
                "source_name": title,
                "source_type": "evaluation_run",
                "source_organization_name": self.organization,
                "evaluator_relationship": self.relationship,
                "additional_details": details,
            },
            "eval_library": {"name": "pibench", "version": self.sealed.manifest.versions.pibench},
            "model_info": model,
            "evaluation_results": [
                self._result(arm, mean, endpoints[mean.endpoint]) for mean in means if mean.mean is not None
            ],
        }

    def _model(self, arm: Arm) -> dict[str, Any]:
        """Only what is pinned to the hub gets its name there, so a fine-tune is never filed as its base."""
        own_id = f"{_folder_name(self.organization)}/{_folder_name(arm.name)}"
        if arm.outputs:
            unknown = {"deployment_type": "unknown", "model_availability": "unknown"}
            claim = {"said_to_be": arm.model, "outputs": "imported, unverified"}
            return {"name": arm.name, "id": own_id, "additional_details": unknown | claim}
        if arm.served:
            claim = {"said_to_be": arm.model, "backend": arm.backend, "outputs": "served, unverified"}
            hosting = {"deployment_type": "unknown", "model_availability": "unknown"}
            return {"name": arm.name, "id": own_id, "additional_details": hosting | claim}
        binding, setup = self.study.bindings().arms[arm.name], self.study.run().setups[arm.name]
        named = binding.adapter or binding.model
        details = {
            "deployment_type": "self_deployed",
            "model_availability": "unknown",
            "base_model": binding.model.source if binding.model.revision else None,
            "base_revision": binding.model.revision,
            "weights_digest": setup.weights,
            "adapter_revision": binding.adapter.revision if binding.adapter else None,
            "adapter_digest": setup.adapter,
            "template_options": json.dumps(setup.template_options) if setup.template_options else None,
        }
        return {
            "name": arm.name,
            "id": named.source if named.revision and "/" in named.source else own_id,
            "inference_engine": {
                "name": f"pibench {setup.numerics.engine}",
                "version": str(setup.numerics.version),
            },
            "additional_details": {name: value for name, value in details.items() if value},
        }

    def _result(self, arm: Arm, mean: ArmMean, endpoint: Endpoint) -> dict[str, Any]:
        task = self.study.protocol.tasks[endpoint.task]
        details = {"items": mean.n_items, "clusters": mean.n_clusters, "exploratory": mean.exploratory}
        # The format has no place for a paired difference, and allows only text here.
        differences = {
            f"difference_from_{one.baseline}": storage.plain(one.result)
            for one in self.results.analysis.contrasts
            if (one.candidate, one.endpoint) == (arm.name, endpoint.name) and one.result
        }
        settings = {"generation_args": {"temperature": 0, "max_tokens": task.max_new_tokens}}
        return {
            "evaluation_result_id": endpoint.name,
            "evaluation_name": endpoint.name,
            "source_data": {
                "dataset_name": endpoint.task,
                "source_type": "other",
                "additional_details": {"sha256": self.study.lock().files[task.bank]},
            },
            "metric_config": {
                "metric_name": endpoint.score,
                "metric_unit": "proportion",
                "lower_is_better": False,
                "score_type": "continuous",
                "min_score": 0,
                "max_score": 1,
                "additional_details": {"judged_by": endpoint.source, "weighting": endpoint.weighting},
            },
            "score_details": {
                "score": mean.mean,
                "details": {name: json.dumps(value) for name, value in (details | differences).items()},
            },
        } | ({} if arm.outputs else {"generation_config": settings})
