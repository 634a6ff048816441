"""Constrained decoding: at each step, the tokens that keep an answer inside its JSON Schema."""

from collections.abc import Collection, Sequence
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
from numpy.typing import NDArray

from pibench.errors import BadInput

# Free whitespace would let a small model write nothing else.
_LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Guides:
    """For one tokenizer."""

    def __init__(self, tokenizer: Any, vocabulary: int, end_tokens: Collection[int]) -> None:
        end = tokenizer.eos_token_id if tokenizer.eos_token_id in end_tokens else min(end_tokens)
        self._tokenizer = llguidance.hf.from_tokenizer(tokenizer, max(vocabulary, len(tokenizer)), end)
        self._vocabulary = vocabulary

    def __call__(self, schema: str) -> "Guide":
        return Guide(self._tokenizer, self._vocabulary, schema)


class Guide:
    """For one answer. Its grammar is compiled only when that answer starts."""

    def __init__(self, tokenizer: Any, vocabulary: int, schema: str) -> None:
        self._tokenizer, self._vocabulary, self._schema = tokenizer, vocabulary, schema

    def __call__(self, made: Sequence[int]) -> NDArray[np.bool_]:
        """Call it once before each token. Returns the tokens that are ruled out."""
        if made:
            self._matcher.consume_token(made[-1])
        else:
            grammar = llguidance.LLMatcher.grammar_from_json_schema(self._schema, _LAYOUT)
            self._matcher: llguidance.LLMatcher = llguidance.LLMatcher(self._tokenizer, grammar, log_level=0)
        bias = self._matcher.compute_logit_bias()
        if self._matcher.is_error():
            raise BadInput(f"This model cannot be held to a schema: {self._matcher.get_error()[:300]}")
        return np.asarray(np.frombuffer(bias, np.uint8, self._vocabulary) == 0)
