"""A chat completion, checked and reduced to what matters, whichever SDK or batch file it came from."""

from dataclasses import dataclass
from typing import Any

from pairwright.llm_match.answer import TokenChoices
from pairwright.llm_match.failures import Action, CallFailed, provider_error
from pairwright.matchers.prices import TokenCounts

_TOKENS_KEPT_AT_EACH_END = 6
_MOST_TOKENS = 10**9


@dataclass(frozen=True, slots=True, kw_only=True)
class Completion:
    text: str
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
        visible = self.text.rpartition("</think>")[2].strip()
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
    """The answer word stands at the start of a reply or at its end, so the middle is not kept."""
    if not places:
        return None
    if len(places) > 2 * _TOKENS_KEPT_AT_EACH_END:
        places = places[:_TOKENS_KEPT_AT_EACH_END] + places[-_TOKENS_KEPT_AT_EACH_END:]
    return [
        (
            place["token"],
            [(top["token"], float(top["logprob"])) for top in place.get("top_logprobs") or [place]],
        )
        for place in places
    ]
