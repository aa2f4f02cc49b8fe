"""Decides when each call of a run may be sent. It holds the ledger, the budget and the rate limits.

Its methods are async and take plain data, because Ray's workers call them from other machines.
"""

import asyncio
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from pairwright.core import messages
from pairwright.core.progress import log
from pairwright.core.run import Run, Stop, StopReason
from pairwright.core.usage import money
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.call import Budget, Call, CallSettings
from pairwright.llm_match.billing.ledger import Ledger
from pairwright.llm_match.billing.rate_limiter import RateLimiter, RoundTrip
from pairwright.llm_match.failures import CallFailed
from pairwright.storage import home

_ATTEMPTS_TO_REACH = 3
_LONGEST_WAIT_FOR_OTHERS = 5.0


class RunStopped(Exception):
    """The run has stopped, so the call is not sent. Its text is the stop's message."""


@dataclass
class _ModelTraffic:
    limiter: RateLimiter
    admit_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    send_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    in_flight: int = 0
    at_server: int = 0
    """Those in flight that are not between two attempts."""
    busy_until: float = 0.0
    answered: dict[bool, float] = field(default_factory=dict)
    """When the latest call to be answered was sent, for packs and for single pairs."""
    throttled_answered: float = 0.0
    """When a call that had been throttled was last answered."""
    waiting: int = 0
    """Calls that have failed, and wait for the results of other calls."""
    probing_call: int | None = None
    probes: int = 0
    excess: float = 0.0
    """The most by which a call was charged above its worst case. Later calls reserve that too."""


@dataclass
class _OpenCall:
    model: str
    request: Call
    settings: CallSettings
    traffic: _ModelTraffic
    opened: float
    worker: str | None
    reserved: float | None = None
    sent: float = 0.0
    load: int = 0
    """The calls at the server when it was sent, itself included."""
    answered_before: int = 0
    failed: float = 0.0
    throttled: bool = False
    failures: int = 0
    lost_calls: int = 0


class RequestScheduler:
    def __init__(self, run: Run) -> None:
        self.ledger = Ledger(home())
        self.budget = Budget(run.budget)
        self.calls, self.paid = 0, 0.0
        """The calls that were answered, and their cost."""
        self._run = run
        self._traffic: dict[str, _ModelTraffic] = {}
        self._open_calls: dict[int, _OpenCall] = {}
        self._ids = count(1)
        self._changed = asyncio.Event()
        self._logged: set[str] = set()
        run.resources.on_close(self.ledger.close)

    async def recall(self, keys: Sequence[bytes]) -> dict[bytes, Answer]:
        with self._stop_on_ledger_error():
            return self.ledger.recall(keys)
        return {}

    async def in_jobs(self, keys: Sequence[bytes]) -> list[bytes]:
        with self._stop_on_ledger_error():
            return [key for key in keys if self.ledger.is_in_a_job(key)]
        return []

    async def record(
        self, model: str, answers: Mapping[bytes, Answer], claimed: Sequence[bytes] = ()
    ) -> None:
        with self._stop_on_ledger_error():
            self.ledger.record(model, answers, claimed)

    async def log_once(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            log.info(message)

    async def stop(self, reason: StopReason, message: str) -> str:
        """Returns the message of the run's first stop, which is the one that counts."""
        return self._stop(reason, message)

    async def stop_for_budget(self, currency: str | None) -> None:
        spent, limit = (money(amount, currency) for amount in (self.budget.spent, self.budget.limit))
        self._stop("budget", messages.message("notes.budget_reached", limit=limit, spent=spent))

    async def admit(
        self, model: str, request: Call, settings: CallSettings, worker: str | None = None
    ) -> int | None:
        """Wait until the call may be sent, and return its id. Raises `RunStopped`, or `DryRunError`.

        None if some of its questions are answered by now, or are being asked by another call.
        """
        self._run.check_may_send()
        if (traffic := self._traffic.get(model)) is None:
            traffic = self._traffic[model] = _ModelTraffic(RateLimiter(settings.limits, settings.timeout))
        async with traffic.admit_lock:
            while traffic.in_flight >= int(traffic.limiter.window) and not self._run.stop:
                await self._changed.wait()
            with self._stop_on_ledger_error():
                if not self._run.stop and self.ledger.claim(request.keys, request.replacing):
                    return None
            self._raise_if_stopped()
            call_id = next(self._ids)
            self._open_calls[call_id] = _OpenCall(model, request, settings, traffic, time.monotonic(), worker)
            traffic.in_flight += 1
            try:
                await self.wait_to_send(call_id, settings.worst_cost(request))
            except (asyncio.CancelledError, RunStopped):
                await self.finish(call_id, {})
                raise
            return call_id

    async def wait_to_send(self, call_id: int, worst_case: float) -> None:
        """Reserve the worst case of one attempt, and wait for the rate limit. Raises `RunStopped`."""
        call = self._open_calls[call_id]
        request, traffic, limiter = call.request, call.traffic, call.traffic.limiter
        async with traffic.send_lock:
            while not self._run.stop and call.reserved is None:
                if traffic.at_server >= int(limiter.window):  # It has narrowed since the call was admitted.
                    await self._changed.wait()
                elif self.budget.reserve(amount := worst_case + traffic.excess):
                    call.reserved = amount
                    traffic.at_server += 1
                elif self.budget.reservations:  # Calls in flight will cost less than they reserved.
                    await self._changed.wait()
                else:
                    await self.stop_for_budget(call.settings.currency)
            while not self._run.stop and (delay := limiter.delay(time.monotonic())) > 0:
                await asyncio.sleep(min(delay, 0.2))
            call.sent, call.load, call.answered_before = time.monotonic(), traffic.at_server, limiter.answered
            limiter.on_send(call.sent, request.prompt_bytes, request.most_output + call.settings.thinking)
        self._raise_if_stopped()

    async def note_failure(self, call_id: int, failure: CallFailed, *, row_is_suspect: bool) -> bool:
        """True if the provider has not answered, or will not answer, within the patience.

        With `row_is_suspect`, the call has failed while others were answered, so the rate stays as it is.
        """
        call, now = self._open_calls[call_id], time.monotonic()
        limiter, patience = call.traffic.limiter, call.settings.limits.patience
        call.failures += 1
        call.failed = now
        call.throttled |= failure.throttled
        self._release(call, lost=failure.maybe_billed)
        too_long = (failure.retry_after or 0) > patience
        retry_after = None if too_long else failure.retry_after
        limiter.on_failure(now, throttled=failure.throttled and not row_is_suspect, retry_after=retry_after)
        # If a later call was answered, this one hung, and did not wait in a queue.
        waited = failure.timed_out and max(call.traffic.answered.values(), default=0.0) <= call.sent
        if waited or failure.is_crowded:
            limiter.on_queue_timeout(call.load, limiter.answered - call.answered_before)
        if failure.unreachable and not limiter.answered and call.failures >= _ATTEMPTS_TO_REACH:
            self._stop("outage", f"Cannot reach {call.model}: {failure}.")
        return too_long or now - (limiter.failing_since or now) > patience

    async def charge(self, call_id: int, cost: float, *, answered: bool) -> None:
        """Settle a billed reply that answers no row: a probe's, or an empty one."""
        call = self._open_calls[call_id]
        self._pay(call, cost)
        self.calls += 1
        if answered:
            self._note_answer(call, None)

    async def wait_for_other_calls(self, call_id: int, *, may_probe: bool) -> bool | None:
        """Whether a call that was sent after this one's last failure has been answered.

        None if no other call will tell. The caller then sends a probe, and calls `end_probe`.
        """
        call = self._open_calls[call_id]
        traffic, probes = call.traffic, call.traffic.probes
        traffic.waiting += 1
        try:
            while not self._run.stop and not self._others_answered(call) and traffic.probes == probes:
                coming = traffic.in_flight > traffic.waiting or (
                    traffic.admit_lock.locked() and traffic.in_flight < int(traffic.limiter.window)
                )
                if traffic.probing_call is None and (
                    not coming or time.monotonic() - call.failed > _LONGEST_WAIT_FOR_OTHERS
                ):
                    if not may_probe and traffic.waiting > 2:  # Their own retries will tell.
                        traffic.probes += 1
                        break
                    traffic.probing_call = call_id
                    return None
                await asyncio.sleep(0.01)
        finally:
            traffic.waiting -= 1
        return self._others_answered(call)

    async def end_probe(self, call_id: int) -> None:
        traffic = self._open_calls[call_id].traffic
        if traffic.probing_call == call_id:
            traffic.probing_call, traffic.probes = None, traffic.probes + 1

    async def throttled_calls_succeed(self, call_id: int, seconds: float) -> bool:
        """Whether throttled calls got through in the last `seconds`, as they do under a true rate limit."""
        return time.monotonic() - self._open_calls[call_id].traffic.throttled_answered <= seconds

    async def finish(
        self,
        call_id: int,
        answers: Mapping[bytes, Answer],
        *,
        answered: bool = False,
        lost_cost: float | None = None,
        lost: bool = False,
    ) -> dict[bytes, Answer]:
        """Record the answers or failures, with their share of the run's time, and settle the money.

        `lost_cost` is the most that one lost attempt can have cost, now that the prompt's size is known.
        """
        await self.end_probe(call_id)
        call, now = self._open_calls.pop(call_id), time.monotonic()
        request, traffic = call.request, call.traffic
        self._pay(call, sum(answer.cost or 0 for answer in answers.values()), lost=lost)
        self.calls += bool(answers)
        if lost_cost is not None:
            self.budget.spent -= call.lost_calls * max(call.settings.worst_cost(request) - lost_cost, 0)
        share = (now - max(traffic.busy_until, call.opened)) / len(request.keys)
        timed = {key: replace(answer, seconds=share) for key, answer in answers.items()}
        if answers:
            traffic.busy_until, traffic.limiter.failing_since = now, None
        if answered:
            self._note_answer(call, round(sum(answer.input_tokens for answer in answers.values())))
            traffic.throttled_answered = now if call.throttled else traffic.throttled_answered
        traffic.in_flight -= 1
        await self.record(call.model, timed, request.keys)
        return timed

    async def drop_worker(self, worker: str) -> None:
        """The worker has died. Its calls in flight count as lost, and their questions can be asked again."""
        for call_id in [call_id for call_id, call in self._open_calls.items() if call.worker == worker]:
            await self.finish(call_id, {}, lost=True)

    def _stop(self, reason: StopReason, message: str) -> str:
        stop = self._run.stop = self._run.stop or Stop(reason, message)
        self._wake()
        return stop.message

    def _raise_if_stopped(self) -> None:
        if self._run.stop:
            raise RunStopped(self._run.stop.message)

    @contextmanager
    def _stop_on_ledger_error(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self._stop("ledger", self.ledger.report(error))

    def _others_answered(self, call: _OpenCall) -> bool:
        return call.traffic.answered.get(call.request.packed, 0.0) >= call.failed

    def _note_answer(self, call: _OpenCall, input_tokens: int | None) -> None:
        traffic, request = call.traffic, call.request
        traffic.answered[request.packed] = max(traffic.answered.get(request.packed, 0.0), call.sent)
        trip = RoundTrip(time.monotonic() - call.sent, call.load)
        traffic.limiter.on_answer(request.prompt_bytes, input_tokens, trip)

    def _pay(self, call: _OpenCall, cost: float, *, lost: bool = False) -> None:
        call.traffic.excess += max(cost - (call.reserved or cost), 0)
        self._release(call, lost=lost)
        self.budget.spent += cost
        self.paid += cost

    def _release(self, call: _OpenCall, *, lost: bool) -> None:
        if call.reserved is not None:
            call.lost_calls += lost and self._open_calls.get(call.traffic.probing_call or -1) is not call
            self.budget.settle(call.reserved, call.reserved if lost else 0.0)
            call.reserved = None
            call.traffic.at_server -= 1
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def scheduler_of(run: Run) -> RequestScheduler:
    return run.resources.get(RequestScheduler, lambda: RequestScheduler(run))
