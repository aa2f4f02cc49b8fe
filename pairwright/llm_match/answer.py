"""A model's answer to one question, as the ledger keeps it."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

Place = tuple[str, list[tuple[str, float]]]
"""A token of a reply, with the likeliest tokens at its place and their log-probabilities."""
TokenChoices = list[Place]

PLACEHOLDER_LOGPROB = -9000
"""Providers write -9999 for a token whose probability they do not give."""

END_OF_THINKING = "</think>"

GAVE_UP = "gave up"
"""The ledger's mark of a temporary failure, at the start of its error. The next run asks again unbidden."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """As the ledger keeps it. Its fields are the ledger's columns, in order."""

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
    def reply(self) -> str:
        return without_thinking(self.text).strip()

    @property
    def thinking(self) -> str:
        """A reasoning model's trace. `text` holds it before the reply, whichever way the server sent it."""
        return self.text.rpartition(END_OF_THINKING)[0].strip().removeprefix("<think>").strip()

    @property
    def gave_up(self) -> bool:
        return (self.error or "").startswith(GAVE_UP)


def question_key(*parts: Any) -> bytes:
    """Part of the ledger's format: any change here makes users buy their answers again."""
    return hashlib.sha256(json.dumps(parts, separators=(",", ":"), sort_keys=True).encode()).digest()[:16]


def without_thinking(text: str) -> str:
    return text.rpartition(END_OF_THINKING)[2]
