"""Pure functions from a model's text to a verdict."""

from scoring.answers import AnswerError, parse_answer, strip_markers
from scoring.choices import extract_choice, score_choice
from scoring.citations import check_span, score_citation
from scoring.evidence_cards import score_evidence_card
from scoring.json_match import score_json
from scoring.numeric import score_numeric
from scoring.quantities import quantity_in
from scoring.schemas import schema_error
from scoring.short_answers import score_contains, score_exact
from scoring.tool_calls import check_calls, score_tool_calls
from scoring.words import word_index, word_spans

# Goes up whenever any output would get another verdict or reason.
VERSION = 1

__all__ = [
    "VERSION",
    "AnswerError",
    "check_calls",
    "check_span",
    "extract_choice",
    "parse_answer",
    "quantity_in",
    "schema_error",
    "score_choice",
    "score_citation",
    "score_contains",
    "score_evidence_card",
    "score_exact",
    "score_json",
    "score_numeric",
    "score_tool_calls",
    "strip_markers",
    "word_index",
    "word_spans",
]
