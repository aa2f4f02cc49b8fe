"""Answers for one chunk: from the ledger, from whoever is buying them already, or newly bought."""

import asyncio
from collections.abc import Sequence

from pairwright.core.pair import Pair
from pairwright.core.runs.run import Run
from pairwright.core.usage import Usage
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.scheduler import RequestScheduler
from pairwright.llm_match.matcher import Answered, usage_of
from pairwright.llm_match.providers.calls import MISALIGNED, Call
from pairwright.llm_match.providers.client import LlmClient
from pairwright.llm_match.providers.requests import RequestBuilder

_POLL_SECONDS = 0.1
_IN_A_JOB = "This pair waits in a batch job. Run the command with batch=true to collect it."


async def gather_answers(
    pairs: Sequence[Pair],
    builder: RequestBuilder,
    scheduler: RequestScheduler,
    client: LlmClient | None,
    run: Run,
) -> Answered:
    """Without a `buyer`, only the ledger is consulted."""
    first = await _CachedFetch(builder, scheduler, client, run, packed=builder.pack > 1).fetch(pairs)
    again = [index for index, answer in enumerate(first.answers) if answer.error == MISALIGNED]
    if not again:
        return first
    second = await _CachedFetch(builder, scheduler, client, run, packed=False).fetch(
        [pairs[i] for i in again]
    )
    for index, answer in zip(again, second.answers, strict=True):
        first.answers[index] = answer
    return Answered(first.answers, first.usage + second.usage)


class _CachedFetch:
    def __init__(
        self,
        builder: RequestBuilder,
        scheduler: RequestScheduler,
        client: LlmClient | None,
        run: Run,
        *,
        packed: bool,
    ) -> None:
        self._builder, self._scheduler, self._client, self._run = builder, scheduler, client, run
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
        return Answered(answers, usage_of(keys, self._answers, self._new, self._calls) + self._overhead)

    async def _obtain(self, questions: dict[bytes, Pair]) -> None:
        while questions:
            self._answers |= await self._scheduler.recall(list(questions))
            missing = {key: pair for key, pair in questions.items() if self._is_missing(key, pair)}
            calls = self._builder.calls(missing, self._answers, packed=self._packed)
            tasks = [asyncio.create_task(self._settle(call)) for call in calls]
            try:
                contested = [key for keys in await asyncio.gather(*tasks) for key in keys]
            finally:
                for task in tasks:
                    task.cancel()
            if contested:
                self._errors |= dict.fromkeys(waiting := await self._scheduler.in_jobs(contested), _IN_A_JOB)
                contested = [key for key in contested if key not in waiting]
                await asyncio.sleep(_POLL_SECONDS)
            questions = {key: questions[key] for key in contested}

    def _is_missing(self, key: bytes, pair: Pair) -> bool:
        if (answer := self._answers.get(key)) is None:
            return True
        return bool(self._client) and self._builder.wants_again(key, pair, answer, packed=self._packed)

    async def _settle(self, call: Call) -> Sequence[bytes]:
        """Returns the keys to try again, because someone else holds some of them."""
        if fault := self._builder.too_long(call):
            self._errors |= dict.fromkeys(call.keys, MISALIGNED if call.packed else fault)
        elif self._client is None:
            reason = (
                f"not reached: {self._run.stopped}" if self._run.stopped else "the batch jobs gave no answer"
            )
            self._errors |= dict.fromkeys(call.keys, reason)
        else:
            purchase = await self._client.buy(call)
            if purchase.taken:
                return call.keys
            self._answers |= {  # As in the ledger, a failure does not replace a reply.
                key: answer
                for key, answer in purchase.bought.items()
                if not (answer.error and key in call.replacing and not call.replacing[key].error)
            }
            self._new.update(purchase.bought)
            self._calls += bool(purchase.bought)
            self._overhead += purchase.overhead
            if purchase.error:
                self._errors |= dict.fromkeys(call.keys, purchase.error)
        return ()
