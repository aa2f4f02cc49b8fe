"""Buys one call at a time from a provider: admission, the attempts, and the record."""

import asyncio
from dataclasses import dataclass, field, replace

import tenacity

from pairwright.core.errors import InputError
from pairwright.core.runs.event_loop import loop_of, result_of
from pairwright.core.runs.run import Run
from pairwright.core.usage import Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.scheduler import Order, scheduler_of
from pairwright.llm_match.providers.attempts import (
    THINKING_ADVICE,
    AllRefused,
    Attempts,
    CallSettings,
    Channel,
    RowFailed,
    Stopped,
)
from pairwright.llm_match.providers.calls import (
    MOST_BYTES_IN_A_TOKEN,
    Call,
    answers_from,
    billed_counts,
    failed_answers,
)
from pairwright.llm_match.providers.completion import Completion
from pairwright.llm_match.providers.failures import Action, CallFailed
from pairwright.llm_match.providers.provider import Provider
from pairwright.llm_match.providers.requests import RequestBuilder

_GRACE_SECONDS = 10
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.5, min=0.1, max=15)
_LONG_PROMPT_BYTES = 8000


@dataclass(frozen=True, slots=True)
class CallResult:
    bought: dict[bytes, Answer] = field(default_factory=dict)
    taken: tuple[bytes, ...] = ()
    """If any, nothing was sent: these questions are answered, or someone else is buying them."""
    error: str | None = None
    """Why there is no answer this time. A rerun tries again."""
    overhead: Usage = field(default_factory=Usage)
    """Of billed replies that answered no row."""


class LlmClient:
    def __init__(self, run: Run, provider: Provider, terms: CallSettings, builder: RequestBuilder) -> None:
        self._run, self.provider, self._terms, self._builder = run, provider, terms, builder
        self._scheduler = scheduler_of(run)
        self._channel = Channel(
            self._scheduler, provider, terms, builder.probe, self._pause, run.budget is not None
        )
        self.model = f"{provider.model} at {provider.endpoint.identity}"
        self._in_flight: set[asyncio.Task[CallResult]] = set()
        loop = loop_of(run)
        run.resources.on_close(lambda: result_of(loop.submit(self._close())))

    @property
    def has_answered(self) -> bool:
        return self._channel.has_answered

    async def buy(self, call: Call) -> CallResult:
        if self._run.stopped:
            return self._unreached(self._run.stopped)
        price = self._terms.price
        order = Order(
            model=self.model,
            limits=self._terms.limits,
            keys=call.keys,
            replacing=call.replacing,
            packed=call.packed,
            prompt_bytes=call.prompt_bytes,
            most_output=call.most_output + self._terms.thinking,
            worst_case=self._terms.worst_cost(call),
            currency=price.currency if price else None,
            caller=self._run.resources.get("caller", lambda: None),
        )
        admission = await self._scheduler.admit(order)
        if admission.ticket is None:
            return (
                self._unreached(admission.stopped)
                if admission.stopped
                else CallResult(taken=(*admission.taken,))
            )
        task = asyncio.create_task(self._complete(admission.ticket, call))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)  # Once sent it is paid for, so an interruption lets it finish.

    async def _close(self) -> None:
        if self._in_flight:
            await self._scheduler.stop("Interrupted.")
            await asyncio.wait(self._in_flight, timeout=_GRACE_SECONDS)
        for task in self._in_flight:
            task.cancel()
        await self.provider.close()

    def _pause(self, tries: int) -> float:
        state = tenacity.RetryCallState(tenacity.Retrying(), None, (), {})
        state.attempt_number = max(tries, 1)
        return 0 if self._run.stopped else _BACK_OFF(state)

    def _unreached(self, reason: str) -> CallResult:
        self._run.stopped = self._run.stopped or reason
        return CallResult(error=f"not reached: {reason}")

    async def _complete(self, ticket: int, call: Call) -> CallResult:
        attempts = Attempts(self._channel, ticket, call)
        try:
            purchase = await self._record(ticket, call, *await attempts.run())
        except Stopped as stop:
            await self._scheduler.close(ticket, {})
            purchase = self._unreached(str(stop))
        except AllRefused as refused:
            purchase = await self._stop(ticket, refused.failure)
        except RowFailed as failed:
            message = self.provider.endpoint.scrub(str(failed.failure))
            answers = failed_answers(failed.failure, message, len(call.keys), packed=call.packed)
            purchase = CallResult(
                (await self._scheduler.close(ticket, dict(zip(call.keys, answers, strict=True))))[0]
            )
        if self._run.retry_failed or self._run.retry_bare:
            self._builder.asked.update(key for key, answer in purchase.bought.items() if not answer.gave_up)
        return replace(purchase, overhead=attempts.overhead)

    async def _record(self, ticket: int, call: Call, completion: Completion, latency: float) -> CallResult:
        price, worst = self._terms.price, call.worst_case(self._terms.thinking)
        counts = billed_counts(completion, worst)
        answers = answers_from(
            completion, counts, price, len(call.keys), call.answers if call.packed else None
        )
        read = (completion.counts or worst).input
        if _LONG_PROMPT_BYTES < call.prompt_bytes > MOST_BYTES_IN_A_TOKEN * read:
            cut = f"the server read only {read:,} tokens of a {call.prompt_bytes:,}-byte prompt"
            answers = [replace(answer, error=answer.error or cut) for answer in answers]
        recorded = {key: replace(a, latency=latency) for key, a in zip(call.keys, answers, strict=True)}
        if self._starved(completion):
            await self._scheduler.stop_for_outage(THINKING_ADVICE)  # A service may get an easier pair next.
            await self._scheduler.close(ticket, {}, lost=True)
            raise InputError(f"{self.provider.model}: {THINKING_ADVICE}")
        await self._channel.check_bill(call, completion)
        self._channel.has_answered = True
        lost_cost = price.cost(replace(worst, input=counts.input)) if price else None
        bought, stopped = await self._scheduler.close(ticket, recorded, answered=True, lost_cost=lost_cost)
        self._run.stopped = self._run.stopped or stopped
        return CallResult(bought)

    def _starved(self, completion: Completion) -> bool:
        """Whether the first reply spent all its tokens on thinking, as every later one would."""
        visible = completion.text.rpartition("</think>")[2].strip()
        unfinished = not visible or visible.startswith("<think>")
        return (
            not self.has_answered
            and unfinished
            and (completion.thought or completion.finish_reason == "length")
        )

    async def _stop(self, ticket: int, failure: CallFailed) -> CallResult:
        message = self.provider.endpoint.scrub(str(failure))
        if failure.action is Action.RETRY:
            reason = await self._scheduler.stop_for_outage(f"{self.model} gives only empty replies.")
        else:
            advice = f" {THINKING_ADVICE}" if "thinking" in message else ""
            reason = await self._scheduler.stop(f"{self.model} refused: {message}{advice}")
        await self._scheduler.close(ticket, {})
        if failure.action is Action.REJECT and not self.has_answered:
            raise InputError(reason)
        return self._unreached(reason)
