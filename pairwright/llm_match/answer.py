"""A model's answer about one pair, as the ledger keeps it. Its fields are the ledger's columns, in order."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

TokenChoices = list[tuple[str, list[tuple[str, float]]]]
"""Tokens of a reply, each with the likeliest tokens at its place and their log-probabilities."""

PLACEHOLDER_LOGPROB = -9000
"""Providers write -9999 for a token whose probability they do not give."""

GAVE_UP = "gave up"
"""Starts the error of a temporary failure. The next run asks again without being told to."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    text: str = ""
    tokens: TokenChoices | None = None
    error: str | None = None
    """Why there is no text."""
    input_tokens: float = 0
    output_tokens: float = 0
    cost: float | None = 0.0
    currency: str | None = None
    seconds: float = 0.0
    """Its share of the wall time of the run that bought it."""
    latency: float | None = None

    @property
    def has_logprobs(self) -> bool:
        """A list of nothing but 0 and placeholders only repeats the reply."""
        return any(
            PLACEHOLDER_LOGPROB < logprob < 0 for _, choices in self.tokens or () for _, logprob in choices
        )

    @property
    def gave_up(self) -> bool:
        return (self.error or "").startswith(GAVE_UP)


def question_key(*parts: Any) -> bytes:
    """Part of the ledger's format: any change here makes users buy their answers again."""
    return hashlib.sha256(json.dumps(parts, separators=(",", ":"), sort_keys=True).encode()).digest()[:16]
