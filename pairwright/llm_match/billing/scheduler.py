"""The one place through which a run's calls pass: it holds the ledger, the budget and the limits.

Its methods are async and take plain data, because under Ray their callers are on other machines.
"""

import asyncio
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from pairwright.core.progress import log
from pairwright.core.runs.run import Run, Stop, StopReason
from pairwright.core.storage.home import home
from pairwright.core.usage import money
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.budget import Budget
from pairwright.llm_match.billing.ledger import Ledger
from pairwright.llm_match.billing.rate_limiter import Limits, RateLimiter

_ATTEMPTS_TO_REACH = 3
_LONGEST_WAIT_FOR_OTHERS = 5.0


@dataclass(frozen=True, slots=True)
class Order:
    """A call that someone wants to make."""

    model: str
    limits: Limits
    keys: Sequence[bytes]
    replacing: Mapping[bytes, Answer]
    packed: bool
    prompt_bytes: int
    most_output: int
    worst_case: float
    currency: str | None
    caller: object = None


@dataclass(frozen=True, slots=True)
class Admission:
    """A ticket to send; or the keys that are someone else's by now; or why the run has stopped."""

    ticket: int | None = None
    taken: Sequence[bytes] = ()
    stopped: str | None = None


@dataclass(frozen=True, slots=True)
class Setback:
    message: str
    throttled: bool
    retry_after: float | None
    maybe_billed: bool
    unreachable: bool
    suspect: bool
    """The call has failed while others were answered, so its failure says nothing of the provider."""


@dataclass
class _Lane:
    """The traffic to one model."""

    limiter: RateLimiter
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    in_flight: int = 0
    busy_until: float = 0.0
    answered: dict[bool, float] = field(default_factory=dict)
    """When the latest call to be answered was sent, for packs and for single pairs."""
    relieved: float = 0.0
    """When a call that had been throttled was last answered."""
    waiting: int = 0
    """Calls that have failed, and wait to see how others fare."""
    prober: int | None = None
    probes: int = 0
    excess: float = 0.0
    """The most by which a call was charged above its worst case. Later calls reserve that too."""


@dataclass
class _Ticket:
    order: Order
    lane: _Lane
    opened: float
    reserved: float | None = None
    sent: float = 0.0
    failed: float = 0.0
    throttled: bool = False
    setbacks: int = 0
    lost_calls: int = 0


class RequestScheduler:
    def __init__(self, run: Run) -> None:
        self.ledger = Ledger(home())
        self.budget = Budget(run.budget)
        self.calls, self.paid = 0, 0.0
        """The calls that were answered, and their cost."""
        self._run = run
        self._lanes: dict[str, _Lane] = {}
        self._tickets: dict[int, _Ticket] = {}
        self._numbers = count(1)
        self._changed = asyncio.Event()
        self._notices: set[str] = set()
        run.resources.on_close(self.ledger.close)

    async def recall(self, keys: Sequence[bytes]) -> dict[bytes, Answer]:
        try:
            return self.ledger.recall(keys)
        except sqlite3.Error as error:
            await self.stop(self.ledger.report(error), "ledger")
            return {}

    async def notice(self, message: str) -> None:
        """Said once in a run, and where the user sees it."""
        if message not in self._notices:
            self._notices.add(message)
            log.info(message)

    async def in_jobs(self, keys: Sequence[bytes]) -> list[bytes]:
        try:
            return [key for key in keys if self.ledger.is_in_a_job(key)]
        except sqlite3.Error as error:
            await self.stop(self.ledger.report(error), "ledger")
            return []

    async def record(
        self, model: str, answers: Mapping[bytes, Answer], claimed: Sequence[bytes] = ()
    ) -> str | None:
        """Like the methods below, returns why the run has stopped, if it has."""
        try:
            self.ledger.record(model, answers, claimed)
        except sqlite3.Error as error:
            await self.stop(self.ledger.report(error), "ledger")
        return self._run.stopped

    async def stop(self, message: str, reason: StopReason = "refused") -> str:
        self._run.stop = self._run.stop or Stop(reason, message)
        self._wake()
        return self._run.stop.message

    async def admit(self, order: Order) -> Admission:
        """Wait for a free place, claim the questions, reserve the worst case, and wait for the pace."""
        lane = self._lanes.get(order.model) or self._lanes.setdefault(
            order.model, _Lane(RateLimiter(order.limits))
        )
        async with lane.queue:
            while lane.in_flight >= int(lane.limiter.window) and not self._run.stopped:
                await self._changed.wait()
            try:
                if not self._run.stopped and (taken := self.ledger.claim(order.keys, order.replacing)):
                    return Admission(taken=taken)
            except sqlite3.Error as error:
                await self.stop(self.ledger.report(error), "ledger")
            if self._run.stopped:
                return Admission(stopped=self._run.stopped)
            number = next(self._numbers)
            self._tickets[number] = _Ticket(order, lane, time.monotonic())
            lane.in_flight += 1
            try:
                stopped = await self.clear_to_send(number, order.worst_case)
            except asyncio.CancelledError:
                await self.close(number, {})
                raise
            if stopped:
                await self.close(number, {})
            return Admission(stopped=stopped) if stopped else Admission(ticket=number)

    async def clear_to_send(self, number: int, worst_case: float) -> str | None:
        ticket = self._tickets[number]
        order, limiter = ticket.order, ticket.lane.limiter
        async with ticket.lane.turn:
            while not self._run.stopped and ticket.reserved is None:
                if self.budget.reserve(amount := worst_case + ticket.lane.excess):
                    ticket.reserved = amount
                elif self.budget.reservations:  # Calls in flight will give most of theirs back.
                    await self._changed.wait()
                else:
                    await self.stop_for_budget(order.currency)
            while not self._run.stopped and (delay := limiter.delay(time.monotonic())) > 0:
                await asyncio.sleep(min(delay, 0.2))
            ticket.sent = time.monotonic()
            limiter.on_send(ticket.sent, order.prompt_bytes, order.most_output)
        return self._run.stopped

    async def set_back(self, number: int, setback: Setback) -> bool:
        """Note a failed attempt. True if nothing has been answered for longer than the patience."""
        ticket, now = self._tickets[number], time.monotonic()
        limiter = ticket.lane.limiter
        ticket.setbacks += 1
        ticket.failed = now
        ticket.throttled |= setback.throttled
        self._release(ticket, lost=setback.maybe_billed)
        limiter.on_failure(
            now, throttled=setback.throttled and not setback.suspect, retry_after=setback.retry_after
        )
        if setback.unreachable and not limiter.answered and ticket.setbacks >= _ATTEMPTS_TO_REACH:
            await self.stop_for_outage(f"Cannot reach {ticket.order.model}: {setback.message}.")
        return now - (limiter.failing_since or now) > ticket.order.limits.patience

    async def charge(self, number: int, cost: float, *, answered: bool) -> None:
        """Settle a billed reply that answers no row: a probe's, or an empty one."""
        ticket = self._tickets[number]
        self._pay(ticket, cost)
        self.calls += 1
        if answered:
            self._note_answer(ticket, None)

    async def watch_others(self, number: int, *, may_probe: bool) -> bool | None:
        """Whether a call that was sent after this one's last failure has been answered.

        None if no other call will tell. The caller then sends a probe, and calls `end_probe`.
        """
        ticket = self._tickets[number]
        lane, probes = ticket.lane, ticket.lane.probes
        lane.waiting += 1
        try:
            while not self._run.stopped and not self._others_answered(ticket) and lane.probes == probes:
                coming = lane.in_flight > lane.waiting or (
                    lane.queue.locked() and lane.in_flight < int(lane.limiter.window)
                )
                if lane.prober is None and (
                    not coming or time.monotonic() - ticket.failed > _LONGEST_WAIT_FOR_OTHERS
                ):
                    if not may_probe and lane.waiting > 2:  # Their own retries will tell.
                        lane.probes += 1
                        break
                    lane.prober = number
                    return None
                await asyncio.sleep(0.01)
        finally:
            lane.waiting -= 1
        return self._others_answered(ticket)

    async def end_probe(self, number: int) -> None:
        lane = self._tickets[number].lane
        if lane.prober == number:
            lane.prober, lane.probes = None, lane.probes + 1

    async def is_rationed(self, number: int, seconds: float) -> bool:
        """Whether throttled calls got through in the last `seconds`, as they do under a true rate limit."""
        return time.monotonic() - self._tickets[number].lane.relieved <= seconds

    async def close(
        self,
        number: int,
        answers: Mapping[bytes, Answer],
        *,
        answered: bool = False,
        lost_cost: float | None = None,
        lost: bool = False,
    ) -> tuple[dict[bytes, Answer], str | None]:
        """Record the answers or failures, with their share of the run's time, and settle the money.

        `lost_cost` is the most that one lost attempt can have cost, now that the prompt's size is known.
        """
        await self.end_probe(number)
        ticket, now = self._tickets.pop(number), time.monotonic()
        order, lane = ticket.order, ticket.lane
        self._pay(ticket, sum(answer.cost or 0 for answer in answers.values()), lost=lost)
        self.calls += bool(answers)
        if lost_cost is not None:
            self.budget.spent -= ticket.lost_calls * max(order.worst_case - lost_cost, 0)
        share = (now - max(lane.busy_until, ticket.opened)) / len(order.keys)
        timed = {key: replace(answer, seconds=share) for key, answer in answers.items()}
        if answers:
            lane.busy_until, lane.limiter.failing_since = now, None
        if answered:
            self._note_answer(ticket, round(sum(answer.input_tokens for answer in answers.values())))
            lane.relieved = now if ticket.throttled else lane.relieved
        lane.in_flight -= 1
        return timed, await self.record(order.model, timed, order.keys)

    async def forget(self, caller: object) -> None:
        """The caller has died. Its calls in flight count as lost, and their questions are free again."""
        for number in [number for number, ticket in self._tickets.items() if ticket.order.caller == caller]:
            with suppress(KeyError):
                await self.close(number, {}, lost=True)

    async def stop_for_budget(self, currency: str | None) -> None:
        spent, limit = (money(amount, currency) for amount in (self.budget.spent, self.budget.limit))
        await self.stop(f"The budget of {limit} does not cover another call ({spent} is spent).", "budget")

    async def stop_for_outage(self, reason: str) -> str:
        return await self.stop(reason, "outage")

    def _others_answered(self, ticket: _Ticket) -> bool:
        return ticket.lane.answered.get(ticket.order.packed, 0.0) >= ticket.failed

    def _note_answer(self, ticket: _Ticket, input_tokens: int | None) -> None:
        lane, order = ticket.lane, ticket.order
        lane.answered[order.packed] = max(lane.answered.get(order.packed, 0.0), ticket.sent)
        lane.limiter.on_answer(order.prompt_bytes, input_tokens)

    def _pay(self, ticket: _Ticket, cost: float, *, lost: bool = False) -> None:
        ticket.lane.excess += max(cost - (ticket.reserved or cost), 0)
        self._release(ticket, lost=lost)
        self.budget.spent += cost
        self.paid += cost

    def _release(self, ticket: _Ticket, *, lost: bool) -> None:
        if ticket.reserved is not None:
            ticket.lost_calls += lost and self._tickets.get(ticket.lane.prober or -1) is not ticket
            self.budget.settle(ticket.reserved, ticket.reserved if lost else 0.0)
            ticket.reserved = None
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def scheduler_of(run: Run) -> RequestScheduler:
    return run.resources.get(RequestScheduler, lambda: RequestScheduler(run))
