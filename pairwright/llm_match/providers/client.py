"""Gets the answers to a chunk of questions: from the ledger, from a call in flight, or by a new paid call."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.run import loop_of, result_of
from pairwright.core.usage import Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.call import Call, worst_with_input
from pairwright.llm_match.billing.scheduler import RunStopped
from pairwright.llm_match.failures import CallFailed
from pairwright.llm_match.matcher import Answered, usage_of
from pairwright.llm_match.providers.attempts import THINKING_ADVICE, Attempts, ClientState
from pairwright.llm_match.providers.completion import (
    MISALIGNED,
    Completion,
    answers_from,
    billed_counts,
    failed_answers,
)
from pairwright.llm_match.providers.tokens import CutDetector
from pairwright.prompts.prompt import Question

_GRACE_SECONDS = 10

_POLL_SECONDS = 0.1
_IN_A_JOB = "This pair waits in a batch job. Run the command with batch=true to collect it."


@dataclass(frozen=True, slots=True)
class CallResult:
    answers: dict[bytes, Answer] = field(default_factory=dict)
    error: str | None = None
    """Why there is no answer this time. A rerun tries again."""
    overhead: Usage = field(default_factory=Usage)
    """Of billed replies that answered no row."""


@dataclass
class LlmClient(ClientState):
    """Makes one paid call: waits for the scheduler, runs the attempts, and records the answers."""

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


async def fetch_answers(questions: Sequence[Question], client: LlmClient) -> Answered:
    """In batch mode, only the ledger is read. Pairs whose pack failed are asked again one by one."""
    first = await _CachedFetch(client, packed=client.builder.packs(questions)).fetch(questions)
    again = [index for index, answer in enumerate(first.answers) if answer.error == MISALIGNED]
    if not again:
        return first
    second = await _CachedFetch(client, packed=False).fetch([questions[i] for i in again])
    for index, answer in zip(again, second.answers, strict=True):
        first.answers[index] = answer
    return Answered(first.answers, first.usage + second.usage)


class _CachedFetch:
    def __init__(self, client: LlmClient, *, packed: bool) -> None:
        self._client, self._builder, self._scheduler = client, client.builder, client.scheduler
        self._packed = packed
        self._answers: dict[bytes, Answer] = {}
        self._errors: dict[bytes, str] = {}
        self._new: set[bytes] = set()
        self._calls = 0
        self._overhead = Usage()

    async def fetch(self, questions: Sequence[Question]) -> Answered:
        keys = [self._builder.key(question, packed=self._packed) for question in questions]
        await self._obtain(dict(zip(keys, questions, strict=True)))
        answers = [self._answers.get(key) or Answer(error=self._errors[key]) for key in keys]
        used = [self._answers[key] for key in keys if key in self._answers]
        usage = usage_of(used, [self._answers[key] for key in self._new], self._calls)
        return Answered(answers, usage + self._overhead)

    async def _obtain(self, questions: dict[bytes, Question]) -> None:
        while questions:
            self._answers |= await self._scheduler.recall(list(questions))
            missing = {key: each for key, each in questions.items() if self._is_missing(key, each)}
            calls = self._builder.calls(missing, self._answers, packed=self._packed)
            tasks = [asyncio.create_task(self._send(call)) for call in calls]
            try:
                claimed = [key for keys in await asyncio.gather(*tasks) for key in keys]
            finally:
                for task in tasks:
                    task.cancel()
            if claimed:
                self._errors |= dict.fromkeys(waiting := await self._scheduler.in_jobs(claimed), _IN_A_JOB)
                claimed = [key for key in claimed if key not in waiting]
                await asyncio.sleep(_POLL_SECONDS)
            questions = {key: questions[key] for key in claimed}

    def _is_missing(self, key: bytes, question: Question) -> bool:
        if (answer := self._answers.get(key)) is None:
            return True
        return not self._client.settings.batch and self._builder.wants_again(
            key, question, answer, packed=self._packed
        )

    async def _send(self, call: Call) -> Sequence[bytes]:
        """Returns the keys to try again, because another call has claimed some of them."""
        if fault := self._builder.too_long(call):
            self._errors |= dict.fromkeys(call.keys, MISALIGNED if call.packed else fault)
        elif self._client.settings.batch:
            stop = self._client.run.stop
            reason = (
                message("notes.not_reached", cause=stop.message) if stop else "the batch jobs gave no answer"
            )
            self._errors |= dict.fromkeys(call.keys, reason)
        elif (result := await self._client.send(call)) is None:
            return call.keys
        else:
            self._answers |= {  # As in the ledger, a failure does not replace a reply.
                key: answer
                for key, answer in result.answers.items()
                if not (answer.error and key in call.replacing and not call.replacing[key].error)
            }
            self._new.update(result.answers)
            self._calls += bool(result.answers)
            self._overhead += result.overhead
            if result.error:
                self._errors |= dict.fromkeys(call.keys, result.error)
        return ()
