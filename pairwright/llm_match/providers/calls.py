"""From a call's completion or failure to its answers and its billed tokens."""

from collections.abc import Sequence
from dataclasses import replace

from pairwright.llm_match.answer import GAVE_UP, Answer
from pairwright.llm_match.billing.call import worst_with_input
from pairwright.llm_match.failures import CallFailed, is_transient
from pairwright.llm_match.providers.completion import Completion
from pairwright.llm_match.replies import split_packed
from pairwright.matchers.prices import Price, TokenCounts
from pairwright.prompts.template import Answers

MISALIGNED = "the packed reply did not line up"

MOST_BYTES_IN_A_TOKEN = 12  # On average over a text.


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
    return [replace(share, text=completion.text, tokens=completion.tokens)]


def failed_answers(failure: CallFailed, keys: Sequence[bytes], *, packed: bool) -> dict[bytes, Answer]:
    """One bad row fails a whole pack, so a failed pack is asked again pair by pair."""
    # An empty reply is paid for, so a rerun does not ask again.
    temporary = is_transient(failure) and not failure.is_empty_reply
    error = f"{GAVE_UP} after several attempts: {failure}" if temporary else str(failure)
    return dict.fromkeys(keys, Answer(error=MISALIGNED if packed else error))
