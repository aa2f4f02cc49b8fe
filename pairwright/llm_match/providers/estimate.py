"""A dry run: what the missing answers would take. Nothing is sent."""

from collections.abc import Iterable

from pairwright.core.pair import Pair
from pairwright.core.usage import Estimate
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.providers.client import LlmClient
from pairwright.llm_match.providers.completion import MISALIGNED
from pairwright.llm_match.providers.tokens import TokenCounter
from pairwright.matchers.prices import TokenCounts

_ASSUMED_LATENCY = 1.0
_ASSUMED_REASON_TOKENS = 40


def missing_calls(pairs: Iterable[Pair], client: LlmClient, planned: set[bytes]) -> list[Call]:
    """The calls that these pairs still need, beyond those `planned`, to which they are added."""
    builder, ledger, calls = client.builder, client.scheduler.ledger, []
    for packed in (True, False) if builder.pack > 1 else (False,):
        questions = {builder.key(pair, packed=packed): pair for pair in pairs}
        known = ledger.recall(list(questions))
        wanted = {
            key: pair
            for key, pair in questions.items()
            if (key not in known or builder.wants_again(key, pair, known[key], packed=packed))
            and not (key in planned or ledger.is_pending(key))
        }
        pairs = [questions[key] for key, answer in known.items() if answer.error == MISALIGNED]
        for call in builder.calls(wanted, known, packed=packed):
            if builder.too_long(call):
                pairs += [questions[key] for key in call.keys]
            else:
                calls.append(call)
                planned.update(call.keys)
    return calls


def estimate(chunks: Iterable[list[Pair]], client: LlmClient, counter: TokenCounter) -> Estimate:
    builder, settings = client.builder, client.settings.as_billed()
    extra_output = settings.thinking + _ASSUMED_REASON_TOKENS * builder.prompt.reason
    planned: set[bytes] = set()
    asked = calls = read = written = 0
    for chunk in chunks:
        asked += len(chunk)
        for call in missing_calls(chunk, client, planned):
            word = next(iter(call.answers))
            reply = "\n".join(f"{n}. {word}" for n in range(1, len(call.keys) + 1)) if call.packed else word
            calls += 1
            read += counter.chat(call.messages)
            written += counter.text(reply) + 1 + extra_output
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
        cost=price.cost(counts) if price else None,
        currency=settings.currency,
        seconds=None if settings.batch else times[bound],
        basis=f"Tokens are {counter.basis}. {timing}{dated}",
    )
