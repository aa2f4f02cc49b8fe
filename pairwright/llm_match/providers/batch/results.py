"""From a finished job's result lines to the ledger. Lines come in any order, and are joined by their id."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.ledger import Ledger
from pairwright.llm_match.failures import Action, CallFailed, empty_reply, provider_error
from pairwright.llm_match.providers.batch.jobs import Job, JobTable
from pairwright.llm_match.providers.calls import answers_from, billed_counts, failed_answers, overrun
from pairwright.llm_match.providers.completion import read_completion
from pairwright.llm_match.providers.provider import Endpoint
from pairwright.llm_match.providers.requests import PROBE_KEY
from pairwright.matchers.prices import TokenCounts

_LINES_PER_TRANSACTION = 2000


@dataclass(frozen=True, slots=True)
class FailedRequest:
    keys: Sequence[bytes]
    packed: bool
    failure: CallFailed


@dataclass
class JobResults:
    """What one batch job answered, failed and cost."""

    job: Job
    ledger: Ledger
    endpoint: Endpoint
    model: str
    worst_cases: Mapping[str, TokenCounts]
    """By request. Known only for the jobs of this run."""
    calls: int = 0
    cost: float = 0.0
    unaccounted: int = 0
    """Requests that may have been billed, at a cost that the results do not tell."""
    recorded: list[bytes] = field(default_factory=list)
    answered: bool = False
    """Whether the model replied to any request, if only to a probe."""
    failed: list[FailedRequest] = field(default_factory=list)
    """They are left unanswered."""
    overrun: str | None = None

    def read(self, lines: Iterable[bytes], seconds_each: float) -> None:
        """Reading a file a second time, after a crash or beside another process, changes nothing."""
        table = JobTable(self.ledger)
        remaining = (line for line in lines if line.strip())
        while some := list(islice(remaining, _LINES_PER_TRANSACTION)):
            with self.ledger.transaction():
                for line in some:
                    try:
                        result = json.loads(line)
                        keys, words = table.take(self.job.number, result["custom_id"])
                    except (ValueError, LookupError, TypeError):
                        self.unaccounted += 1
                        continue
                    if keys and (answers := self._answers(result, keys, words)) and not is_probe(keys):
                        timed = (replace(answer, seconds=seconds_each) for answer in answers)
                        self.ledger.record(self.model, dict(zip(keys, timed, strict=True)))
                        self.recorded += keys

    def _answers(self, result: Any, keys: Sequence[bytes], words: Any) -> list[Answer]:
        response = result.get("response") or {}
        body, status = response.get("body"), response.get("status_code")
        error = result.get("error") or (body.get("error") if isinstance(body, dict) else None)
        try:
            if error or (status or 200) >= 400:
                error = error if isinstance(error, dict) else {"message": error or body}
                failure = provider_error(status, error.get("code"), str(error.get("message")), {})
                failure.maybe_billed &= status is not None  # Without a status, the request never ran.
                raise failure
            completion = read_completion(body)
        except CallFailed as failure:
            self.unaccounted += failure.maybe_billed
            if failure.action is Action.FAIL_ROW and not is_probe(keys):
                self.calls += 1
                return [*failed_answers(self.endpoint.scrubbed(failure), keys, packed=bool(words)).values()]
            self.failed.append(FailedRequest(keys, bool(words), self.endpoint.scrubbed(failure)))
            return []
        worst, price = self.worst_cases.get(result["custom_id"]), self.job.price
        if worst and price:
            self.overrun = self.overrun or overrun(completion, worst, price)
        counts = billed_counts(completion, worst) if worst else completion.counts
        answers = answers_from(
            completion, counts or TokenCounts(input=0, output=0), price if counts else None, len(keys), words
        )
        self.calls += 1
        self.cost += sum(answer.cost or 0 for answer in answers)
        if completion.is_empty:
            self.failed.append(FailedRequest(keys, bool(words), empty_reply()))
            return []
        self.answered = True
        return answers


def is_probe(keys: Sequence[bytes]) -> bool:
    return keys[0].startswith(PROBE_KEY)
