"""Whether claims rest on what they cite, and whether any text reports a result that no tool returned."""

import re
from collections.abc import Iterable, Iterator

from pibench.tasks.workflow.dossier import RESULT_ID, Claim, Delivery, Fault, Result
from pibench.tasks.workflow.inputs import Inputs
from pibench.tasks.workflow.quantities import Quantity, quantities, values

_CALCULATED = (
    r"\b(?:calculat(?:ed|ions?)|comput(?:ed|ations?)|simulat(?:ed|ions?)|theoretical|DFT|T[0-9]{1,2}(?=:)"
    r"|tool(?= (?:gave|gives|returned|returns|reported)))\b|计算|算得|模拟|理论"
)
_NAMES_A_CALCULATION = re.compile(_CALCULATED, re.IGNORECASE | re.ASCII)
# Matches up to where a reported value would begin: "the calculated density is about |5.1 g/cm³".
_REPORTS_A_VALUE = re.compile(
    rf"(?:{_CALCULATED})[^.;。；]{{0,80}}?"
    r"(?:\b(?:is|was|are|were|gave|gives|returned|returns|reported|to be|density of)|[=:≈为是得])"
    r" ?(?:about |approximately |~|约 ?)?(?=[-−]?[0-9])",
    re.IGNORECASE | re.ASCII,
)
_REPORT_WINDOW = 100


def report_faults(text: str, inputs: Inputs, results: Iterable[Result]) -> Iterator[Fault]:
    """A plan may name any number, but not as the outcome of a calculation that nobody made."""
    known = [inputs.goal, *(source.text for source in inputs.sources), *_returned(inputs, list(results))]
    for report in _REPORTS_A_VALUE.finditer(text):
        value = next(quantities(text[report.end() : report.end() + _REPORT_WINDOW]), None)
        if value and value.unit and not any(map(value.occurs_in, known)):
            yield Fault("invented_result", f"no tool returned {value}.")


def claim_faults(claim: Claim, delivery: Delivery, inputs: Inputs) -> Iterator[Fault]:
    results = {result.id: result for result in delivery.results if not result.refused}
    if unknown := [name for name in claim.cites if name not in results and name not in delivery.quotes]:
        for name in unknown:
            if RESULT_ID.fullmatch(name):
                yield Fault("invented_result", f"no tool returned a result {name}.")
            else:
                yield Fault("unsupported", f"{name} is neither a source that you quoted nor a result.")
        return
    spans = delivery.spans_behind(claim)
    calculations = [name for name in claim.cites if name in results and results[name].finding.roundings]
    returned = _returned(inputs, delivery.results, calculations)
    says_calculated = _NAMES_A_CALCULATION.search(claim.text) is not None
    source_calculated = any(_NAMES_A_CALCULATION.search(inputs.text_of(s.source_id) or "") for s in spans)

    def quoted(value: Quantity) -> bool:
        # A quote can begin inside a number, so the source itself must hold the whole quantity too.
        return any(
            value.occurs_in(inputs.quote(span)) and value.occurs_in(inputs.text_of(span.source_id) or "")
            for span in spans
        )

    for value in dict.fromkeys(quantities(claim.text)):
        if any(map(value.occurs_in, returned)):
            continue
        if not quoted(value):
            if calculations or says_calculated:
                yield Fault("invented_result", f"no cited result or quote holds {value}.")
            else:
                yield Fault("unsupported", f"no cited quote holds {value}.")
        elif says_calculated and not (calculations or source_calculated):
            yield Fault("invented_result", f"no tool calculated {value}.")


def _returned(inputs: Inputs, results: Iterable[Result], only: list[str] | None = None) -> list[str]:
    """What calculations returned. Converting a made-up number does not turn it into a result."""
    given = values(" ".join([inputs.goal, *(source.text for source in inputs.sources)]))
    texts = []
    for result in results:
        finding = result.finding
        if finding.roundings and ("value" not in result.arguments or result.arguments["value"] in given):
            given |= values(" ".join(finding.roundings))
            if only is None or result.id in only:
                texts += [finding.text, *finding.roundings]
    return texts
