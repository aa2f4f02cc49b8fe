"""Gets the answers for one chunk of pairs: from the ledger, from a call in flight, or by a new call."""

import asyncio
from collections.abc import Sequence

from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.usage import Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.matcher import Answered, usage_of
from pairwright.llm_match.providers.calls import MISALIGNED
from pairwright.llm_match.providers.client import LlmClient

_POLL_SECONDS = 0.1
_IN_A_JOB = "This pair waits in a batch job. Run the command with batch=true to collect it."


async def fetch_answers(pairs: Sequence[Pair], client: LlmClient) -> Answered:
    """In batch mode, only the ledger is read. Pairs whose pack failed are asked again one by one."""
    first = await _CachedFetch(client, packed=client.builder.pack > 1).fetch(pairs)
    again = [index for index, answer in enumerate(first.answers) if answer.error == MISALIGNED]
    if not again:
        return first
    second = await _CachedFetch(client, packed=False).fetch([pairs[i] for i in again])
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

    async def fetch(self, pairs: Sequence[Pair]) -> Answered:
        keys = [self._builder.key(pair, packed=self._packed) for pair in pairs]
        await self._obtain(dict(zip(keys, pairs, strict=True)))
        answers = [self._answers.get(key) or Answer(error=self._errors[key]) for key in keys]
        used = [self._answers[key] for key in keys if key in self._answers]
        usage = usage_of(used, [self._answers[key] for key in self._new], self._calls)
        return Answered(answers, usage + self._overhead)

    async def _obtain(self, questions: dict[bytes, Pair]) -> None:
        while questions:
            self._answers |= await self._scheduler.recall(list(questions))
            missing = {key: pair for key, pair in questions.items() if self._is_missing(key, pair)}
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

    def _is_missing(self, key: bytes, pair: Pair) -> bool:
        if (answer := self._answers.get(key)) is None:
            return True
        return not self._client.settings.batch and self._builder.wants_again(
            key, pair, answer, packed=self._packed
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
