"""`compare --corpus`: indexes and matchers, measured on their rankings of a whole corpus."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pairwright.core.messages import message, translate
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.text import Language, language_of
from pairwright.core.usage import Usage
from pairwright.eval.comparison import check_bar
from pairwright.eval.costs import Rates
from pairwright.eval.pages import Report
from pairwright.eval.provenance import environment
from pairwright.eval.retrieval import DEEPEST, METRICS, SHOWN, query_metrics
from pairwright.eval.statistics import SIGNIFICANCE, holm, measure_means, paired_means
from pairwright.eval.terms import shortened
from pairwright.search.base import BaseIndex
from pairwright.search.fusion import falling
from pairwright.search.passages import PassageIndex
from pairwright.storage.migrations import VERSIONS
from pairwright.tables.corpus import Passage, whole_files
from pairwright.tables.qrels import Qrels

_HEADLINE = METRICS[0]
_QUERIES_TIMED = 15
_WORST_QUERIES, _PASSAGES_SHOWN = 10, 3
_FEW_QUERIES = 30


@dataclass(frozen=True, eq=False)
class Searched:
    """One index's answers to all the queries."""

    rankings: list[list[str]]
    scores: list[list[float]]
    errors: list[str | None]
    usage: Usage
    """Its reranker's."""
    seconds: float
    machine_seconds: float
    latency: float | None
    best_of_files: Sequence[Mapping[str, Passage]] = ()
    """Where files are ranked: for each query, each file's best passage."""

    def by_file(self, passages: Mapping[str, Passage]) -> "Searched":
        best, kept = [dict[str, Passage]() for _ in self.rankings], [list[float]() for _ in self.rankings]
        for files, own, keys, scores in zip(best, kept, self.rankings, self.scores, strict=True):
            for key, score in zip(keys, scores, strict=True):
                passage = passages.get(key) or Passage(key, "", file=key)  # An index may be out of date.
                if files.setdefault(passage.file, passage) is passage:
                    own.append(score)
        return replace(self, rankings=list(map(list, best)), scores=kept, best_of_files=best)


def search_all(name: str, index: BaseIndex, texts: Sequence[str], run: Run) -> Searched:
    """A paid answer counts with the time that it took when it was bought."""
    is_paid = bool(index.reranker and index.reranker.capabilities.costs_money)
    alone = index.without_reranker() if is_paid else index
    timed = [_seconds(alone, text, run) for text in [texts[0], *texts[:_QUERIES_TIMED]]][1:]
    before, started, rankings, scores, errors = index.usage, time.perf_counter(), [], [], []
    for found in index.stream(texts, top=DEEPEST, run=run, what=f"Searching with {name}"):
        rankings.append([hit.key for hit in found.hits])
        scores.append(falling(np.array([hit.score for hit in found.hits])).tolist())
        errors.append(found.error)
    seconds, usage = time.perf_counter() - started, _since(before, index.usage)
    if not is_paid:
        return Searched(rankings, scores, errors, usage, seconds, seconds, median(timed))
    own = median(timed) * len(texts)
    return Searched(rankings, scores, errors, usage, own + usage.seconds, own + usage.machine_seconds, None)


def _since(before: Usage, after: Usage) -> Usage:
    amounts = ("calls", "reused", "seconds", "machine_seconds", "cost")
    known = {name: value for name in amounts if (value := getattr(after, name)) is not None}
    return replace(after, **{name: value - getattr(before, name) for name, value in known.items()})


def _seconds(index: BaseIndex, text: str, run: Run) -> float:
    started = time.perf_counter()
    index.search([text], top=SHOWN, run=run)
    return time.perf_counter() - started


def compare_indexes(
    indexes: Mapping[str, BaseIndex], queries: Mapping[str, str], qrels: Qrels, run: Run, *, name: str,
    passages: Sequence[Passage] = (), by_file: bool = False, written: bool = False,
    units: ArrayLike | None = None, notes: Sequence[str] = (), warnings: Sequence[str] = (),
    language: Language | None = None, currency: str | None = None, hour_price: float | None = None,
    fail_under: float | None = None,
) -> Report:  # fmt: skip
    """On the queries of `qrels`. `name` is their file's, and `written` says that an LLM wrote them.

    The queries of one of the `units` are not independent. `passages` are by default the first index's.
    With `by_file`, the qrels name documents, each of which ranks where its best passage does.
    """
    texts, grades = [queries[key] for key in qrels], list(qrels.values())
    passages = passages or next(each.passages for each in indexes.values() if isinstance(each, PassageIndex))
    language, by_id = language or language_of(texts), {each.id: each for each in passages}
    results = {label: search_all(label, index, texts, run) for label, index in indexes.items()}
    if by_file:
        results = {label: each.by_file(by_id) for label, each in results.items()}
        by_id = {each.id: each for each in whole_files(passages)}
        notes = [*notes, message("retrieval.by_file")]
    rates = Rates.settle(currency, hour_price, [each.usage.currency for each in results.values()])
    values = [query_metrics(each.rankings, grades) for each in results.values()]
    rows = [
        _row(translate(label, language), indexes[label], result, own, rates, units)
        | {"name": str(label), "worst_queries": _worst(result, own, queries, qrels, by_id)}
        for (label, result), own in zip(results.items(), values, strict=True)
    ]
    # One that was stopped halfway has not lost.
    ranked = [at for at, row in enumerate(rows) if not (run.stop and row["failed"])] or range(len(rows))
    _set_standings([rows[at] for at in ranked], [values[at] for at in ranked], units)
    stop = [message("report.stopped_early", cause=run.stop.message)] if run.stop else []
    cautions = [*stop, *warnings, *_warnings(rows, results, qrels, written)]
    report = Report(
        recommendation=_recommendation(rows, language),
        format_version=VERSIONS["report.json"],
        language=language,
        measured_on="written" if written else "qrels",
        metric=_HEADLINE,
        test={
            "name": name, "queries": len(qrels), "passages": len(passages),
            "relevant": sum(grade > 0 for own in grades for grade in own.values()),
        },
        currency=rates.currency,
        hour_price=rates.hour_price,
        matchers=rows,
        notes=[translate(each, language) for each in notes],
        warnings=[translate(each, language) for each in cautions],
        provenance=environment(),
    )  # fmt: skip
    if fail_under is not None:
        report["fail_under"] = check_bar(rows[0], _HEADLINE, "nDCG@10", fail_under, language)
    report.details = (list(qrels), results)
    return report


def _row(
    name: str, index: BaseIndex, result: Searched, values: Floats, rates: Rates, units: ArrayLike | None
) -> dict[str, Any]:
    measured, usage, count = measure_means(values, METRICS, units), result.usage, len(values)
    is_paid = index.reranker and index.reranker.capabilities.costs_money
    bill = rates.convert(usage.cost, usage.currency) if is_paid else 0.0
    total = None if bill is None else bill + rates.machine(result.machine_seconds)
    return {
        "display_name": name,
        "metrics": measured.metrics,
        "intervals": measured.intervals,
        "standing": "unranked",
        "against_best": None,
        "tests": {},
        "failed": sum(map(bool, result.errors)),
        "seconds_per_query": result.seconds / count,
        "latency_seconds": result.latency,
        "cost": {
            "per_1000_queries": None if total is None else 1000 * total / count,
            "calls": usage.calls + usage.reused,
        },
        "retriever": index.retriever and index.retriever.name,
        "reranker": index.reranker and index.reranker.name,
        "weights": dict(index.weights) if isinstance(index, PassageIndex) else None,
    }


def _set_standings(rows: Sequence[dict[str, Any]], values: Sequence[Floats], units: ArrayLike | None) -> None:
    """Each is tested against the one with the best nDCG, in every metric."""
    best = int(np.argmax([each[:, 0].mean() for each in values]))
    others = [at for at in range(len(rows)) if at != best]
    rows[best]["standing"] = "best"
    for column, metric in enumerate(METRICS):
        tests = [paired_means(values[at][:, column], values[best][:, column], units) for at in others]
        for at, test, p_value in zip(others, tests, holm([each.p_value for each in tests]), strict=True):
            found = vars(replace(test, p_value=p_value))
            rows[at]["tests"][metric] = {k: v for k, v in found.items() if k != "pairs"}
    for row in (rows[at] for at in others):
        test = row["against_best"] = row["tests"][_HEADLINE]
        row["standing"] = "behind" if test["p_value"] < SIGNIFICANCE else "tied"


def _recommendation(rows: Sequence[Mapping[str, Any]], language: Language) -> dict[str, Any]:
    ranked = (row for row in rows if row["standing"] != "unranked")
    best, *others = sorted(ranked, key=lambda row: (row["standing"] != "best", -row["metrics"][_HEADLINE]))
    values = {"name": best["display_name"], "value": best["metrics"][_HEADLINE]}
    said = message("retrieval.alone", **values)
    if others:
        rival = next((row for row in others if row["standing"] == "tied"), others[0])
        key = "retrieval.ahead" if rival["standing"] == "behind" else "retrieval.tied"
        said = message(key, **values, other=rival["display_name"], theirs=rival["metrics"][_HEADLINE])
    return {"sentence": translate(said, language), "matcher": best["name"]}


def _warnings(
    rows: Sequence[Mapping[str, Any]], results: Mapping[str, Searched], qrels: Qrels, written: bool
) -> Iterator[str]:
    if written:
        yield message("retrieval.flatters")
    if len(qrels) < _FEW_QUERIES:
        yield message("retrieval.few_queries", count=len(qrels))
    if hopeless := sum(max(grades.values(), default=0) <= 0 for grades in qrels.values()):
        yield message("retrieval.nothing_relevant", count=hopeless)
    for row, result in zip(rows, results.values(), strict=True):
        if row["failed"]:
            cause = Counter(filter(None, result.errors)).most_common(1)[0][0]
            yield message("retrieval.failed", name=row["display_name"], count=row["failed"], cause=cause)


def _worst(
    result: Searched,
    values: Floats,
    queries: Mapping[str, str],
    qrels: Qrels,
    passages: Mapping[str, Passage],
) -> list[dict[str, Any]]:
    """The queries with the lowest nDCG, among those that have an answer."""
    keys, worst = list(qrels), list[dict[str, Any]]()
    for at in np.lexsort((values[:, 2], values[:, 0])).tolist():
        grades, ranks = qrels[keys[at]], {key: rank for rank, key in enumerate(result.rankings[at], 1)}
        relevant = sorted((key for key in grades if grades[key] > 0), key=lambda key: -grades[key])
        if len(worst) == _WORST_QUERIES or values[at, 0] > 1 - 1e-9:
            break
        if relevant:
            texts = {**passages, **result.best_of_files[at]} if result.best_of_files else passages
            shown = {
                kind: [_shown(key, ranks.get(key), grades.get(key), texts) for key in some[:_PASSAGES_SHOWN]]
                for kind, some in {"hits": result.rankings[at], "relevant": relevant}.items()
            }
            query = {"id": keys[at], "query": queries[keys[at]], "error": result.errors[at]}
            worst.append(query | {_HEADLINE: float(values[at, 0])} | shown)
    return worst


def _shown(key: str, rank: int | None, grade: int | None, passages: Mapping[str, Passage]) -> dict[str, Any]:
    passage = passages.get(key)
    text, source = (shortened(passage.content), passage.source) if passage else (None, None)
    return {"id": key, "rank": rank, "grade": grade, "text": text, "source": source}
