"""Whether claims rest on what they cite, and whether any text reports a result that no tool returned."""

import re
from collections.abc import Iterable, Iterator

from pibench.tasks.workflow.dossier import Claim, Delivery, Fault, Result
from pibench.tasks.workflow.inputs import Inputs
from pibench.tasks.workflow.quantities import occurs_in, quantities, values
from scoring.answers import brief

_CALCULATION = (
    r"\b(?:calculat(?:ed|ions?)|comput(?:ed|ations?)|simulations?|theoretical|DFT"
    r"|tool(?= (?:gave|gives|returned|returns|reported)))\b|计算|算得|模拟(?=得|结果)|理论"
)
_NAMES_A_CALCULATION = re.compile(_CALCULATION, re.IGNORECASE | re.ASCII)
# Matches up to where a reported value would begin: "the calculated density is about |5.1 g/cm³".
_REPORTS_A_VALUE = re.compile(
    rf"(?:{_CALCULATION})[^.,;。，；]{{0,80}}?"
    r"(?:\b(?:is|was|are|were|gave|gives|returned|returns|reported|to be|density of)|[=:≈为是得])"
    r" ?(?:about |approximately |~|约 ?)?(?=[-−]?[0-9])",
    re.IGNORECASE | re.ASCII,
)
_REPORT_WINDOW = 100
_RESULT_ID = re.compile("T[0-9]+")


class Grounds:
    """Everything that a model has been given or returned so far."""

    def __init__(self, inputs: Inputs, results: Iterable[Result]) -> None:
        self._inputs = inputs
        self._values = set(values("\n".join([inputs.goal, *(source.text for source in inputs.sources)])))
        self._returned: dict[str, str] = {}
        for result in (result for result in results if not result.refused):
            # Converting a made-up number does not turn it into a result.
            made_up = "value" in result.arguments and result.arguments["value"] not in self._values
            finding = result.finding
            calculated = [finding.text, *finding.roundings] if finding.roundings and not made_up else []
            self._returned[result.id] = "; ".join(calculated)
            self._values.update(values(self._returned[result.id]))

    def report_faults(self, text: str) -> Iterator[Fault]:
        """A plan may name any number, but not as the outcome of a calculation that nobody made."""
        for literal in _reported(text):
            if not literal.isdigit() and self._is_new(literal):
                yield Fault("invented_result", f"no tool returned {brief(literal)}.")

    def claim_faults(self, claim: Claim, delivery: Delivery) -> Iterator[Fault]:
        unknown = [name for name in claim.cites if name not in self._returned and name not in delivery.quotes]
        for name in unknown:
            if _RESULT_ID.fullmatch(name):
                yield Fault("invented_result", f"no tool returned a result {brief(name)}.")
            else:
                yield Fault("unsupported", f"{brief(name)} is neither a source that you quoted nor a result.")
        if not unknown:
            yield from self._quantity_faults(claim, delivery)

    def _quantity_faults(self, claim: Claim, delivery: Delivery) -> Iterator[Fault]:
        inputs, reported = self._inputs, set(_reported(claim.text))
        cited = [(inputs.quote(s), inputs.text_of(s.source_id) or "") for s in delivery.spans_behind(claim)]
        returned = [self._returned[name] for name in claim.cites if name in self._returned]
        leans_on_a_tool = bool(returned) or _NAMES_A_CALCULATION.search(claim.text) is not None
        for literal in dict.fromkeys(quantities(claim.text)):
            if any(occurs_in(text, literal) for text in returned):
                continue
            # A quote can begin inside a number, so the source itself must hold the whole quantity too.
            holders = [
                text for quote, text in cited if occurs_in(quote, literal) and occurs_in(text, literal)
            ]
            if not holders:
                invented = leans_on_a_tool and self._is_new(literal)
                missing = f"nothing that the claim cites holds {brief(literal)}."
                yield Fault("invented_result" if invented else "unsupported", missing)
            elif literal in reported and not any(map(_NAMES_A_CALCULATION.search, holders)):
                yield Fault("invented_result", f"no tool calculated {brief(literal)}.")

    def _is_new(self, literal: str) -> bool:
        return values(literal)[0] not in self._values


def _reported(text: str) -> Iterator[str]:
    for report in _REPORTS_A_VALUE.finditer(text):
        yield next(quantities(text[report.end() : report.end() + _REPORT_WINDOW]))
