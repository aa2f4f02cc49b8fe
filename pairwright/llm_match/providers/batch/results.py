"""From a finished job's result lines to the ledger. Lines come in any order, and are joined by their id."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from pairwright.llm_match.answer import Answer
from pairwright.llm_match.billing.ledger import Ledger
from pairwright.llm_match.failures import Action, CallFailed, empty_reply, provider_error
from pairwright.llm_match.providers.batch.jobs import Job, JobTable
from pairwright.llm_match.providers.completion import (
    answers_from,
    billed_counts,
    failed_answers,
    overrun,
    read_completion,
)
from pairwright.llm_match.providers.provider import Endpoint
from pairwright.llm_match.providers.requests import PROBE_KEY
from pairwright.matchers.prices import TokenCounts

_LINES_PER_TRANSACTION = 2000

_MOST_FAILURES = 3
_MOST_REFUSALS = 2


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


class FailureHistory:
    """Decides from the other requests' results whether a failure affects one request or all.

    A round that resubmits failed requests may carry a probe, so that there is another request.
    """

    def __init__(self) -> None:
        self.unresolved: set[bytes] = set()
        """The keys whose requests have failed."""
        self.last: CallFailed | None = None
        self.rejected: list[FailedRequest] = []
        """Requests that the provider named when it rejected a whole job."""
        self._counts: Counter[tuple[bytes, object]] = Counter()

    def review(self, round_results: Sequence[JobResults]) -> list[FailedRequest]:
        """The requests of this round that fail alone. None is given up while others still recover."""
        recovered = self.unresolved.intersection(key for outcome in round_results for key in outcome.recorded)
        self.unresolved -= recovered
        others_answered = any(outcome.answered for outcome in round_results)
        failing_alone = []
        for request in (request for outcome in round_results for request in outcome.failed):
            self.last = failure = request.failure
            if is_probe(request.keys):
                continue
            self.unresolved.update(request.keys)
            counted_as = (request.keys[0], failure.kind)
            self._counts[counted_as] += others_answered
            most = _MOST_REFUSALS if failure.refused else _MOST_FAILURES
            if others_answered and not recovered and self._counts[counted_as] >= most:
                failing_alone.append(request)
        return failing_alone

    @staticmethod
    def refusal_of_all(round_results: Sequence[JobResults]) -> CallFailed | None:
        """The probe's error, if it shows a bad key or an unpaid bill and nothing else was answered."""
        probes = (each.failure for outcome in round_results for each in outcome.failed if is_probe(each.keys))
        stop = next((failure for failure in probes if failure.action is Action.STOP), None)
        return None if any(outcome.answered for outcome in round_results) else stop
