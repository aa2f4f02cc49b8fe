"""Makes one paid call: waits for the scheduler, runs the attempts, and records the answers."""

import asyncio
from dataclasses import dataclass, field, replace

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.run import loop_of, result_of
from pairwright.core.usage import Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.call import Call, worst_with_input
from pairwright.llm_match.billing.scheduler import RunStopped
from pairwright.llm_match.failures import CallFailed
from pairwright.llm_match.providers.attempts import THINKING_ADVICE, Attempts, ClientState
from pairwright.llm_match.providers.calls import answers_from, billed_counts, failed_answers
from pairwright.llm_match.providers.completion import Completion
from pairwright.llm_match.providers.cut_prompts import CutDetector

_GRACE_SECONDS = 10


@dataclass(frozen=True, slots=True)
class CallResult:
    answers: dict[bytes, Answer] = field(default_factory=dict)
    error: str | None = None
    """Why there is no answer this time. A rerun tries again."""
    overhead: Usage = field(default_factory=Usage)
    """Of billed replies that answered no row."""


@dataclass
class LlmClient(ClientState):
    batch_usage: Usage = field(default_factory=Usage)
    """What batch jobs have used, and no chunk of pairs has reported yet."""

    def __post_init__(self) -> None:
        loop = loop_of(self.run)
        self._cuts = CutDetector()
        self._in_flight: set[asyncio.Task[CallResult]] = set()
        self.run.resources.on_close(lambda: result_of(loop.submit(self._close())))

    async def send(self, call: Call) -> CallResult | None:
        """None if nothing was sent, because its questions are answered or being asked by another call."""
        if self.run.stop:
            return CallResult(error=message("notes.not_reached", cause=self.run.stop.message))
        try:
            if (call_id := await self.scheduler.admit(self.model, call, self.settings)) is None:
                return None
        except RunStopped as stop:
            return CallResult(error=message("notes.not_reached", cause=stop.args[0]))
        task = asyncio.create_task(self._complete(call_id, call))
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
        return await asyncio.shield(task)  # Once sent it is paid for, so an interruption lets it finish.

    async def _close(self) -> None:
        if self._in_flight:
            await self.scheduler.stop("requested", "Interrupted.")
            await asyncio.wait(self._in_flight, timeout=_GRACE_SECONDS)
        for task in self._in_flight:
            task.cancel()
        await self.provider.close()

    async def _complete(self, call_id: int, call: Call) -> CallResult:
        attempts = Attempts(self, call_id, call)
        try:
            completion, latency = await attempts.run()
        except CallFailed as failure:
            answers = await self.scheduler.finish(
                call_id, failed_answers(failure, call.keys, packed=call.packed)
            )
        except (RunStopped, InputError) as stop:
            await self.scheduler.finish(call_id, {})
            if isinstance(stop, InputError):
                raise
            return CallResult(
                error=message("notes.not_reached", cause=stop.args[0]), overhead=attempts.overhead
            )
        else:
            if not self.has_answered and completion.only_thought:  # Later replies would be the same.
                await self.scheduler.stop("outage", THINKING_ADVICE)  # A service may get an easier pair next.
                await self.scheduler.finish(call_id, {}, lost=True)
                raise InputError(f"{self.provider.model}: {THINKING_ADVICE}")
            await attempts.check_bill(call, completion)
            answers = await self._record(call_id, call, completion, latency)
        if self.run.retry_failed or self.run.retry_bare:
            self.builder.asked.update(key for key, answer in answers.items() if not answer.gave_up)
        return CallResult(answers, overhead=attempts.overhead)

    async def _record(
        self, call_id: int, call: Call, completion: Completion, latency: float
    ) -> dict[bytes, Answer]:
        price, worst = self.settings.price, call.worst_case(self.settings.thinking)
        counts = billed_counts(completion, worst)
        answers = answers_from(
            completion, counts, price, len(call.keys), call.answers if call.packed else None
        )
        may_cut = not self.provider.endpoint.refuses_long_prompts
        if may_cut and completion.counts and (cut := self._cuts.error_for(call, completion.counts.input)):
            answers = [replace(answer, error=answer.error or cut) for answer in answers]
        recorded = {key: replace(a, latency=latency) for key, a in zip(call.keys, answers, strict=True)}
        self.has_answered = True
        lost_cost = price.cost(worst_with_input(worst, counts.input)) if price else None
        return await self.scheduler.finish(call_id, recorded, answered=True, lost_cost=lost_cost)
