"""One request to a provider, the most that it can cost, and the budget that must cover that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.rate_limiter import Limits
from pairwright.matchers.prices import Price, TokenCounts
from pairwright.prompts.prompt import Messages, Question
from pairwright.prompts.template import Answers

_TOKENS_AROUND_A_MESSAGE = 8
_TOKENS_AROUND_A_CHAT = 40  # Room for a system prompt that the server adds.
_SHORTEST_CACHED_PROMPT = 1024


@dataclass(frozen=True, slots=True)
class Call:
    keys: Sequence[bytes]
    messages: Messages
    answers: Answers
    """Empty where it asks for text."""
    most_output: int
    packed: bool
    replacing: Mapping[bytes, Answer]
    """The stored answers that this call asks for again."""
    first_question: Question

    @property
    def asks_for_one_verdict(self) -> bool:
        return bool(self.answers) and not self.packed

    @property
    def failed_before(self) -> bool:
        return any(answer.gave_up for answer in self.replacing.values())

    @property
    def prompt_bytes(self) -> int:
        return sum(len(message["content"].encode()) for message in self.messages)

    def worst_case(self, thinking: int) -> TokenCounts:
        """No tokenizer makes more tokens of a text than it has bytes."""
        framing = _TOKENS_AROUND_A_CHAT + _TOKENS_AROUND_A_MESSAGE * len(self.messages)
        output = TokenCounts(input=0, output=self.most_output + thinking, thinking=thinking)
        return worst_with_input(output, self.prompt_bytes + framing)


def worst_with_input(counts: TokenCounts, tokens: int) -> TokenCounts:
    """`counts` with this much input, at its dearest: a provider may write a long prompt to its cache."""
    return replace(
        counts, input=tokens, cached=0, cache_written=tokens if tokens >= _SHORTEST_CACHED_PROMPT else 0
    )


@dataclass(frozen=True)
class CallSettings:
    price: Price | None
    limits: Limits
    timeout: float
    thinking: int
    batch: bool

    def as_billed(self) -> "CallSettings":
        """With the batch price, if calls go into batch jobs."""
        return replace(self, price=self.price.for_batch()) if self.price and self.batch else self

    @property
    def currency(self) -> str | None:
        return self.price.currency if self.price else None

    def worst_cost(self, call: Call) -> float:
        return self.price.cost(call.worst_case(self.thinking)) if self.price else 0.0


@dataclass
class Budget:
    """Spent plus reserved never exceeds the limit, so neither can the bill."""

    limit: float | None
    spent: float = 0.0
    """Includes calls that were lost on the way, and so may have been billed."""
    reserved: float = 0.0
    reservations: int = 0

    @property
    def left(self) -> float:
        return float("inf") if self.limit is None else self.limit - self.spent - self.reserved

    def reserve(self, worst_case: float) -> bool:
        if worst_case > self.left:
            return False
        self.reserved += worst_case
        self.reservations += 1
        return True

    def settle(self, worst_case: float, cost: float) -> None:
        self.reservations -= 1
        self.reserved = self.reserved - worst_case if self.reservations else 0.0
        self.spent += cost
