"""`batch=true`: missing answers come from the provider's batch jobs, at half price.

Each round submits what is missing, as far as the budget covers its worst case, and waits for the results.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Sequence

from pairwright.core.errors import InputError
from pairwright.core.usage import Usage
from pairwright.llm_match.failures import Action, CallFailed, is_transient
from pairwright.llm_match.matcher import usage_of
from pairwright.llm_match.providers.batch.results import FailedRequest, FailureHistory
from pairwright.llm_match.providers.batch.tracker import Draft, JobTracker
from pairwright.llm_match.providers.client import CallResult, LlmClient
from pairwright.llm_match.providers.completion import failed_answers
from pairwright.llm_match.providers.estimate import missing_calls
from pairwright.prompts.prompt import Question

_ROUNDS_WITHOUT_PROGRESS = 3
_MOST_LIVE_CALLS = 5
_LEAST_BUDGET_SHARE_FOR_A_ROUND = 0.05

Chunks = Callable[[], Iterable[Sequence[Question]]]


class BatchRun:
    def __init__(self, client: LlmClient, job_size: int | None) -> None:
        self._client, self._builder, self._settings = client, client.builder, client.settings
        self._run, self._scheduler = client.run, client.scheduler
        self._ledger, self._budget = self._scheduler.ledger, self._scheduler.budget
        self._failures = FailureHistory()
        self._jobs = JobTracker(client, self._failures, job_size)
        self._live_calls = 0
        # A budget needs to see that the server keeps to the limit on output.
        self._needs_live_call = not client.provider.documented or client.run.budget is not None
        self._needs_probe = False

    async def run(self, chunks: Chunks) -> Usage:
        """The answers go to the ledger. The usage returned corrects that of reading them from there."""
        self._run.check_may_send()  # Jobs do not pass through `RequestScheduler.admit`.
        jobs = self._jobs
        try:
            await self._rounds(chunks)
        except CallFailed as failure:
            message = (
                f"The Batch API refused or did not answer: {self._client.provider.endpoint.scrubbed(failure)}"
            )
            if failure.action is Action.REJECT and jobs.calls <= self._live_calls:
                raise InputError(message) from None
            await self._scheduler.stop("outage" if is_transient(failure) else "refused", message)
        except sqlite3.Error as error:
            await self._scheduler.stop("ledger", self._ledger.report(error))
        except OSError as error:
            await self._scheduler.stop(
                "disk", f"Cannot write to a temporary file: {error}. Is the disk full?"
            )
        finally:
            await jobs.close()
        spent = jobs.spent if self._settings.price or not jobs.calls else None
        return Usage(calls=jobs.calls, reused=-jobs.answers, spent=spent, currency=self._settings.currency)

    async def _rounds(self, chunks: Chunks) -> None:
        without_progress = 0.0
        while not self._run.stop:
            before = (self._jobs.answers, self._jobs.job_size)
            jobs, over_budget = await self._submit_missing(chunks)
            if not jobs:
                if over_budget:
                    await self._scheduler.stop_for_budget(self._settings.currency)
                return
            round_results = await self._jobs.wait_for(jobs)
            for request in self._failures.review(round_results):
                self._give_up(request)
            if refusal := self._failures.refusal_of_all(round_results):
                await self._scheduler.stop("refused", f"The batch jobs were refused: {refusal}")
            changed = (self._jobs.answers, self._jobs.job_size) != before
            refused = any(each.failure.refused for outcome in round_results for each in outcome.failed)
            answered = any(outcome.answered for outcome in round_results)
            self._needs_probe = refused or not changed
            self._needs_live_call |= refused and not answered
            # Where only the probe is answered, the failing requests are given up after a few rounds.
            without_progress = 0 if changed else without_progress + (0.25 if answered else 1)
            # This is not progress: an error in every line may be reported one line at a time.
            while self._failures.rejected:
                self._give_up(self._failures.rejected.pop())
            if without_progress >= _ROUNDS_WITHOUT_PROGRESS:
                last = self._failures.last
                message = f"The batch jobs gave no answer. The last error: {last or 'no cause was given'}"
                await self._scheduler.stop("refused" if last and last.refused else "outage", message)

    def _give_up(self, request: FailedRequest) -> None:
        self._ledger.record(
            self._client.model, failed_answers(request.failure, request.keys, packed=request.packed)
        )
        self._jobs.count(request.keys)

    async def _send_live_call(self, chunk: Sequence[Question]) -> None:
        """A live call finds the parameters that the model takes. A wrong one would fail a whole job."""
        for call in missing_calls(chunk, self._client, set()):
            if self._parameters_are_checked:
                return
            result = await self._client.send(call) or CallResult()
            answers = result.answers
            usage = usage_of(answers.values(), answers.values(), bool(answers)) + result.overhead
            self._live_calls += usage.calls
            self._jobs.count(answers, usage.calls, usage.spent or 0)

    @property
    def _parameters_are_checked(self) -> bool:
        tried = self._client.has_answered or self._live_calls >= _MOST_LIVE_CALLS
        return tried or not self._needs_live_call or bool(self._run.stop)

    async def _submit_missing(self, chunks: Chunks) -> tuple[set[int], bool]:
        """The jobs that hold this input's questions, and whether the budget left some out."""
        jobs: set[int] = set()
        drafts: list[Draft] = []
        over_budget = full = probed = False
        exhausted = self._budget.left < _LEAST_BUDGET_SHARE_FOR_A_ROUND * (self._budget.limit or 0)
        for chunk in chunks():
            if not self._parameters_are_checked:
                await self._send_live_call(chunk)
            if self._run.stop or full:
                break
            with self._ledger.transaction():  # No other process can claim these questions meanwhile.
                jobs |= self._jobs.table.holding(self._builder.possible_keys(chunk))
                for call in missing_calls(chunk, self._client, set()):
                    if full := bool(self._jobs.job_size and jobs and not self._jobs.has_room(drafts, call)):
                        break
                    if over_budget := over_budget or exhausted or not self._jobs.add(call, drafts):
                        break
                    if self._needs_probe and not probed and call.keys[0] in self._failures.unresolved:
                        probed = self._jobs.add(self._builder.probe(call), drafts)
                    jobs.update(draft.number for draft in drafts)
            while len(drafts) > 1:
                await self._jobs.submit(drafts.pop(0))
            await asyncio.sleep(0)  # Lets an interruption through.
        if drafts:
            await self._jobs.submit(drafts[0])
        return jobs, over_budget
