"""`batch=true`: missing answers are bought through the provider's batch jobs, at half price.

Each round submits what is missing, as far as the budget covers its worst case, and waits for the results.
"""

import asyncio
import json
import re
import sqlite3
import tempfile
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import IO, Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import Usage
from pairwright.llm_match.billing.jobs import Job, JobBook, request_id
from pairwright.llm_match.billing.scheduler import scheduler_of
from pairwright.llm_match.matcher import usage_of
from pairwright.llm_match.providers.attempts import CallSettings
from pairwright.llm_match.providers.batch.api import CHAT_PATH, FINISHED, BatchApi
from pairwright.llm_match.providers.batch.failures import Failures
from pairwright.llm_match.providers.batch.results import FailedRequest, Harvest, is_probe
from pairwright.llm_match.providers.calls import Call, failed_answers
from pairwright.llm_match.providers.client import LlmClient
from pairwright.llm_match.providers.completion import TokenCounts
from pairwright.llm_match.providers.estimate import missing_calls
from pairwright.llm_match.providers.failures import Action, CallFailed
from pairwright.llm_match.providers.requests import RequestBuilder

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000  # OpenAI takes 200 MB, and DashScope 500.

_FRUITLESS_ROUNDS = 3
_MOST_LIVE_CALLS = 5
_NOT_WORTH_A_ROUND = 0.05
_LONGEST_POLL_SECONDS = 60
_QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token limit", re.I)

Chunks = Callable[[], Iterable[list[Pair]]]


@dataclass
class _Draft:
    """A job of this run: its requests, and the money reserved for each."""

    number: int
    file: IO[bytes]
    reserved: list[float] = field(default_factory=list)
    worst_cases: dict[str, TokenCounts] = field(default_factory=dict)


class BatchRun:
    def __init__(
        self, builder: RequestBuilder, client: LlmClient, terms: CallSettings, run: Run, job_size: int | None
    ) -> None:
        """With a `job_size`, jobs go one after another."""
        self._builder, self._provider, self._terms, self._run = builder, client.provider, terms, run
        self._client, self._job_size = client, job_size
        self._scheduler = scheduler_of(run)
        self._ledger, self._budget = self._scheduler.ledger, self._scheduler.budget
        self._book = JobBook(self._ledger)
        self._model = client.model
        self._own_jobs: dict[int, _Draft] = {}
        self._currency = terms.price.currency if terms.price else None
        self._answers = self._calls = self._live_calls = 0
        self._spent = 0.0
        self._harvests: list[Harvest] = []
        self._failures = Failures()
        # A budget needs to see that the server keeps to the limit on output.
        self._needs_live_call = not self._provider.documented or run.budget is not None
        self._needs_probe = False
        self._rejected: list[FailedRequest] = []

    async def buy(self, chunks: Chunks) -> Usage:
        """The answers go to the ledger. The usage returned corrects that of reading them from there."""
        self._api = BatchApi(self._provider.endpoint, self._terms.timeout, self._terms.limits.patience)
        try:
            await self._rounds(chunks)
        except CallFailed as failure:
            message = f"The Batch API refused or did not answer: {self._scrubbed(failure)}"
            if failure.action is Action.REJECT and self._calls <= self._live_calls:
                raise InputError(message) from None
            await self._scheduler.stop(message)
        except sqlite3.Error as error:
            await self._scheduler.stop(self._ledger.report(error))
        except OSError as error:
            await self._scheduler.stop(f"Cannot write to a temporary file: {error}. Is the disk full?")
        finally:
            for draft in self._own_jobs.values():
                draft.file.close()
            await self._api.close()
        price = self._terms.price
        spent = self._spent if price or not self._calls else None
        return Usage(calls=self._calls, reused=-self._answers, spent=spent, currency=self._currency)

    async def _rounds(self, chunks: Chunks) -> None:
        fruitless = 0.0
        while not self._run.stopped:
            before, self._harvests = (self._answers, self._job_size), []
            jobs, short_of_money = await self._submit_missing(chunks)
            if not jobs:
                if short_of_money:
                    await self._scheduler.stop_for_budget(self._currency)
                return
            await self._wait_for(jobs)
            for request in self._failures.review(self._harvests):
                self._give_up(request)
            if refusal := self._failures.refusal_of_all(self._harvests):
                await self._scheduler.stop(f"The batch jobs were refused: {self._scrubbed(refusal)}")
            changed = (self._answers, self._job_size) != before
            refused = any(each.failure.refused for harvest in self._harvests for each in harvest.failed)
            answered = any(harvest.answered for harvest in self._harvests)
            self._needs_probe = refused or not changed
            self._needs_live_call |= refused and not answered
            # Where only the probe is answered, the failing requests are given up after a few rounds.
            fruitless = 0 if changed else fruitless + (0.25 if answered else 1)
            while self._rejected:  # This is no progress: a fault of every line may be reported line by line.
                self._give_up(self._rejected.pop())
            if fruitless >= _FRUITLESS_ROUNDS:
                cause = self._scrubbed(self._failures.last or "no cause was given")
                await self._scheduler.stop(f"The batch jobs gave no answer. The last error: {cause}")

    def _scrubbed(self, failure: object) -> str:
        return self._provider.endpoint.scrub(str(failure))

    def _give_up(self, request: FailedRequest) -> None:
        keys, failure = request.keys, request.failure
        answers = failed_answers(failure, self._scrubbed(failure), len(keys), packed=request.packed)
        self._ledger.record(self._model, dict(zip(keys, answers, strict=True)))
        self._count(keys)

    def _count(self, keys: Collection[bytes]) -> None:
        self._answers += len(keys)
        self._builder.asked.update(keys)

    async def _buy_first(self, chunk: list[Pair]) -> None:
        """A live call finds the parameters that the model takes. A wrong one would fail a whole job."""
        for call in missing_calls(chunk, self._builder, self._ledger, set()):
            if self._is_settled:
                return
            purchase = await self._client.buy(call)
            bought = purchase.bought
            usage = usage_of(list(bought), bought, set(bought), bool(bought)) + purchase.overhead
            self._live_calls += usage.calls
            self._calls += usage.calls
            self._spent += usage.spent or 0
            self._count(bought)

    @property
    def _is_settled(self) -> bool:
        tried = self._client.has_answered or self._live_calls >= _MOST_LIVE_CALLS
        return tried or not self._needs_live_call or bool(self._run.stopped)

    async def _submit_missing(self, chunks: Chunks) -> tuple[set[int], bool]:
        """The jobs that hold this input's questions, and whether the budget left some out."""
        jobs: set[int] = set()
        drafts: list[_Draft] = []
        short_of_money = full = probed = False
        exhausted = self._budget.left < _NOT_WORTH_A_ROUND * (self._budget.limit or 0)
        for chunk in chunks():
            if not self._is_settled:
                await self._buy_first(chunk)
            if self._run.stopped or full:
                break
            with self._ledger.transaction():  # No other process can claim these questions meanwhile.
                jobs |= self._book.holding(self._builder.possible_keys(chunk))
                for call in missing_calls(chunk, self._builder, self._ledger, set()):
                    if full := bool(
                        self._job_size and jobs and not (drafts and self._has_room(drafts[-1], call))
                    ):
                        break
                    if short_of_money := short_of_money or exhausted or not self._add(call, drafts):
                        break
                    if self._needs_probe and not probed and call.keys[0] in self._failures.unresolved:
                        probed = self._add(self._builder.probe(call), drafts)
                    jobs.update(draft.number for draft in drafts)
            while len(drafts) > 1:
                await self._submit(drafts.pop(0))
            await asyncio.sleep(0)  # Lets an interruption through.
        if drafts:
            await self._submit(drafts[0])
        return jobs, short_of_money

    def _has_room(self, draft: _Draft, call: Call) -> bool:
        most = min(self._job_size or MOST_REQUESTS, MOST_REQUESTS)
        return len(draft.reserved) < most and draft.file.tell() + len(self._request_line(call)) <= MOST_BYTES

    def _add(self, call: Call, drafts: list[_Draft]) -> bool:
        """False if the budget does not cover it."""
        if not self._budget.reserve(worst_cost := self._terms.worst_cost(call)):
            return False
        if not (drafts and self._has_room(drafts[-1], call)):
            number = self._book.open(self._provider.endpoint.url, self._provider.model, self._terms.price)
            self._own_jobs[number] = _Draft(number, tempfile.TemporaryFile())  # noqa: SIM115
            drafts.append(self._own_jobs[number])
        draft = drafts[-1]
        draft.file.write(self._request_line(call))
        draft.reserved.append(worst_cost)
        draft.worst_cases[request_id(call)] = call.worst_case(self._terms.thinking)
        self._book.add(draft.number, call)
        return True

    def _request_line(self, call: Call) -> bytes:
        body = self._provider.body(call, self._provider.parameters)
        request = {"custom_id": request_id(call), "method": "POST", "url": CHAT_PATH, "body": body}
        return json.dumps(request, ensure_ascii=False).translate(_LINE_BREAKS).encode() + b"\n"

    async def _submit(self, draft: _Draft) -> None:
        file_id = await self._api.upload(draft.file)
        draft.file.close()
        self._book.note(draft.number, file_id)
        try:
            job_id = await self._api.create(file_id)
        except CallFailed as failure:
            if not _QUEUE_FULL.search(str(failure)):
                raise
            self._book.close(draft.number)
            self._settle(draft.number, 0, 0)
            self._shrink_jobs(len(draft.reserved), failure)
            await self._api.discard(file_id)
            return
        self._book.note(draft.number, file_id, job_id)
        log.info(
            f"Submitted the batch job {job_id}, with {len(draft.reserved):,} requests. It may take 24 hours. "
            "You may stop this command: running it again picks the job up."
        )

    def _shrink_jobs(self, refused_size: int, failure: CallFailed) -> None:
        self._failures.last, size = failure, max(refused_size // 2, 1)
        if size < (self._job_size or refused_size + 1):
            self._job_size = size
            log.info(f"The provider's batch queue is full. Jobs go one after another, with job_size={size}.")

    async def _wait_for(self, numbers: set[int]) -> None:
        pause = 0.1
        while numbers := {number for number in numbers if await self._is_pending(number)}:
            if pause == _LONGEST_POLL_SECONDS:
                log.info(f"Waiting for {len(numbers)} batch job(s).")
            await asyncio.sleep(pause)
            pause = min(pause * 1.25, _LONGEST_POLL_SECONDS)

    async def _is_pending(self, number: int) -> bool:
        job = self._book.get(number)
        if job is None:  # Another process has collected it, at a cost that is unknown here.
            self._settle(number, 0, None)
            return False
        if job.endpoint != self._provider.endpoint.url:
            raise InputError(
                f"Some of these pairs wait in a batch job at {job.endpoint}. Collect it from there."
            )
        if job.job_id is None:
            return self._ledger.is_alive(job.owner) or await self._recover(job)
        if (
            number not in self._own_jobs
            and job.owner != self._ledger.owner
            and self._ledger.is_alive(job.owner)
        ):
            return True  # Its owner will collect it.
        try:
            status = await self._api.status(job.job_id)
        except CallFailed as failure:
            if not str(failure).startswith("404"):
                raise
            # A wrong key gives 404 too, so only a job past the provider's memory is given up.
            if time.time() - job.submitted_at < 30 * 86_400:
                raise CallFailed(
                    Action.STOP, f"it does not know the job {job.job_id}. Is this the same key?"
                ) from None
            status = {"status": "expired"}
        if status.get("status") not in FINISHED:
            return True
        await self._collect(job, status)
        return False

    async def _recover(self, job: Job) -> bool:
        """Its owner died while submitting it. The provider knows whether it got through."""
        job_id = await self._api.find(job.file_id) if job.file_id else None
        if job.file_id and job_id:
            self._book.note(job.number, job.file_id, job_id)
        else:
            self._book.close(job.number)
        return bool(job_id)

    async def _collect(self, job: Job, status: dict[str, Any]) -> None:
        seconds = (status.get("completed_at") or time.time()) - (status.get("created_at") or job.submitted_at)
        draft, questions = self._own_jobs.get(job.number), self._book.size(job.number)
        worst_cases = draft.worst_cases if draft else {}
        harvest = Harvest(job, self._ledger, self._provider.endpoint, self._model, worst_cases)
        with tempfile.TemporaryFile() as results:
            for file_id in filter(None, (status.get("output_file_id"), status.get("error_file_id"))):
                await self._api.download(file_id, results)
            results.seek(0)
            harvest.read(results, max(seconds / max(questions, 1), 0))
        self._heed_errors(job, status, list(worst_cases), len(worst_cases) or questions)
        self._book.close(job.number)
        self._harvests.append(harvest)
        self._count(harvest.recorded)
        self._calls += harvest.calls
        self._spent += harvest.cost if draft else 0
        # A request that the provider counts as done, but left out of its results, was billed all the same.
        left_out = max((status.get("request_counts") or {}).get("completed", 0) - harvest.calls, 0)
        self._settle(job.number, harvest.cost, harvest.unaccounted + left_out)
        log.info(f"The batch job {job.job_id} is {status['status']}, with {len(harvest.recorded):,} answers.")
        await self._api.discard(job.file_id or "")
        if harvest.overrun and self._run.budget is not None:
            await self._scheduler.stop(harvest.overrun)
        if status["status"] == "cancelled":
            await self._scheduler.stop(f"The batch job {job.job_id} was cancelled.")

    def _settle(self, number: int, cost: float, unaccounted: int | None) -> None:
        """The `unaccounted` dearest requests count at their worst case. None stands for all."""
        if draft := self._own_jobs.pop(number, None):
            dearest = sorted(draft.reserved, reverse=True)
            for worst_case in dearest:
                self._budget.settle(worst_case, 0)
            self._budget.spent += cost + sum(dearest[:unaccounted])

    def _heed_errors(self, job: Job, status: dict[str, Any], requests: list[str], size: int) -> None:
        """Errors of a whole job. One that names a line is that request's, unless all lines have one."""
        errors = (status.get("errors") or {}).get("data") or []
        for error in errors:
            failure = CallFailed(Action.RETRY, f"{error.get('code')}: {error.get('message')}")
            self._failures.last, line = failure, error.get("line")
            if _QUEUE_FULL.search(str(failure)):
                self._shrink_jobs(size, failure)
            elif line in range(1, len(requests) + 1) and len(errors) < size:
                keys, words = self._book.take(job.number, requests[line - 1])
                if keys and not is_probe(keys):
                    self._rejected.append(FailedRequest(keys, bool(words), failure))


# JSON leaves these bare, and some readers of JSON Lines would split a request at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
