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

from pairwright.core.home import home
from pairwright.core.run import Run
from pairwright.core.usage import money
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.budget import Budget
from pairwright.llm_match.ledger import Ledger
from pairwright.llm_match.pacing import Limits, Pace

_ATTEMPTS_TO_REACH = 3


@dataclass(frozen=True, slots=True)
class Order:
    """A call that someone wants to make."""

    model: str
    limits: Limits
    keys: Sequence[bytes]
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


@dataclass
class _Lane:
    """The traffic to one model."""

    pace: Pace
    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    in_flight: int = 0
    busy_until: float = 0.0


@dataclass
class _Ticket:
    order: Order
    lane: _Lane
    opened: float
    reserved: bool = False
    setbacks: int = 0
    lost_calls: int = 0


class Account:
    def __init__(self, run: Run) -> None:
        self.ledger = Ledger(home())
        self.budget = Budget(run.budget)
        self.calls, self.paid = 0, 0.0
        """The calls that were answered, and their cost."""
        self._run = run
        self._lanes: dict[str, _Lane] = {}
        self._tickets: dict[int, _Ticket] = {}
        self._numbers = count()
        self._changed = asyncio.Event()
        run._on_exit(self.ledger.close)

    async def recall(self, keys: Sequence[bytes]) -> dict[bytes, Answer]:
        return self.ledger.recall(keys)

    async def in_jobs(self, keys: Sequence[bytes]) -> list[bytes]:
        return [key for key in keys if self.ledger.is_in_a_job(key)]

    async def record(
        self, model: str, answers: Mapping[bytes, Answer], claimed: Sequence[bytes] = ()
    ) -> str | None:
        """Like the methods below, returns why the run has stopped, if it has."""
        try:
            self.ledger.record(model, answers, claimed)
        except sqlite3.OperationalError as error:
            await self._stop_for_ledger(error)
        return self._run.stopped

    async def stop(self, reason: str) -> str:
        self._run.stopped = self._run.stopped or reason
        self._wake()
        return self._run.stopped

    async def admit(self, order: Order) -> Admission:
        """Wait for a free place, claim the questions, reserve the worst case, and wait for the pace."""
        lane = self._lanes.get(order.model) or self._lanes.setdefault(order.model, _Lane(Pace(order.limits)))
        async with lane.queue:
            while lane.in_flight >= int(lane.pace.window) and not self._run.stopped:
                await self._changed.wait()
            try:
                if not self._run.stopped and (taken := self.ledger.claim(order.keys)):
                    return Admission(taken=taken)
            except sqlite3.OperationalError as error:
                await self._stop_for_ledger(error)
            if self._run.stopped:
                return Admission(stopped=self._run.stopped)
            number = next(self._numbers)
            self._tickets[number] = _Ticket(order, lane, time.monotonic())
            lane.in_flight += 1
            try:
                stopped = await self.clear_to_send(number)
            except asyncio.CancelledError:
                await self.close(number, {})
                raise
            if stopped:
                await self.close(number, {})
            return Admission(stopped=stopped) if stopped else Admission(ticket=number)

    async def clear_to_send(self, number: int) -> str | None:
        ticket = self._tickets[number]
        order, pace = ticket.order, ticket.lane.pace
        async with ticket.lane.turn:
            while not self._run.stopped and not ticket.reserved:
                if self.budget.reserve(order.worst_case):
                    ticket.reserved = True
                elif self.budget.reservations:  # Calls in flight will give most of theirs back.
                    await self._changed.wait()
                else:
                    await self.stop_for_budget(order.currency)
            while not self._run.stopped and (delay := pace.delay(time.monotonic())) > 0:
                await asyncio.sleep(min(delay, 0.2))
            pace.on_send(time.monotonic(), order.prompt_bytes, order.most_output)
        return self._run.stopped

    async def set_back(self, number: int, setback: Setback) -> bool:
        """Note a failed attempt. True if other calls were answered meanwhile, so the row is at fault."""
        ticket, now = self._tickets[number], time.monotonic()
        pace, patience = ticket.lane.pace, ticket.order.limits.patience
        ticket.setbacks += 1
        self._release(ticket, lost=setback.maybe_billed)
        pace.on_failure(now, throttled=setback.throttled, retry_after=setback.retry_after)
        if setback.unreachable and not pace.answered and ticket.setbacks >= _ATTEMPTS_TO_REACH:
            await self._stop_for_outage(f"Cannot reach {ticket.order.model}: {setback.message}.")
        elif (setback.retry_after or 0) > patience:
            await self._stop_for_outage(
                f"The provider asks to wait {setback.retry_after:.0f} seconds: {setback.message}"
            )
        elif now - (pace.failing_since or now) > patience:
            await self._stop_for_outage(
                f"No answer for {patience:g} seconds. The last error: {setback.message}"
            )
        return ticket.lane.busy_until > ticket.opened

    async def close(
        self,
        number: int,
        answers: Mapping[bytes, Answer],
        *,
        lost_cost: float | None = None,
        lost: bool = False,
    ) -> tuple[dict[bytes, Answer], str | None]:
        """Record the answers, with their share of the run's time, and settle the money.

        `lost_cost` is the most that one lost attempt can have cost, now that the prompt's size is known.
        """
        ticket, now = self._tickets.pop(number), time.monotonic()
        order, lane = ticket.order, ticket.lane
        self._release(ticket, lost=lost)
        cost = sum(answer.cost or 0 for answer in answers.values())
        self.budget.spent += cost
        self.calls, self.paid = self.calls + bool(answers), self.paid + cost
        if lost_cost is not None:
            self.budget.spent -= ticket.lost_calls * (order.worst_case - lost_cost)
        share = (now - max(lane.busy_until, ticket.opened)) / len(order.keys)
        timed = {key: replace(answer, seconds=share) for key, answer in answers.items()}
        if answers:
            lane.busy_until = now
            lane.pace.on_answer(order.prompt_bytes, round(sum(a.input_tokens for a in answers.values())))
        lane.in_flight -= 1
        return timed, await self.record(order.model, timed, order.keys)

    async def forget(self, caller: object) -> None:
        """The caller has died. Its calls in flight count as lost, and their questions are free again."""
        for number in [number for number, ticket in self._tickets.items() if ticket.order.caller == caller]:
            with suppress(KeyError):
                await self.close(number, {}, lost=True)

    async def stop_for_budget(self, currency: str | None) -> None:
        spent, limit = (money(amount, currency) for amount in (self.budget.spent, self.budget.limit))
        self._run._out_of_budget = self._run._out_of_budget or not self._run.stopped
        await self.stop(f"The budget of {limit} does not cover another call ({spent} is spent).")

    async def _stop_for_outage(self, reason: str) -> None:
        self._run._in_outage = self._run._in_outage or not self._run.stopped
        await self.stop(reason)

    async def _stop_for_ledger(self, error: sqlite3.Error) -> None:
        await self.stop(f"Cannot write to the ledger {self.ledger.path}: {error}. Is the disk full?")

    def _release(self, ticket: _Ticket, *, lost: bool) -> None:
        if ticket.reserved:
            ticket.reserved = False
            ticket.lost_calls += lost
            self.budget.settle(ticket.order.worst_case, ticket.order.worst_case if lost else 0.0)
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


def account_of(run: Run) -> Account:
    return run._shared("account", Account)
