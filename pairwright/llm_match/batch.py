"""`batch=true`: missing answers are bought through the provider's batch jobs, at half price.

Each round submits what is missing, as far as the budget covers its worst case, and waits for the results.
"""

import asyncio
import json
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import IO, Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import Usage
from pairwright.llm_match.account import account_of
from pairwright.llm_match.batch_api import CHAT_PATH, FINISHED, BatchApi
from pairwright.llm_match.batch_results import Harvest, record_results
from pairwright.llm_match.buyer import Terms
from pairwright.llm_match.calls import Call
from pairwright.llm_match.estimate import missing_calls
from pairwright.llm_match.failures import Action, CallFailed, provider_error
from pairwright.llm_match.jobs import Job, JobBook, request_id
from pairwright.llm_match.provider import Provider
from pairwright.llm_match.questions import Questioner

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000  # OpenAI takes 200 MB, and DashScope 500.

_FRUITLESS_ROUNDS = 3
_NOT_WORTH_A_ROUND = 0.05
_LONGEST_POLL_SECONDS = 60

Chunks = Callable[[], Iterable[list[Pair]]]


@dataclass
class _Draft:
    """A job of this run: its requests, and the money reserved for each."""

    number: int
    file: IO[bytes]
    reserved: list[float] = field(default_factory=list)


class BatchRun:
    def __init__(self, questioner: Questioner, provider: Provider, terms: Terms, run: Run) -> None:
        self._questioner, self._provider, self._terms, self._run = questioner, provider, terms, run
        self._account = account_of(run)
        self._ledger, self._budget = self._account.ledger, self._account.budget
        self._book = JobBook(self._ledger)
        self._own_jobs: dict[int, _Draft] = {}
        self._currency = terms.price.currency if terms.price else None
        self._answers = self._calls = 0
        self._spent = 0.0
        self._last_failure = "no cause was given"
        self._sample_body: dict[str, Any] = {}

    async def buy(self, chunks: Chunks) -> Usage:
        """The answers go to the ledger. The usage returned corrects that of reading them from there."""
        self._api = BatchApi(self._provider.endpoint, self._terms.timeout, self._terms.limits.patience)
        try:
            await self._rounds(chunks)
        except CallFailed as failure:
            message = (
                f"The Batch API refused or did not answer: {self._provider.endpoint.scrub(str(failure))}"
            )
            if failure.action is Action.REJECT and not self._calls:
                raise InputError(message) from None
            await self._account.stop(message)
        except (sqlite3.OperationalError, OSError) as error:
            await self._account.stop(
                f"Cannot write to the ledger or a temporary file: {error}. Is the disk full?"
            )
        finally:
            for draft in self._own_jobs.values():
                draft.file.close()
            await self._api.close()
        price = self._terms.price
        spent = self._spent if price or not self._calls else None
        return Usage(calls=self._calls, reused=-self._answers, spent=spent, currency=self._currency)

    async def _rounds(self, chunks: Chunks) -> None:
        fruitless = 0
        while not self._run.stopped and fruitless < _FRUITLESS_ROUNDS:
            before = self._answers
            jobs, short_of_money = await self._submit_missing(chunks)
            if not jobs:
                if short_of_money:
                    await self._account.stop_for_budget(self._currency)
                return
            await self._wait_for(jobs)
            fruitless = fruitless + 1 if self._answers == before else 0
        if not self._answers:
            await self._account.stop(f"The batch jobs gave no answer. The last error: {self._last_failure}")

    async def _submit_missing(self, chunks: Chunks) -> tuple[set[int], bool]:
        """The jobs that hold this input's questions, and whether the budget left some out."""
        jobs: set[int] = set()
        draft: _Draft | None = None
        short_of_money = False
        exhausted = self._budget.left < _NOT_WORTH_A_ROUND * (self._budget.limit or 0)
        for chunk in chunks():
            with self._ledger.transaction():  # No other process can claim these questions meanwhile.
                jobs |= self._book.holding(self._questioner.possible_keys(chunk))
                ready = []
                for call in missing_calls(chunk, self._questioner, self._ledger, set()):
                    price = self._terms.price
                    worst_case = price.cost(call.worst_case(self._terms.thinking)) if price else 0.0
                    if short_of_money or exhausted or not self._budget.reserve(worst_case):
                        short_of_money = True
                        break
                    line = self._request_line(call)
                    if draft and (
                        len(draft.reserved) >= MOST_REQUESTS or draft.file.tell() + len(line) > MOST_BYTES
                    ):
                        ready.append(draft)
                        draft = None
                    draft = draft or self._open_draft()
                    draft.file.write(line)
                    draft.reserved.append(worst_case)
                    self._book.add(draft.number, call)
                    jobs.add(draft.number)
            for full in ready:
                await self._submit(full)
            await asyncio.sleep(0)  # Lets an interruption through.
        if draft:
            await self._submit(draft)
        return jobs, short_of_money

    def _request_line(self, call: Call) -> bytes:
        with_logprobs = self._provider.logprobs_in_batches and not call.packed
        self._sample_body = self._provider.body(call.messages, call.most_output, with_logprobs=with_logprobs)
        request = {
            "custom_id": request_id(call),
            "method": "POST",
            "url": CHAT_PATH,
            "body": self._sample_body,
        }
        return json.dumps(request, ensure_ascii=False).translate(_LINE_BREAKS).encode() + b"\n"

    def _open_draft(self) -> _Draft:
        number = self._book.open(self._provider.endpoint.url, self._provider.model, self._terms.price)
        self._own_jobs[number] = _Draft(number, tempfile.TemporaryFile())  # noqa: SIM115
        return self._own_jobs[number]

    async def _submit(self, draft: _Draft) -> None:
        file_id = await self._api.upload(draft.file)
        draft.file.close()
        self._book.note(draft.number, file_id)
        job_id = await self._api.create(file_id)
        self._book.note(draft.number, file_id, job_id)
        log.info(
            f"Submitted the batch job {job_id}, with {len(draft.reserved):,} requests. It may take 24 hours. "
            "You may stop this command: running it again picks the job up."
        )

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
            self._settle(number, None)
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
        endpoint = self._provider.endpoint
        seconds = (status.get("completed_at") or time.time()) - (status.get("created_at") or job.submitted_at)
        with tempfile.TemporaryFile() as results:
            for file_id in filter(None, (status.get("output_file_id"), status.get("error_file_id"))):
                await self._api.download(file_id, results)
            results.seek(0)
            model, each = (
                f"{self._provider.model} at {endpoint.identity}",
                seconds / max(self._book.size(job.number), 1),
            )
            harvest = record_results(results, job, self._ledger, endpoint, model, max(each, 0))
        self._book.close(job.number)
        self._answers += harvest.answers
        self._calls += harvest.calls
        self._spent += harvest.cost if job.number in self._own_jobs else 0
        # A request that the provider counts as done, but left out of its results, was billed all the same.
        harvest.unaccounted += max(
            (status.get("request_counts") or {}).get("completed", 0) - harvest.calls, 0
        )
        self._settle(job.number, harvest)
        log.info(f"The batch job {job.job_id} is {status['status']}, with {harvest.answers:,} answers.")
        await self._api.discard(job.file_id or "")
        await self._heed(job, status, harvest)

    def _settle(self, number: int, harvest: Harvest | None) -> None:
        if draft := self._own_jobs.pop(number, None):
            dearest = sorted(draft.reserved, reverse=True)
            for worst_case in dearest:
                self._budget.settle(worst_case, 0)
            self._budget.spent += (
                harvest.cost + sum(dearest[: harvest.unaccounted]) if harvest else sum(dearest)
            )

    async def _heed(self, job: Job, status: dict[str, Any], harvest: Harvest) -> None:
        """Stop where submitting again would be useless or unwanted."""
        failures = list(harvest.failures.values())
        for error in (status.get("errors") or {}).get("data") or []:
            failures.append(provider_error(400, error.get("code"), str(error.get("message")), {}))
        for failure in failures:
            self._last_failure = self._provider.endpoint.scrub(str(failure))
            adapted = failure.action is Action.REJECT and self._provider.adapt(self._sample_body, failure)
            if failure.action in (Action.STOP, Action.REJECT) and not adapted:
                await self._account.stop(f"The batch job {job.job_id} met an error: {self._last_failure}")
        if status["status"] == "cancelled":
            await self._account.stop(f"The batch job {job.job_id} was cancelled.")


# JSON leaves these bare, and some readers of JSON Lines would split a request at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
