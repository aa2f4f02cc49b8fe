"""Writes, submits, polls and collects batch jobs, and settles their cost with the budget."""

import asyncio
import json
import re
import tempfile
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import IO, Any

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.llm_match.billing.call import Call
from pairwright.llm_match.failures import Action, CallFailed
from pairwright.llm_match.providers.batch.api import CHAT_PATH, FINISHED, BatchApi
from pairwright.llm_match.providers.batch.jobs import Job, JobTable, request_id
from pairwright.llm_match.providers.batch.results import FailedRequest, FailureHistory, JobResults, is_probe
from pairwright.llm_match.providers.client import LlmClient
from pairwright.matchers.prices import TokenCounts

MOST_REQUESTS = 50_000
MOST_BYTES = 190_000_000  # OpenAI takes 200 MB, and DashScope 500.

_LONGEST_POLL_SECONDS = 60
_QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token limit", re.I)
# JSON leaves these bare, and some readers of JSON Lines would split a request at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@dataclass
class Draft:
    """A job of this run: its requests, and the money reserved for each."""

    number: int
    file: IO[bytes]
    reserved: list[float] = field(default_factory=list)
    worst_cases: dict[str, TokenCounts] = field(default_factory=dict)


class JobTracker:
    def __init__(self, client: LlmClient, failures: FailureHistory, job_size: int | None) -> None:
        self._client, self._provider, self._failures = client, client.provider, failures
        self._settings = settings = client.settings.as_billed()
        self.job_size = job_size
        """If it is set, jobs go one after another."""
        self._scheduler = client.scheduler
        self._ledger, self._budget = self._scheduler.ledger, self._scheduler.budget
        self.table = JobTable(self._ledger)
        self._api = BatchApi(self._provider.endpoint, settings.timeout, settings.limits.patience)
        self._own_jobs: dict[int, Draft] = {}
        self.answers, self.calls, self.spent = 0, 0, 0.0

    async def close(self) -> None:
        for draft in self._own_jobs.values():
            draft.file.close()
        await self._api.close()

    def count(self, keys: Collection[bytes], calls: int = 0, spent: float = 0) -> None:
        self.answers, self.calls, self.spent = (
            self.answers + len(keys),
            self.calls + calls,
            self.spent + spent,
        )
        self._client.builder.asked.update(keys)

    def has_room(self, drafts: list[Draft], call: Call) -> bool:
        if not drafts or len(drafts[-1].reserved) >= min(self.job_size or MOST_REQUESTS, MOST_REQUESTS):
            return False
        return drafts[-1].file.tell() + len(self._request_line(call)) <= MOST_BYTES

    def add(self, call: Call, drafts: list[Draft]) -> bool:
        """False if the budget does not cover it."""
        if not self._budget.reserve(worst_cost := self._settings.worst_cost(call)):
            return False
        if not self.has_room(drafts, call):
            number = self.table.open(self._provider.endpoint.url, self._provider.model, self._settings.price)
            self._own_jobs[number] = Draft(number, tempfile.TemporaryFile())  # noqa: SIM115
            drafts.append(self._own_jobs[number])
        draft = drafts[-1]
        draft.file.write(self._request_line(call))
        draft.reserved.append(worst_cost)
        draft.worst_cases[request_id(call)] = call.worst_case(self._settings.thinking)
        self.table.add(draft.number, call)
        return True

    def _request_line(self, call: Call) -> bytes:
        body = self._provider.body(call, self._provider.parameters)
        request = {"custom_id": request_id(call), "method": "POST", "url": CHAT_PATH, "body": body}
        return json.dumps(request, ensure_ascii=False).translate(_LINE_BREAKS).encode() + b"\n"

    async def submit(self, draft: Draft) -> None:
        file_id = await self._api.upload(draft.file)
        draft.file.close()
        self.table.note(draft.number, file_id)
        try:
            job_id = await self._api.create(file_id)
        except CallFailed as failure:
            if not _QUEUE_FULL.search(failure.message):
                raise
            self.table.close(draft.number)
            self._settle(draft.number, 0, 0)
            self._shrink_jobs(len(draft.reserved), failure)
            await self._api.discard(file_id)
            return
        self.table.note(draft.number, file_id, job_id)
        log.info(
            f"Submitted the batch job {job_id}, with {len(draft.reserved):,} requests. It may take 24 hours. "
            "You may stop this command: running it again picks the job up."
        )

    def _shrink_jobs(self, refused_size: int, failure: CallFailed) -> None:
        self._failures.last, size = self._provider.endpoint.scrubbed(failure), max(refused_size // 2, 1)
        if size < (self.job_size or refused_size + 1):
            self.job_size = size
            log.info(f"The provider's batch queue is full. Jobs go one after another, with job_size={size}.")

    async def wait_for(self, numbers: set[int]) -> list[JobResults]:
        pause = 0.1
        self._round_results: list[JobResults] = []
        while numbers := {number for number in numbers if await self._is_pending(number)}:
            if pause == _LONGEST_POLL_SECONDS:
                log.info(f"Waiting for {len(numbers)} batch job(s).")
            await asyncio.sleep(pause)
            pause = min(pause * 1.25, _LONGEST_POLL_SECONDS)
        return self._round_results

    async def _is_pending(self, number: int) -> bool:
        job = self.table.get(number)
        if job is None:  # Another process has collected it, at a cost that is unknown here.
            self._settle(number, 0, None)
            return False
        if job.endpoint != self._provider.endpoint.url:
            raise InputError(
                f"Some of these pairs wait in a batch job at {job.endpoint}. Collect it from there."
            )
        if job.job_id is None:
            return self._ledger.is_alive(job.owner) or await self._recover(job)
        if job.owner != self._ledger.owner and self._ledger.is_alive(job.owner):
            return True  # Its owner will collect it.
        try:
            status = await self._api.status(job.job_id)
        except CallFailed as failure:
            if failure.status != 404:
                raise
            # A wrong key gives 404 too, so a job is given up only after providers have deleted it.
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
            self.table.note(job.number, job.file_id, job_id)
        else:
            self.table.close(job.number)
        return bool(job_id)

    async def _collect(self, job: Job, status: dict[str, Any]) -> None:
        seconds = (status.get("completed_at") or time.time()) - (status.get("created_at") or job.submitted_at)
        draft, questions = self._own_jobs.get(job.number), self.table.size(job.number)
        worst_cases = draft.worst_cases if draft else {}
        outcome = JobResults(job, self._ledger, self._provider.endpoint, self._client.model, worst_cases)
        with tempfile.TemporaryFile() as results:
            for file_id in filter(None, (status.get("output_file_id"), status.get("error_file_id"))):
                await self._api.download(file_id, results)
            results.seek(0)
            outcome.read(results, max(seconds / max(questions, 1), 0))
        self._read_job_errors(job, status, list(worst_cases), len(worst_cases) or questions)
        self.table.close(job.number)
        self._round_results.append(outcome)
        self.count(outcome.recorded, outcome.calls, outcome.cost if draft else 0)
        # A request that the provider counts as done, but left out of its results, was billed all the same.
        left_out = max((status.get("request_counts") or {}).get("completed", 0) - outcome.calls, 0)
        self._settle(job.number, outcome.cost, outcome.unaccounted + left_out)
        log.info(f"The batch job {job.job_id} is {status['status']}, with {len(outcome.recorded):,} answers.")
        await self._api.discard(job.file_id or "")
        if outcome.overrun and self._client.run.budget is not None:
            await self._scheduler.stop("overbilled", outcome.overrun)
        if status["status"] == "cancelled":
            await self._scheduler.stop("requested", f"The batch job {job.job_id} was cancelled.")

    def _settle(self, number: int, cost: float, unaccounted: int | None) -> None:
        """The `unaccounted` costliest requests count at their worst case. None stands for all."""
        if draft := self._own_jobs.pop(number, None):
            costliest = sorted(draft.reserved, reverse=True)
            for worst_case in costliest:
                self._budget.settle(worst_case, 0)
            self._budget.spent += cost + sum(costliest[:unaccounted])

    def _read_job_errors(self, job: Job, status: dict[str, Any], requests: list[str], size: int) -> None:
        """Errors of a whole job. One that names a line is that request's, unless all lines have one."""
        errors = (status.get("errors") or {}).get("data") or []
        for error in errors:
            failure = CallFailed(Action.RETRY, f"{error.get('code')}: {error.get('message')}")
            failure = self._provider.endpoint.scrubbed(failure)
            self._failures.last, line = failure, error.get("line")
            if _QUEUE_FULL.search(failure.message):
                self._shrink_jobs(size, failure)
            elif line in range(1, len(requests) + 1) and len(errors) < size:
                keys, words = self.table.take(job.number, requests[line - 1])
                if keys and not is_probe(keys):
                    self._failures.rejected.append(FailedRequest(keys, bool(words), failure))
