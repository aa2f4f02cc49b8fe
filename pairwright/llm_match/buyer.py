"""Buys one call at a time from a provider: admission, a total deadline, retries, and the record."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from typing import Any

import tenacity

from pairwright.core.errors import InputError
from pairwright.core.run import Run
from pairwright.llm_match.account import Order, Setback, account_of
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.calls import Call, answers_from, refusal
from pairwright.llm_match.completion import Completion, TokenCounts
from pairwright.llm_match.failures import Action, CallFailed, is_transient
from pairwright.llm_match.pacing import Limits
from pairwright.llm_match.prices import Price
from pairwright.llm_match.provider import Provider

_ATTEMPTS = 8
_GRACE_SECONDS = 10
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.5, min=0.1, max=15)
_BYTES_PER_TOKEN_WHEN_CUT = 12
_LONG_PROMPT_BYTES = 8000
THINKING_ADVICE = (
    "The model thinks before it answers, and that could not be turned off. Choose another model, or "
    "allow for it with thinking=TOKENS."
)


@dataclass(frozen=True)
class Terms:
    price: Price | None
    limits: Limits
    timeout: float
    thinking: int


@dataclass(frozen=True, slots=True)
class Purchase:
    bought: dict[bytes, Answer] = field(default_factory=dict)
    taken: tuple[bytes, ...] = ()
    """If any, nothing was sent: these questions are answered, or someone else is buying them."""
    error: str | None = None
    """Why there is no answer this time. A rerun tries again."""


class _Stopped(Exception):
    pass


class Buyer:
    def __init__(self, run: Run, provider: Provider, terms: Terms) -> None:
        self._run, self._provider, self._terms = run, provider, terms
        self._account = account_of(run)
        self._model = f"{provider.model} at {provider.endpoint.identity}"
        self._in_flight: set[asyncio.Task[Purchase]] = set()
        self._has_answered = False
        run._on_exit(lambda: run._submit(self._close()).result())

    async def buy(self, call: Call) -> Purchase:
        if self._run.stopped:
            return self._unreached(self._run.stopped)
        price = self._terms.price
        order = Order(
            model=self._model,
            limits=self._terms.limits,
            keys=call.keys,
            prompt_bytes=call.prompt_bytes,
            most_output=call.most_output + self._terms.thinking,
            worst_case=price.cost(call.worst_case(self._terms.thinking)) if price else 0.0,
            currency=price.currency if price else None,
            caller=self._run._caller,
        )
        admission = await self._account.admit(order)
        if admission.ticket is None:
            return (
                self._unreached(admission.stopped)
                if admission.stopped
                else Purchase(taken=(*admission.taken,))
            )
        task = asyncio.create_task(self._complete(admission.ticket, call))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)  # Once sent it is paid for, so an interruption lets it finish.

    async def _close(self) -> None:
        if self._in_flight:
            await self._account.stop("Interrupted.")
            await asyncio.wait(self._in_flight, timeout=_GRACE_SECONDS)
        for task in self._in_flight:
            task.cancel()
        await self._provider.close()

    def _unreached(self, reason: str) -> Purchase:
        self._run.stopped = self._run.stopped or reason
        return Purchase(error=f"not reached: {reason}")

    async def _complete(self, ticket: int, call: Call) -> Purchase:
        try:
            completion, latency = await self._send_with_retries(ticket, call)
        except _Stopped as stop:
            await self._account.close(ticket, {})
            return self._unreached(str(stop))
        except CallFailed as failure:
            return await self._give_up(ticket, call, failure)
        price, worst = self._terms.price, call.worst_case(self._terms.thinking)
        counts = completion.counts or worst
        answers = answers_from(
            completion, counts, price, len(call.keys), call.answers if call.packed else None
        )
        if _LONG_PROMPT_BYTES < call.prompt_bytes > _BYTES_PER_TOKEN_WHEN_CUT * counts.input:
            cut = f"the server read only {counts.input:,} tokens of a {call.prompt_bytes:,}-byte prompt"
            answers = [replace(answer, error=answer.error or cut) for answer in answers]
        recorded = {key: replace(a, latency=latency) for key, a in zip(call.keys, answers, strict=True)}
        starved = self._starved(completion)
        if starved or (self._run.budget is not None and price and price.cost(counts) > price.cost(worst)):
            await self._account.stop(self._overrun(completion, counts))
        if starved:
            await self._account.close(ticket, {}, lost=True)
            raise InputError(f"{self._provider.model}: {THINKING_ADVICE}")
        self._has_answered = True
        lost_cost = price.cost(replace(worst, input=counts.input)) if price else None
        bought, stopped = await self._account.close(ticket, recorded, lost_cost=lost_cost)
        self._run.stopped = self._run.stopped or stopped
        return Purchase(bought)

    def _starved(self, completion: Completion) -> bool:
        """Whether the first reply spent all its tokens on thinking, as every later one would."""
        visible = completion.text.rpartition("</think>")[2].strip()
        unfinished = not visible or visible.startswith("<think>")
        return (
            not self._has_answered
            and unfinished
            and (completion.thought or completion.finish_reason == "length")
        )

    def _overrun(self, completion: Completion, counts: TokenCounts) -> str:
        if completion.thought:
            return THINKING_ADVICE
        return (
            f"A call was billed for more than it could have used ({counts.input:,} tokens in and "
            f"{counts.output:,} out), so the budget cannot be guaranteed."
        )

    async def _give_up(self, ticket: int, call: Call, failure: CallFailed) -> Purchase:
        message = self._provider.endpoint.scrub(str(failure))
        if failure.action is Action.FAIL_ROW:
            refused = refusal(message, len(call.keys), packed=call.packed)
            return Purchase(
                (await self._account.close(ticket, dict(zip(call.keys, refused, strict=True))))[0]
            )
        if failure.action is Action.RETRY:
            await self._account.close(ticket, {})
            return Purchase(error=f"gave up after {_ATTEMPTS} attempts: {message}")
        reason = f"{self._model} refused: {message}"
        if "thinking" in message:
            reason += f" {THINKING_ADVICE}"
        reason = await self._account.stop(reason)
        await self._account.close(ticket, {})
        if failure.action is Action.REJECT and not self._has_answered:
            raise InputError(reason)
        return self._unreached(reason)

    async def _send_with_retries(self, ticket: int, call: Call) -> tuple[Completion, float]:
        row_failures = 0
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(is_transient),
            stop=lambda _: row_failures >= _ATTEMPTS,
            wait=lambda state: 0 if self._run.stopped else _BACK_OFF(state),
            reraise=True,
        )
        async for attempt in retrying:
            with attempt:
                if attempt.retry_state.attempt_number > 1 and (
                    why := await self._account.clear_to_send(ticket)
                ):
                    raise _Stopped(why)
                try:
                    return await self._send(call)
                except CallFailed as failure:
                    if is_transient(failure):
                        others_succeed = await self._account.set_back(ticket, self._setback(failure))
                        row_failures += others_succeed and failure.action is Action.RETRY
                    raise
        raise AssertionError("tenacity returns or raises")

    def _setback(self, failure: CallFailed) -> Setback:
        message, throttled = self._provider.endpoint.scrub(str(failure)), failure.action is Action.SLOW_DOWN
        return Setback(message, throttled, failure.retry_after, failure.maybe_billed, failure.unreachable)

    async def _send(self, call: Call) -> tuple[Completion, float]:
        """The SDKs' own time-outs restart with every byte, so a trickling reply needs this one."""
        while True:
            body: dict[str, Any] = self._provider.body(
                call.messages, call.most_output, with_logprobs=not call.packed
            )
            started = time.monotonic()
            try:
                async with asyncio.timeout(self._terms.timeout):
                    return await self._provider.send(body), time.monotonic() - started
            except TimeoutError:
                late = f"no reply within timeout={self._terms.timeout:g} seconds"
                raise CallFailed(Action.RETRY, late, maybe_billed=True) from None
            except CallFailed as failure:
                if failure.action is not Action.REJECT or not self._provider.adapt(body, failure):
                    raise
