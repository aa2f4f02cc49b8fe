"""A dry run: what the missing answers would take. Nothing is sent."""

from collections.abc import Iterable, Sequence

from pairwright.core.usage import Estimate
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.providers.client import LlmClient
from pairwright.llm_match.providers.completion import MISALIGNED
from pairwright.llm_match.providers.tokens import TokenCounter
from pairwright.matchers.prices import TokenCounts
from pairwright.prompts.prompt import Prompt, Question, TextRequest

_ASSUMED_LATENCY = 1.0
_ASSUMED_REASON_TOKENS = 40
_ASSUMED_TOKENS_OF_A_KEY = 10


def missing_calls(asked: Sequence[Question], client: LlmClient, planned: set[bytes]) -> list[Call]:
    """The calls that these questions still need, beyond those `planned`, to which they are added."""
    builder, ledger, calls = client.builder, client.scheduler.ledger, []
    for packed in (True, False) if builder.packs(asked) else (False,):
        questions = {builder.key(each, packed=packed): each for each in asked}
        known = ledger.recall(list(questions))
        wanted = {
            key: each
            for key, each in questions.items()
            if (key not in known or builder.wants_again(key, each, known[key], packed=packed))
            and not (key in planned or ledger.is_pending(key))
        }
        asked = [questions[key] for key, answer in known.items() if answer.error == MISALIGNED]
        for call in builder.calls(wanted, known, packed=packed):
            if builder.too_long(call):
                asked += [questions[key] for key in call.keys]
            else:
                calls.append(call)
                planned.update(call.keys)
    return calls


def _reply_tokens(call: Call, prompt: Prompt, counter: TokenCounter) -> int:
    if isinstance(call.first_question, TextRequest):
        return call.most_output
    word, shape = next(iter(call.answers)), prompt.template_for(call.first_question).json
    if call.packed:
        return counter.text("\n".join(f"{n}. {word}" for n in range(1, len(call.keys) + 1))) + 1
    if not shape:
        return counter.text(word) + 1 + _ASSUMED_REASON_TOKENS * prompt.reason
    has_reason = prompt.reason or shape.has_reason or not shape.properties
    return _ASSUMED_TOKENS_OF_A_KEY * max(len(shape.properties), 1) + _ASSUMED_REASON_TOKENS * has_reason


def estimate(
    chunks: Iterable[Sequence[Question]], client: LlmClient, counter: TokenCounter, unpriced: str | None
) -> Estimate:
    """`unpriced` says why the cost is unknown although the model has a price."""
    builder, settings = client.builder, client.settings.as_billed()
    planned: set[bytes] = set()
    asked = calls = read = written = 0
    for chunk in chunks:
        asked += len(chunk)
        for call in missing_calls(chunk, client, planned):
            calls += 1
            read += counter.chat(call.messages)
            written += _reply_tokens(call, builder.prompt, counter) + settings.thinking
    limits, price = settings.limits, settings.price
    seconds = calls * _ASSUMED_LATENCY / limits.concurrency
    times = {f"concurrency={limits.concurrency} at an assumed second a call": seconds}
    if limits.rpm:
        times[f"rpm={limits.rpm:.0f}"] = 60 * calls / limits.rpm
    if limits.tpm:
        times[f"tpm={limits.tpm:.0f}"] = 60 * (read + written) / limits.tpm
    bound = max(times, key=times.__getitem__)
    timing = "A batch job may take up to 24 hours." if settings.batch else f"Time is bound by {bound}."
    dated = f" The price was last checked on {price.checked}." if price and price.checked else ""
    counts = TokenCounts(input=read, output=written, thinking=settings.thinking)
    return Estimate(
        calls=calls,
        reused=asked - len(planned),
        input_tokens=read,
        output_tokens=written,
        cost=price.cost(counts) if price and not (unpriced and calls) else None,
        currency=settings.currency,
        seconds=None if settings.batch else times[bound],
        basis=f"Tokens are {counter.basis}. {timing}{dated} {unpriced or ''}".strip(),
    )
