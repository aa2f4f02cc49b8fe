"""The attempts at one call, until it is answered or it is clear whose fault the failure is.

No status or wording tells one row's failure from every row's. So a failing call watches the calls sent after
it, or sends a probe if there are none. It fails alone if those are answered and it goes on failing.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from pairwright.core.usage import Usage
from pairwright.llm_match.billing.prices import Price
from pairwright.llm_match.billing.rate_limiter import Limits
from pairwright.llm_match.billing.scheduler import RequestScheduler, Setback
from pairwright.llm_match.providers.calls import Call, billed_counts, overrun
from pairwright.llm_match.providers.completion import Completion
from pairwright.llm_match.providers.failures import EMPTY_REPLY, Action, CallFailed
from pairwright.llm_match.providers.provider import Parameters, Provider

_TRIES_IN_A_ROUND = 4
_TRIES_FOR_EMPTY_REPLIES = 3
_REFUSED_PROBES = 3
_BRIEF_THROTTLING_SECONDS = 5
THINKING_ADVICE = (
    "The model thinks before it answers, and that could not be turned off. Choose another model, or "
    "allow for it with thinking=TOKENS."
)


@dataclass(frozen=True)
class CallSettings:
    price: Price | None
    limits: Limits
    timeout: float
    thinking: int

    def worst_cost(self, call: Call) -> float:
        return self.price.cost(call.worst_case(self.thinking)) if self.price else 0.0


class Stopped(Exception):
    """The run has stopped."""


class RowFailed(Exception):
    def __init__(self, failure: CallFailed) -> None:
        self.failure = failure


class AllRefused(RowFailed):
    """The probe was refused too."""


@dataclass
class Channel:
    """What all calls of one matcher share."""

    scheduler: RequestScheduler
    provider: Provider
    terms: CallSettings
    probe_for: Callable[[Call], Call]
    back_off: Callable[[int], float]
    budgeted: bool
    has_answered: bool = False
    refused_probes: int = 0

    async def check_bill(self, call: Call, completion: Completion) -> None:
        price, worst = self.terms.price, call.worst_case(self.terms.thinking)
        if self.budgeted and price and (fault := overrun(completion, worst, price)):
            await self.scheduler.stop(THINKING_ADVICE if completion.thought else fault)


class Attempts:
    def __init__(self, channel: Channel, ticket: int, call: Call) -> None:
        self._channel, self._ticket, self._call = channel, ticket, call
        self._scheduler, self._provider, self._terms = channel.scheduler, channel.provider, channel.terms
        self.overhead = Usage()
        """Of probes and empty replies."""
        self._cleared = True
        self._overdue = False
        self._rounds_alone = 0

    async def run(self) -> tuple[Completion, float]:
        """The reply, and its latency."""
        tries, started, kinds = 0, time.monotonic(), set()
        while True:
            try:
                return await self._send(self._call, self._provider.parameters)
            except CallFailed as error:
                failure = error
            if failure.action is Action.FAIL_ROW:
                raise RowFailed(failure)
            tries += 1
            if not self._rounds_alone:
                kinds.add(failure.kind)
            seconds, throttled = time.monotonic() - started, failure.action is Action.SLOW_DOWN
            slow = tries > 1 and seconds > self._terms.limits.patience / 2
            most = _TRIES_FOR_EMPTY_REPLIES if str(failure) == EMPTY_REPLY else _TRIES_IN_A_ROUND
            # A new kind of failure may be everyone's, and so may throttling: both need a second look.
            needed = 2 if throttled or failure.kind not in kinds else 1
            known = self._call.failed_before and not (failure.refused or failure.unreachable)
            if known or self._rounds_alone >= needed:
                if tries >= most or slow:
                    raise RowFailed(failure)
            elif (tries >= most or slow or failure.refused or self._overdue) and await self._others_fare_well(
                may_probe=not throttled or slow or self._overdue or seconds > _BRIEF_THROTTLING_SECONDS
            ):
                self._rounds_alone += not (
                    throttled and await self._scheduler.is_rationed(self._ticket, time.monotonic() - started)
                )
                tries, started = 0, time.monotonic()
            await asyncio.sleep(self._channel.back_off(tries))

    async def _others_fare_well(self, *, may_probe: bool) -> bool:
        if (answered := await self._scheduler.watch_others(self._ticket, may_probe=may_probe)) is not None:
            return answered
        probe = self._channel.probe_for(self._call)
        try:
            await self._probe(probe, self._provider.parameters)
            answered = True
        except CallFailed as failure:
            await self._heed(probe, failure)
            answered = False
        await self._scheduler.end_probe(self._ticket)
        return answered

    async def _probe(self, probe: Call, parameters: Parameters, *, adopt: bool = True) -> None:
        completion, _ = await self._send(probe, parameters, adopt=adopt)
        await self._charge(probe, completion, answered=adopt)

    async def _heed(self, probe: Call, failure: CallFailed) -> None:
        """Stop if a failed probe shows that going on is useless."""
        message, patience = self._provider.endpoint.scrub(str(failure)), self._terms.limits.patience
        if (failure.retry_after or 0) > patience:
            reason = f"The provider asks to wait {failure.retry_after:.0f} seconds: {message}"
            raise Stopped(await self._scheduler.stop_for_outage(reason))
        if failure.refused or failure.action is Action.FAIL_ROW or str(failure) == EMPTY_REPLY:
            self._channel.refused_probes += 1
            may_pass = failure.is_bad_request or str(failure) == EMPTY_REPLY
            if may_pass and self._channel.refused_probes < _REFUSED_PROBES:
                return
            if not await self._guess(probe, failure):
                raise AllRefused(failure)
            return
        if self._overdue:
            reason = f"No answer for {patience:g} seconds. The last error: {message}"
            raise Stopped(await self._scheduler.stop_for_outage(reason))

    async def _guess(self, probe: Call, failure: CallFailed) -> bool:
        """Whether a probe is answered without some parameters that have never worked."""
        for guess in self._provider.guesses(probe, failure):
            try:
                await self._probe(probe, guess, adopt=False)
            except CallFailed:
                continue
            try:  # The refusals may have ended by themselves.
                await self._probe(self._channel.probe_for(self._call), self._provider.parameters)
            except CallFailed as again:
                if again.kind == failure.kind:
                    self._provider.adopt(probe, guess)
            self._channel.refused_probes = 0
            return True
        return False

    async def _send(
        self, call: Call, parameters: Parameters, *, adopt: bool = True
    ) -> tuple[Completion, float]:
        """One attempt, repeated at once without any parameter that a refusal names."""
        if not self._cleared and (
            why := await self._scheduler.clear_to_send(self._ticket, self._terms.worst_cost(call))
        ):
            raise Stopped(why)
        self._cleared = False
        while True:
            started = time.monotonic()
            try:
                completion = await self._request(call, parameters)
            except CallFailed as failure:
                if (adapted := self._provider.adapted(call, parameters, failure)) is None:
                    await self._set_back(failure)
                    raise
                parameters = adapted
                continue
            if adopt:
                self._provider.adopt(call, parameters)
            if completion.is_empty and not completion.thought:
                await self._charge(call, completion, answered=False)
                await self._set_back(empty := CallFailed(Action.RETRY, EMPTY_REPLY, code=EMPTY_REPLY))
                raise empty
            self._channel.refused_probes = 0
            return completion, time.monotonic() - started

    async def _request(self, call: Call, parameters: Parameters) -> Completion:
        """The SDKs' own time-outs restart with every byte, so a trickling reply needs this one."""
        try:
            async with asyncio.timeout(self._terms.timeout):
                return await self._provider.send(self._provider.body(call, parameters))
        except TimeoutError:
            late = f"no reply within timeout={self._terms.timeout:g} seconds"
            raise CallFailed(Action.RETRY, late, maybe_billed=True) from None

    async def _set_back(self, failure: CallFailed) -> None:
        too_long = (failure.retry_after or 0) > self._terms.limits.patience
        setback = Setback(
            message=self._provider.endpoint.scrub(str(failure)),
            throttled=failure.action is Action.SLOW_DOWN,
            retry_after=None if too_long else failure.retry_after,
            maybe_billed=failure.maybe_billed,
            unreachable=failure.unreachable,
            suspect=bool(self._rounds_alone) or self._call.failed_before,
        )
        self._overdue = await self._scheduler.set_back(self._ticket, setback) or too_long

    async def _charge(self, call: Call, completion: Completion, *, answered: bool) -> None:
        counts, price = billed_counts(completion, call.worst_case(self._terms.thinking)), self._terms.price
        cost = price.cost(counts) if price else None
        self.overhead += Usage(
            calls=1,
            input_tokens=counts.input,
            output_tokens=counts.output,
            cost=cost,
            spent=cost,
            currency=price.currency if price else None,
        )
        await self._channel.check_bill(call, completion)
        await self._scheduler.charge(self._ticket, cost or 0.0, answered=answered)
        self._channel.has_answered |= answered
