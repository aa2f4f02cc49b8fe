"""Retries one call until it is answered, or it is clear whether the row or the provider is failing.

An error's status and text do not show which. So a failing call waits for the calls sent after it, or sends a
probe (a harmless pair) if there are none. Its row fails if those are answered while it goes on failing.
"""

import asyncio
import random
import time
from dataclasses import dataclass
from typing import NoReturn

from pairwright.core.errors import InputError
from pairwright.core.run import Run, StopReason
from pairwright.core.usage import Usage
from pairwright.llm_match.billing.call import Call, CallSettings
from pairwright.llm_match.billing.scheduler import RequestScheduler, RunStopped
from pairwright.llm_match.failures import Action, CallFailed, empty_reply
from pairwright.llm_match.matcher import usage_of
from pairwright.llm_match.providers.completion import Completion, answers_from, billed_counts, overrun
from pairwright.llm_match.providers.provider import Parameters, Provider
from pairwright.llm_match.providers.requests import RequestBuilder

_TRIES_IN_A_ROUND = 4
_TRIES_FOR_EMPTY_REPLIES = 3
_REFUSED_PROBES = 3
_BRIEF_THROTTLING_SECONDS = 5
THINKING_ADVICE = (
    "The model thinks before it answers, and that could not be turned off. Choose another model, or "
    "allow for it with thinking=TOKENS."
)


def _back_off(tries: int) -> float:
    return random.uniform(0.1, min(0.25 * 2 ** min(max(tries, 1), 6), 15))


@dataclass
class ClientState:
    """What all calls of one matcher share in one run."""

    run: Run
    scheduler: RequestScheduler
    provider: Provider
    settings: CallSettings
    builder: RequestBuilder
    has_answered: bool = False
    refused_probes: int = 0

    @property
    def model(self) -> str:
        return f"{self.provider.model} at {self.provider.endpoint.identity}"


class Attempts:
    def __init__(self, client: ClientState, call_id: int, call: Call) -> None:
        self._client, self._call_id, self._call = client, call_id, call
        self._scheduler, self._provider, self._settings = client.scheduler, client.provider, client.settings
        self.overhead = Usage()
        """Of probes and empty replies."""
        self._may_send = True
        self._overdue = False
        self._rounds_alone = 0

    async def run(self) -> tuple[Completion, float]:
        """The reply and its latency. Raises `CallFailed` if only this row fails, or `RunStopped`."""
        tries, started, kinds = 0, time.monotonic(), set()
        while True:
            try:
                return await self._send(self._call, self._provider.parameters)
            except CallFailed as error:
                failure = error
            if failure.action is Action.FAIL_ROW:
                raise failure
            tries += 1
            if not self._rounds_alone:
                kinds.add(failure.kind)
            seconds, throttled = time.monotonic() - started, failure.throttled
            slow = tries > 1 and seconds > self._settings.limits.patience / 2
            most = _TRIES_FOR_EMPTY_REPLIES if failure.is_empty_reply else _TRIES_IN_A_ROUND
            # Throttling or a new kind of failure may affect all rows, so both need a second round.
            needed = 2 if throttled or failure.kind not in kinds else 1
            known = self._call.failed_before and not (failure.refused or failure.unreachable)
            if known or self._rounds_alone >= needed:
                if tries >= most or slow:
                    raise failure
            elif (
                tries >= most or slow or failure.refused or self._overdue
            ) and await self._other_calls_succeed(
                may_probe=not throttled or slow or self._overdue or seconds > _BRIEF_THROTTLING_SECONDS
            ):
                self._rounds_alone += not (
                    throttled
                    and await self._scheduler.throttled_calls_succeed(
                        self._call_id, time.monotonic() - started
                    )
                )
                tries, started = 0, time.monotonic()
            await asyncio.sleep(0 if self._client.run.stop else _back_off(tries))

    async def check_bill(self, call: Call, completion: Completion) -> None:
        price, worst = self._settings.price, call.worst_case(self._settings.thinking)
        if self._client.run.budget is not None and price and (fault := overrun(completion, worst, price)):
            await self._scheduler.stop("overbilled", THINKING_ADVICE if completion.thought else fault)

    async def _other_calls_succeed(self, *, may_probe: bool) -> bool:
        answered = await self._scheduler.wait_for_other_calls(self._call_id, may_probe=may_probe)
        if answered is not None:
            return answered
        probe = self._client.builder.probe(self._call)
        try:
            await self._probe(probe, self._provider.parameters)
            answered = True
        except CallFailed as failure:
            await self._handle_failed_probe(probe, failure)
            answered = False
        await self._scheduler.end_probe(self._call_id)
        return answered

    async def _probe(self, probe: Call, parameters: Parameters, *, adopt: bool = True) -> None:
        completion, _ = await self._send(probe, parameters, adopt=adopt)
        await self._charge(probe, completion, answered=adopt)

    async def _handle_failed_probe(self, probe: Call, failure: CallFailed) -> None:
        """Stop if a failed probe shows that going on is useless."""
        patience, empty = self._settings.limits.patience, failure.is_empty_reply
        if (failure.retry_after or 0) > patience:
            await self._stop(
                "outage", f"The provider asks to wait {failure.retry_after:.0f} seconds: {failure}"
            )
        if failure.refused or failure.action is Action.FAIL_ROW or empty:
            self._client.refused_probes += 1
            may_end = (failure.is_bad_request or empty) and self._client.refused_probes < _REFUSED_PROBES
            if may_end or await self._works_with_fewer_parameters(probe, failure):
                return
            if empty:
                await self._stop("outage", f"{self._client.model} gives only empty replies.")
            advice = f" {THINKING_ADVICE}" if "thinking" in failure.message else ""
            message = await self._scheduler.stop(
                "refused", f"{self._client.model} refused: {failure}{advice}"
            )
            bad_input = failure.action is Action.REJECT and not self._client.has_answered
            raise InputError(message) if bad_input else RunStopped(message)
        if self._overdue:
            await self._stop("outage", f"No answer for {patience:g} seconds. The last error: {failure}")

    async def _stop(self, reason: StopReason, message: str) -> NoReturn:
        raise RunStopped(await self._scheduler.stop(reason, message))

    async def _works_with_fewer_parameters(self, probe: Call, failure: CallFailed) -> bool:
        """Whether a probe is answered without some parameters that have never worked."""
        for guess in self._provider.guesses(probe, failure):
            try:
                await self._probe(probe, guess, adopt=False)
            except CallFailed:
                continue
            try:  # The refusals may have ended by themselves.
                await self._probe(self._client.builder.probe(self._call), self._provider.parameters)
            except CallFailed as again:
                if again.kind == failure.kind:
                    self._provider.adopt(probe, guess)
            self._client.refused_probes = 0
            return True
        return False

    async def _send(
        self, call: Call, parameters: Parameters, *, adopt: bool = True
    ) -> tuple[Completion, float]:
        """One attempt, repeated at once without any parameter that a refusal names."""
        if not self._may_send:
            await self._scheduler.wait_to_send(self._call_id, self._settings.worst_cost(call))
        self._may_send = False
        while True:
            started = time.monotonic()
            try:
                completion = await self._request(call, parameters)
            except CallFailed as failure:
                if (adapted := self._provider.adapted(call, parameters, failure)) is None:
                    await self._fail(failure)
                parameters = adapted
                continue
            if adopt:
                self._provider.adopt(call, parameters)
            if completion.is_empty and not completion.thought:
                await self._charge(call, completion, answered=False)
                await self._fail(empty_reply())
            self._client.refused_probes = 0
            return completion, time.monotonic() - started

    async def _request(self, call: Call, parameters: Parameters) -> Completion:
        """The SDKs' own time-outs restart with every byte, so a very slow reply needs this one."""
        try:
            async with asyncio.timeout(self._settings.timeout):
                return await self._provider.send(self._provider.body(call, parameters))
        except TimeoutError:
            late = f"no reply within timeout={self._settings.timeout:g} seconds"
            advice = "for a slow server, raise timeout= or lower concurrency="
            raise CallFailed(Action.RETRY, f"{late} ({advice})", maybe_billed=True, timed_out=True) from None

    async def _fail(self, failure: CallFailed) -> NoReturn:
        failure = self._provider.endpoint.scrubbed(failure)
        suspect = bool(self._rounds_alone) or self._call.failed_before
        self._overdue = await self._scheduler.note_failure(self._call_id, failure, row_is_suspect=suspect)
        raise failure from None

    async def _charge(self, call: Call, completion: Completion, *, answered: bool) -> None:
        counts = billed_counts(completion, call.worst_case(self._settings.thinking))
        billed = answers_from(completion, counts, self._settings.price, 1, None)
        self.overhead += usage_of(billed, billed, calls=1)
        await self.check_bill(call, completion)
        await self._scheduler.charge(self._call_id, billed[0].cost or 0.0, answered=answered)
        self._client.has_answered |= answered
