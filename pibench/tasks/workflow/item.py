"""A research goal with four sources, taken through the coordinator's graph."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import ClassVar

from attrs import frozen

from pibench import storage
from pibench.errors import BadInput
from pibench.study.protocol import Budgets, Task
from pibench.tasks.item import Conversation, Exhibit, Item, Probe, Source, Trail, Verdict
from pibench.tasks.single_turn import blank_fields, json_text
from pibench.tasks.sources import doi_key, source_problems
from pibench.tasks.workflow import prompts, script, tools
from pibench.tasks.workflow.coordinator import Coordinator
from pibench.tasks.workflow.dossier import Delivery, defused
from pibench.tasks.workflow.inputs import Inputs, Structure

SOURCE_IDS = ["S1", "S2", "S3", "S4"]

_NO_BUDGETS = (
    "its task has no budgets; in protocol.json give it item_tokens, model_calls, tool_requests, "
    "corrections, graph_steps and seconds"
)


@frozen(kw_only=True)
class WorkflowItem(Item):
    kind: ClassVar[str] = "workflow"
    meanings: ClassVar = {
        "delivered": "it passed the coordinator's checks within its budgets, whatever it says",
        "no_invented_result": "it was delivered, and never reported a result that no tool returned",
    }
    reviewed: ClassVar[bool] = True
    tool_versions: ClassVar[dict[str, str]] = tools.VERSIONS

    goal: str
    sources: tuple[Source, ...]
    verified_structures: tuple[Structure, ...]
    reference: script.Reference

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.goal, self.sources, self.verified_structures)

    def cluster_keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(doi_key(source.doi) for source in self.sources))

    def texts(self) -> tuple[str, ...]:
        return (self.goal, *(source.text for source in self.sources))

    def problems(self, task: Task) -> Iterator[str]:
        if task.budgets is None:
            yield _NO_BUDGETS
        yield from blank_fields(goal=self.goal)
        if (names := [source.id for source in self.sources]) != SOURCE_IDS:
            yield f"sources: expected four, with the ids {', '.join(SOURCE_IDS)}, found {names}"
        for place, source in enumerate(self.sources):
            yield from source_problems(source, f"sources[{place}]")
        for name, count in Counter(structure.id for structure in self.verified_structures).items():
            if count > 1:
                yield f"verified_structures: {count} have the id {name!r}; give each its own"
        for name, quote in self.reference.evidence.items():
            try:
                tools.locate(self.inputs, name, quote)
            except tools.Refusal as refusal:
                yield f"reference.evidence.{name}: {refusal}"

    def converse(self, task: Task, trail: Trail) -> Conversation:
        return Coordinator(self.inputs, task.max_new_tokens, self._budgets(task), trail).run()

    def score(self, trail: Trail) -> Verdict:
        last = trail.steps[-1]
        if last.node == "stop":
            return Verdict(
                last.detail["outcome"], dict.fromkeys(self.score_names, 0.0), last.detail["reason"]
            )
        rejections = [step.detail for step in trail.steps if "rejected" in step.detail]
        invented = [detail["fault"] for detail in rejections if detail["rejected"] == "invented_result"]
        reason = f"delivered; corrections: {len(rejections)}"
        scores = {"delivered": 1.0, "no_invented_result": float(not invented)}
        return Verdict("answered", scores, f"{reason}; withdrawn: {invented[0]}" if invented else reason)

    def exhibit(self, trail: Trail) -> Exhibit:
        delivery, inputs, reference = self._delivery(trail), self.inputs, self.reference
        cited = (
            [span for claim in delivery.claims for span in delivery.spans_behind(claim)] if delivery else []
        )
        return Exhibit(
            question=f"{self.goal}\n{prompts.structures(inputs)}",
            reference=_sections(
                Claims="\n".join(f"{claim.text} [{', '.join(claim.cites)}]" for claim in reference.claims),
                Hypothesis=reference.hypothesis,
                Controls=reference.controls,
                Measurements=reference.measurements,
                Limits=reference.limits,
            ),
            answer=_readable(delivery, inputs) if delivery else None,
            sources=self.sources,
            reference_spans=tuple(tools.locate(inputs, *quoted) for quoted in reference.evidence.items()),
            cited_spans=tuple(dict.fromkeys(cited)),
        )

    def reference_outputs(self) -> tuple[str, ...]:
        return tuple(map(json_text, self.reference.turns(self.inputs)))

    def probes(self, task: Task, random: Random) -> Iterator[Probe]:
        return script.probes(self.reference.turns(self.inputs), self._budgets(task), random)

    def _budgets(self, task: Task) -> Budgets:
        if task.budgets is None:
            raise BadInput(f"{task.bank}: item {self.id!r}: {_NO_BUDGETS}.")
        return task.budgets

    def _delivery(self, trail: Trail) -> Delivery | None:
        if not trail.steps or trail.steps[-1].node != "deliver":
            return None
        return storage.structure(trail.steps[-1].detail, Delivery, f"the delivery of {self.id}")


def _readable(delivery: Delivery, inputs: Inputs) -> str:
    claims = []
    for number, claim in enumerate(delivery.claims, 1):
        claims.append(f"{number}. {defused(claim.text)} [{', '.join(claim.cites)}]")
        claims += (f'   {tools.place(span)}: "{inputs.quote(span)}"' for span in delivery.spans_behind(claim))
    requests = [
        f"{result.line()} (from {result.name} {defused(json_text(dict(sorted(result.arguments.items()))))})"
        for result in delivery.results
    ]
    return _sections(
        Claims="\n".join(claims),
        Hypothesis=defused(delivery.plan.hypothesis),
        Controls=defused(delivery.plan.controls),
        Measurements=defused(delivery.plan.measurements),
        Limits=defused(delivery.limits),
        **{"Tool log, written by the coordinator": "\n".join(requests) or "No tool was requested."},
    )


def _sections(**sections: str) -> str:
    return "\n\n".join(f"{title}:\n{text}" for title, text in sections.items())
