"""One request: its worst case before it is sent, and the answers that its completion comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pairwright.llm_match.answer import Answer
from pairwright.llm_match.completion import Completion, TokenCounts
from pairwright.llm_match.prices import Price
from pairwright.llm_match.replies import split_packed
from pairwright.prompts.prompt import Messages
from pairwright.prompts.template import Answers

MISALIGNED = "the packed reply did not line up"

_TOKENS_AROUND_A_MESSAGE = 8
_TOKENS_AROUND_A_CHAT = 40  # Room for a system prompt that the server adds.


@dataclass(frozen=True, slots=True)
class Call:
    keys: Sequence[bytes]
    messages: Messages
    answers: Answers
    most_output: int
    packed: bool

    @property
    def prompt_bytes(self) -> int:
        return sum(len(message["content"].encode()) for message in self.messages)

    def worst_case(self, thinking: int) -> TokenCounts:
        """No tokenizer makes more tokens of a text than it has bytes."""
        framing = _TOKENS_AROUND_A_CHAT + _TOKENS_AROUND_A_MESSAGE * len(self.messages)
        return TokenCounts(
            input=self.prompt_bytes + framing, output=self.most_output + thinking, thinking=thinking
        )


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
        return (
            [replace(share, text=text) for text in texts]
            if texts
            else [replace(share, error=MISALIGNED)] * size
        )
    if completion.finish_reason == "content_filter":
        return [replace(share, error="the provider's content filter stopped the reply")]
    return [replace(share, text=completion.text, tokens=completion.tokens)]


def refusal(message: str, size: int, *, packed: bool) -> list[Answer]:
    """One bad row spoils a pack, so a refused pack is asked again pair by pair."""
    return [Answer(error=MISALIGNED if packed else message)] * size
