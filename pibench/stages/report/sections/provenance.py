"""When things happened, what ran, and how to verify it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from pibench.stages.report.document import Block, Prose, Section, Table, styled
from pibench.stages.report.findings import Findings
from pibench.stages.report.methods import methods
from pibench.stages.report.timeline import order_of_lock
from pibench.wording import some


def _pairs(values: dict[str, Any]) -> str | None:
    return ", ".join(f"{name} {value}" for name, value in values.items()) or None


def history(findings: Findings) -> Section:
    events = [[one.at, one.kind.replace("_", " "), one.detail] for one in findings.events]
    blocks: list[Block] = [
        order_of_lock(findings.events),
        Prose("The authors' own machine recorded these events. No third party witnessed them.", "note"),
        Table("events", "Recorded events", styled("text", "Time (UTC)", "Event", "Detail"), events),
    ]
    if amendments := [[one.at, ", ".join(some(one.changed)), one.reason] for one in findings.lock.amendments]:
        blocks.append(
            Table("amendments", "Amendments", styled("text", "Time (UTC)", "Changed", "Reason"), amendments)
        )
    return Section("history", "Order of events", blocks)


def setup(findings: Findings) -> Section:
    versions = attrs.asdict(findings.versions)
    versions |= {f"tool {name}": version for name, version in versions.pop("tools").items()}
    made_by = [[part, str(version)] for part, version in versions.items()]
    blocks = [
        *_arms(findings),
        *_design(findings),
        Table(
            "environment",
            "Environment of inference",
            styled("text", "What", "Value", "Sessions"),
            _hosts(findings),
        ),
        Table("versions", "What made this report", styled("text", "Part", "Version"), made_by, folded=True),
    ]
    return Section("setup", "Models and setup", blocks)


def _arms(findings: Findings) -> Iterator[Table]:
    pinned, settings, bindings = [], [], findings.study.bindings().arms
    for arm in findings.study.protocol.generated_arms:
        bound, ran = bindings[arm.name], findings.run.setups[arm.name]
        if not arm.served:
            pinned.append([arm.name, "model", bound.model.source, bound.model.revision, ran.weights])
        if bound.adapter:
            pinned.append([arm.name, "adapter", bound.adapter.source, bound.adapter.revision, ran.adapter])
        options = json.dumps(ran.template_options, ensure_ascii=False) if ran.template_options else None
        settings.append(
            [arm.name, ran.decoding, ran.dtype, options, _pairs(ran.numerics.depends_on), ran.context_tokens]
        )
    columns = styled("text", "Arm", "Part", "Source") | styled("digest", "Revision", "Digest of weights")
    if pinned:
        yield Table("models", "Pinned models", columns, pinned)
    if findings.study.protocol.served_arms:
        yield _served(findings)
    if arms := findings.study.protocol.imported_arms:
        tables = [[arm.name, arm.model, arm.outputs, findings.lock.files[str(arm.outputs)]] for arm in arms]
        columns = styled("text", "Arm", "Said to be from", "Table") | styled("digest", "Digest of table")
        yield Table("imported", "Imported outputs, unverified and with no tokens or timings", columns, tables)
    columns = styled("text", "Arm", "Decoding", "Type", "Template options", "Bits depend on") | styled(
        "count", "Context limit"
    )
    yield Table("settings", "Settings", columns, settings, folded=True)
    loads = [
        [
            load.model,
            str(list(load.end_tokens)),
            ", ".join(load.overridden_defaults) or None,
            _pairs(load.adapter_tensors),
        ]
        for load in {load.model: load for one in findings.run.sessions for load in one.loads}.values()
    ]
    columns = styled("text", "Model", "End tokens", "Defaults overridden", "Adapter tensors applied")
    yield Table("loads", "Models as last loaded", columns, loads, folded=True)


def _served(findings: Findings) -> Table:
    rows, bindings = [], findings.study.bindings().arms
    for arm in findings.study.protocol.served_arms:
        served = findings.served_by(arm.name)
        answered_as = sorted({f"{one.model} {one.fingerprint}".strip() for one in served})
        reported = [_pairs(bindings[arm.name].reported), ", ".join(answered_as) or None]
        rows.append([arm.name, arm.backend, arm.model, *reported, sum(one.tries - 1 for one in served)])
    columns = styled("text", "Arm", "Backend", "Asked for", "Reported when bound", "Reported in answers")
    return Table("served", "Served models, unverifiable", columns | styled("count", "Retries"), rows)


def _design(findings: Findings) -> Iterator[Table]:
    tasks = [
        [name, task.bank, _pairs(attrs.asdict(task.budgets)) if task.budgets else None, task.max_new_tokens]
        for name, task in findings.study.protocol.tasks.items()
    ]
    columns = styled("text", "Task", "Bank", "Budgets") | styled("count", "Tokens a call")
    yield Table("tasks", "Tasks", columns, tasks, folded=True)
    comparisons = [
        [one.name, one.baseline, one.candidate, one.role] for one in findings.lock.plan.comparisons
    ]
    columns = styled("text", "Comparison", "Baseline", "Candidate", "Role")
    yield Table("comparisons", "Planned comparisons", columns, comparisons, folded=True)


def _hosts(findings: Findings) -> Sequence[Sequence[str]]:
    sessions: dict[str, dict[str, list[str]]] = {}
    for number, session in enumerate(findings.run.sessions, 1):
        for what, value in session.environment.items():
            sessions.setdefault(what, {}).setdefault(value, []).append(str(number))
    return [
        [what.replace("_", " "), value, ", ".join(numbers)]
        for what, values in sessions.items()
        for value, numbers in values.items()
    ]


def proof(findings: Findings) -> Section:
    how = (
        "The command “pibench check REPORT --digest SEAL” rescores every raw output and recomputes every "
        "figure here, with no model. The seal is the SHA-256 of manifest.json. "
        "Someone who rebuilds a whole report makes one that agrees with itself, "
        "so take the seal from where the authors published it. "
        "“pibench replicate REPORT” regenerates the outputs."
    )
    return Section("methods", "Methods and proof", [Prose(methods(findings)), Prose(how)])
