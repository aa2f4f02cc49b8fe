"""From a finished job's result lines to the ledger. Lines come in any order, and are joined by their id."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from pairwright.llm_match.answer import Answer
from pairwright.llm_match.calls import answers_from, refusal
from pairwright.llm_match.completion import TokenCounts, read_completion
from pairwright.llm_match.failures import Action, CallFailed, provider_error
from pairwright.llm_match.jobs import Job, JobBook
from pairwright.llm_match.ledger import Ledger
from pairwright.llm_match.provider import Endpoint

_LINES_PER_TRANSACTION = 2000


@dataclass
class Harvest:
    calls: int = 0
    answers: int = 0
    cost: float = 0.0
    unaccounted: int = 0
    """Requests that may have been billed, at a cost that the results do not tell."""
    failures: dict[Action, CallFailed] = field(default_factory=dict)
    """One of each kind. Their requests are left unanswered."""


def record_results(
    lines: Iterable[bytes], job: Job, ledger: Ledger, endpoint: Endpoint, model: str, seconds_each: float
) -> Harvest:
    """Reading a file a second time, after a crash or beside another process, changes nothing."""
    book, harvest = JobBook(ledger), Harvest()
    remaining = (line for line in lines if line.strip())
    while some := list(islice(remaining, _LINES_PER_TRANSACTION)):
        with ledger.transaction():
            for line in some:
                try:
                    result = json.loads(line)
                    keys, words = book.take(job.number, result["custom_id"])
                except (ValueError, LookupError, TypeError):
                    harvest.unaccounted += 1
                    continue
                if keys and (answers := _answers(result, job, len(keys), words, endpoint, harvest)):
                    timed = (replace(answer, seconds=seconds_each) for answer in answers)
                    ledger.record(model, dict(zip(keys, timed, strict=True)))
                    harvest.calls += 1
                    harvest.answers += len(keys)
                    harvest.cost += sum(answer.cost or 0 for answer in answers)
    return harvest


def _answers(
    result: Any, job: Job, size: int, words: Any, endpoint: Endpoint, harvest: Harvest
) -> list[Answer]:
    response = result.get("response") or {}
    body = response.get("body")
    error = result.get("error") or (body.get("error") if isinstance(body, dict) else None)
    try:
        if isinstance(error, dict):
            raise provider_error(
                response.get("status_code"), error.get("code"), str(error.get("message")), {}
            )
        completion = read_completion(body)
    except CallFailed as failure:
        if failure.action is Action.FAIL_ROW:
            return refusal(endpoint.scrub(str(failure)), size, packed=bool(words))
        harvest.failures[failure.action] = failure
        harvest.unaccounted += failure.maybe_billed
        return []
    harvest.unaccounted += completion.counts is None
    counts, price = (
        (completion.counts, job.price) if completion.counts else (TokenCounts(input=0, output=0), None)
    )
    return answers_from(completion, counts, price, size, words)
