"""Counting a prompt's tokens, for estimates and to notice a cut prompt.

Only a tokenizer that the user names is ever loaded.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from pairwright.core.installation import require
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.providers.completion import MOST_BYTES_IN_A_TOKEN
from pairwright.prompts.prompt import Messages

_CHINESE = "\u4e00-\u9fff"
# The tokens that Qwen's vocabulary makes of each kind of piece, on average.
_TOKENS_OF_PIECES = (
    (re.compile(r"[A-Z]{2,3}(?![a-z])|[A-Za-z][a-z]{0,8}"), 1.0),
    (re.compile(r"[0-9]| (?=[0-9])|\n+"), 1.0),
    (re.compile(r"[!-/:-@\[-`{-~]{1,3}"), 0.9),
    (re.compile(f"[{_CHINESE}]"), 0.61),
    (re.compile("[\u0080-\u07ff]"), 0.45),
    (re.compile(f"[^\0-\u07ff{_CHINESE}]"), 0.9),
)
_TOKENS_AROUND_A_MESSAGE = 5
_TOKENS_BEFORE_THE_REPLY = 3
_UNIT = re.compile(f"[{_CHINESE}]{{1,3}}|[0-9]{{1,3}}|[^\\s0-9{_CHINESE}]+")
_FEWEST_TOKENS_IN_A_UNIT = 0.8

RAISE_THE_CONTEXT = "Raise its context (in Ollama, OLLAMA_CONTEXT_LENGTH or num_ctx), and add --retry-failed"
_SMALLEST_CONTEXT = 2048
_LONG_PROMPT_BYTES = 8000
# Ollama reports its context, or half of it, within a few tokens.
_COUNTS_AT_A_CONTEXT = {2**power + step for power in range(10, 21) for step in range(-1, 4)}


@dataclass(frozen=True)
class TokenCounter:
    basis: str
    """How it counts, as the end of the sentence "Tokens are …"."""
    text: Callable[[str], int]
    chat: Callable[[Messages], int]

    @classmethod
    def of_texts(cls, basis: str, text: Callable[[str], int]) -> Self:
        """With the tokens that Qwen's chat format adds."""

        def chat(messages: Messages) -> int:
            turns = sum(text(message["content"]) + _TOKENS_AROUND_A_MESSAGE for message in messages)
            return turns + _TOKENS_BEFORE_THE_REPLY

        return cls(basis, text, chat)


def _estimate_text(text: str) -> int:
    return math.ceil(sum(len(piece.findall(text)) * tokens for piece, tokens in _TOKENS_OF_PIECES))


ESTIMATE = TokenCounter.of_texts("estimated from words and characters", _estimate_text)


def _fewest_tokens(text: str) -> int:
    """Fewer than any chat model makes of this text: a token seldom spans a space, or over three digits."""
    return int(len(_UNIT.findall(text)) * _FEWEST_TOKENS_IN_A_UNIT)


def counter_for(tokenizer: str | None) -> TokenCounter:
    if not tokenizer:
        return ESTIMATE
    require("tokenizer=", "transformers", otherwise="Without that option, tokens are estimated.")
    from pairwright.llm_match.local.chat_format import ChatFormat

    chat = ChatFormat(tokenizer)
    return TokenCounter(
        f"counted with the tokenizer of {tokenizer}",
        lambda text: len(chat.plain_ids(text)),
        lambda messages: len(chat.ids(messages)),
    )


@dataclass
class CutDetector:
    """Notices that a server read only a part of a prompt. Ollama cuts one to its context, and answers."""

    most_read: int = 0
    """The longest prompt that the server has read in this run. Its context is no smaller."""

    def error_for(self, call: Call, read: int) -> str | None:
        """`read` is the server's count of the prompt's tokens."""
        self.most_read = max(self.most_read, read)
        if call.prompt_bytes <= _SMALLEST_CONTEXT:
            return None
        expected = ESTIMATE.chat(call.messages)
        if expected <= _SMALLEST_CONTEXT and call.prompt_bytes <= _LONG_PROMPT_BYTES:
            return None
        fewest = sum(_fewest_tokens(message["content"]) for message in call.messages)
        too_few = read < max(fewest, call.prompt_bytes / MOST_BYTES_IN_A_TOKEN)
        # A count at a usual context may be chance, unless it is far too low or no count was higher.
        at_the_context = read in _COUNTS_AT_A_CONTEXT and (
            expected > 1.5 * read or expected > read >= self.most_read
        )
        if not (too_few or at_the_context):
            return None
        return f"the server read only {read:,} tokens of a prompt of about {expected:,}. {RAISE_THE_CONTEXT}"
