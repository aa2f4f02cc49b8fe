"""A chat completion from any SDK or batch file: checked, and turned into answers and billed tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pairwright.llm_match.answer import END_OF_THINKING, GAVE_UP, Answer, TokenChoices, without_thinking
from pairwright.llm_match.billing.call import worst_with_input
from pairwright.llm_match.failures import Action, CallFailed, is_transient, provider_error
from pairwright.llm_match.reading import split_packed
from pairwright.matchers.prices import Price, TokenCounts
from pairwright.prompts.template import Answers

_TOKENS_KEPT_AT_EACH_END = 6
_AFTER_A_JSON_KEY = re.compile(r'"\s*:\s*"?\Z')
_MOST_TOKENS = 10**9

MISALIGNED = "the packed reply did not line up"
"""The ledger's mark of a pair that must be asked alone."""

MOST_BYTES_IN_A_TOKEN = 12  # On average over a text.


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
    reasoning: str
    """The trace of a server that sends it apart from the reply."""
    tokens: TokenChoices | None
    counts: TokenCounts | None
    """As the server reports them; None if it reports none, or such as cannot be true of any call."""
    written_bytes: int
    """Of the reply and its thinking."""
    thought: bool
    finish_reason: str | None

    @property
    def is_empty(self) -> bool:
        """Empty, and not because of the length limit or the content filter."""
        return not self.text.strip() and self.finish_reason not in ("length", "content_filter")

    @property
    def only_thought(self) -> bool:
        """Whether the reply used all its tokens for thinking."""
        visible = without_thinking(self.text).strip()
        unfinished = not visible or visible.startswith("<think>")
        return unfinished and (self.thought or self.finish_reason == "length")


def read_completion(payload: Any) -> Completion:
    """Gateways answer 200 with HTML, `{}` or an error. None of those is an answer."""
    if not isinstance(payload, dict):
        raise CallFailed(Action.RETRY, "the reply was not a chat completion", maybe_billed=True)
    if isinstance(error := payload.get("error"), dict):
        raise provider_error(None, error.get("code"), str(error.get("message")), {})
    try:
        choice = payload["choices"][0]
        message = choice["message"]
        text = message.get("content") or ""
        counts = _counts(payload.get("usage"))
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        return Completion(
            text=text.encode(errors="replace").decode(),  # A reply cut off may end in half a character.
            reasoning=str(reasoning or "").encode(errors="replace").decode(),
            tokens=_tokens((choice.get("logprobs") or {}).get("content")),
            counts=counts,
            written_bytes=len(f"{text}{reasoning or ''}".encode(errors="replace")),
            thought=bool(reasoning or (counts and counts.thinking) or "<think>" in text),
            finish_reason=choice.get("finish_reason"),
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        raise CallFailed(Action.RETRY, "the reply held no usable choice", maybe_billed=True) from None


def _counts(usage: Any) -> TokenCounts | None:
    def either(compatible: str, native: str) -> Any:
        return usage.get(compatible) or usage.get(native)

    def number(value: Any) -> int:
        if not 0 <= int(value or 0) <= _MOST_TOKENS:
            raise ValueError
        return int(value or 0)

    try:
        read = either("prompt_tokens_details", "input_tokens_details") or {}
        written = either("completion_tokens_details", "output_tokens_details") or {}
        prompt = number(either("prompt_tokens", "input_tokens"))
        output = number(either("completion_tokens", "output_tokens"))
        thinking = number(written.get("reasoning_tokens"))
        # Some servers leave thinking out of the output, and show it only in its own count or in the total.
        output = max(output + thinking * (thinking > output), number(usage.get("total_tokens")) - prompt)
        cached = number(read.get("cached_tokens"))
        stored = number(read.get("cache_creation_input_tokens") or read.get("cache_write_tokens"))
    except (AttributeError, OverflowError, TypeError, ValueError):
        return None
    if not prompt or cached + stored > prompt:
        return None
    return TokenCounts(input=prompt, output=output, cached=cached, cache_written=stored, thinking=thinking)


def _tokens(places: Any) -> TokenChoices | None:
    """Keeps the choices where an answer may stand: at each end of the reply, and after a key of JSON.

    The stretches between those are kept as text alone. Thinking is left out.
    """
    if not places:
        return None
    texts = [place["token"] for place in places]
    ends = [at for at, text in enumerate(texts) if END_OF_THINKING in text]
    start = ends[-1] if ends else 0
    kept: TokenChoices = []
    for at in range(start, len(places)):
        before = "".join(texts[max(at - _TOKENS_KEPT_AT_EACH_END, 0) : at])
        at_an_end = min(at - start - bool(ends), len(places) - 1 - at) < _TOKENS_KEPT_AT_EACH_END
        if at_an_end or ":" in texts[at] or _AFTER_A_JSON_KEY.search(before):
            choices = places[at].get("top_logprobs") or [places[at]]
            kept.append((texts[at], [(top["token"], float(top["logprob"])) for top in choices]))
        elif kept[-1][1]:
            kept.append((texts[at], []))
        else:
            kept[-1] = (kept[-1][0] + texts[at], [])
    return kept


def billed_counts(completion: Completion, worst: TokenCounts) -> TokenCounts:
    """The server's counts where they can be true, and otherwise the most that it can have used."""
    counts, written = completion.counts, completion.written_bytes
    most_output = max(worst.output, written)
    if counts is None:
        return replace(worst, output=most_output)
    if counts.input * MOST_BYTES_IN_A_TOKEN < worst.input:
        counts = worst_with_input(counts, worst.input)
    if counts.output * MOST_BYTES_IN_A_TOKEN < max(written, 1):
        counts = replace(counts, output=most_output)
    return counts


def overrun(completion: Completion, worst: TokenCounts, price: Price) -> str | None:
    """Why no budget can be kept with this server, if the call plainly used more than was allowed."""
    counts = completion.counts
    if counts and price.cost(counts) > price.cost(worst):
        used = f"{counts.input:,} tokens in and {counts.output:,} out"
        fault = f"A call was billed for more than it could have used ({used})"
    elif completion.written_bytes > MOST_BYTES_IN_A_TOKEN * max(worst.output, counts.output if counts else 0):
        fault = (
            f"The server sent {completion.written_bytes:,} bytes where {worst.output:,} tokens were allowed"
        )
    else:
        return None
    return f"{fault}, so the budget cannot be guaranteed."


def answers_from(
    completion: Completion, counts: TokenCounts, price: Price | None, size: int, packed: Answers | None
) -> list[Answer]:
    """One answer for each of the call's `size` questions. They share its cost equally."""
    share = Answer(
        input_tokens=counts.input / size,
        output_tokens=counts.output / size,
        cost=price.cost(counts) / size if price else None,
        currency=price.currency if price else None,
    )
    if packed:
        texts = split_packed(completion.text, size, packed)
        if not texts:
            return [replace(share, error=MISALIGNED)] * size
        return [replace(share, text=text) for text in texts]
    if completion.finish_reason == "content_filter":
        return [replace(share, error="the provider's content filter stopped the reply")]
    trace = f"<think>{completion.reasoning}{END_OF_THINKING}" if completion.reasoning else ""
    return [replace(share, text=trace + completion.text, tokens=completion.tokens)]


def failed_answers(failure: CallFailed, keys: Sequence[bytes], *, packed: bool) -> dict[bytes, Answer]:
    """One bad row fails a whole pack, so a failed pack is asked again pair by pair."""
    # An empty reply is paid for, so a rerun does not ask again.
    temporary = is_transient(failure) and not failure.is_empty_reply
    error = f"{GAVE_UP} after several attempts: {failure}" if temporary else str(failure)
    return dict.fromkeys(keys, Answer(error=MISALIGNED if packed else error))
