"""What the coordinator says at each stage. The shipped adapters are trained on these words."""

from collections.abc import Iterable

from pibench.tasks.workflow.inputs import Inputs

RULES = "Plan research from the sources, step by step. Reply with JSON only. Never invent results."

INPUTS = 'Check inputs: can a structure calculation run?\n{"can_calculate": true or false}'

EVIDENCE = 'Quote key evidence exactly, from two or more sources.\n{"S1": "quote", "S2": "quote"}'

PLAN = 'Plan the study.\n{"hypothesis": "...", "controls": "...", "measurements": "..."}'

TOOLS = """Request tools, if any:
search(query)
find_span(source, quote)
convert(value, from, to)
density(structure): verified structures only
{"tool_calls": [{"name": "...", "arguments": {...}}]}"""

DELIVERY = """Deliver, or request more tools. Cite your quotes (S) and results (T), copying numbers exactly. \
State limits. You may restate plan fields.
{"claims": [{"text": "...", "cites": ["S1"]}], "limits": "..."}"""


def structures(inputs: Inputs) -> str:
    listed = ", ".join(f"{structure.id} ({structure.formula})" for structure in inputs.structures)
    return f"Verified structures: {listed or 'none'}"


def opening(inputs: Inputs) -> str:
    passages = "\n".join(f"{source.id}: {source.text}" for source in inputs.sources)
    return f"{RULES}\n\nGoal: {inputs.goal}\n{passages}\n{structures(inputs)}\n\n{INPUTS}"


def after_tools(results: Iterable[str], requests_left: int) -> str:
    return "\n".join([*results, DELIVERY if requests_left else f"{DELIVERY}\nNo tool requests are left."])


def correction(fault: str, instruction: str) -> str:
    return f"Rejected: {fault}\n{instruction}"
