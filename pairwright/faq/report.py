"""The report's figures on the index, under its key `index`, and the comparison of two indexes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pairwright.core.messages import translate
from pairwright.core.run import Run
from pairwright.distill.report import Change, Decision
from pairwright.eval.index_wording import IndexWords
from pairwright.eval.pages import Report
from pairwright.eval.statistics import mcnemar_test, share_interval
from pairwright.eval.terms import shortened
from pairwright.faq.labels import FaqLabels, QuerySet, unseen_by
from pairwright.search.documents import Found, Query, entries, right_keys
from pairwright.search.index import Index

PRECISIONS = (0.9, 0.95)

_FEWEST_CONFUSIONS, _MOST_CONFUSED = 2, 10


@dataclass(frozen=True)
class IndexAnswers:
    queries: Sequence[Query]
    found: Sequence[Found]

    @classmethod
    def of(cls, index: Index, queries: Sequence[Query], run: Run) -> Self:
        """A query with several right keys counts once: under its best hit if that is one of them."""
        answers = right_keys(queries)
        found = index.search(list(answers), run=run)
        once = [
            Query(
                text, each.hits[0].key if each.hits and each.hits[0].key in keys else next(iter(keys), None)
            )
            for (text, keys), each in zip(answers.items(), found, strict=True)
        ]
        return cls(once, found)

    @property
    def right(self) -> list[bool]:
        """“No match” is right for a query that has no answer."""
        return [each.match == query.key and not each.error for query, each in self.rows]

    @property
    def rows(self) -> list[tuple[Query, Found]]:
        return list(zip(self.queries, self.found, strict=True))

    def best_hits(self) -> list[tuple[float, bool]]:
        """The score of each, and whether it is right, whatever the threshold."""
        return [(f.hits[0].score, f.hits[0].key == query.key) for query, f in self.rows if f.hits]


def add_index_section(
    report: Report, index: Index, labels: FaqLabels, run: Run, earlier: Index | None = None
) -> None:
    """`earlier` is the index that an update has just replaced."""
    role, every = labels.first_query_set("test", "dev")
    queries = unseen_by(index, unseen_by(earlier, every) if earlier else every)
    documents = index.documents
    section: dict[str, Any] = {
        "measured_on": role,
        "queries": len(right_keys(queries)),
        "already_learned": len(right_keys(every)) - len(right_keys(queries)),
        "intents": len(index.keys),
        "entries": len(entries(documents)),
        "examples": len({each.text for each in documents if each.role == "example"}),
        "threshold": index.threshold,
        "reranks": index.reranker is not None,
    }
    if queries:
        dev = labels.first_query_set("dev")
        answers, alone = IndexAnswers.of(index, queries, run), labels.faq.index.copy()
        names = _key_names(index) | _key_names(labels.faq.index)
        if dev.role == "dev":  # As `index --dev` would, so that both may say “no match”.
            alone.tune(dev.queries, run)
        apart = unseen_by(index, dev.queries) if (role, dev.role) == ("test", "dev") else []
        section |= _accuracy(answers) | {
            "catalogue_alone": _rival(IndexAnswers.of(alone, queries, run), answers),
            "before_update": _rival(IndexAnswers.of(earlier, queries, run), answers) if earlier else None,
            "without_answer": _without_answer(answers),
            "thresholds_from": "dev" if apart else role,
            "at_precision": at_precision(answers, IndexAnswers.of(index, apart, run) if apart else answers),
            "by_intent": _by_intent(answers, names),
            "confused": _confused(answers, names),
        }
    report["index"] = {"sentence": translate(IndexWords(section).headline, report["language"]), **section}
    if not section["reranks"]:  # The student takes no part in what ships, so it pays for nothing.
        report["break_even"] = []


def compare_indexes(current: Index, candidate: Index, dev: QuerySet, run: Run) -> Decision:
    if not (rows := unseen_by(current, dev.queries)):
        return Decision("index", dev.role)
    old, new = (IndexAnswers.of(index, rows, run) for index in (current, candidate))
    queries = new.queries
    if any(each.error for each in (*old.found, *new.found)):  # A paid reranker may have run out of money.
        run.raise_if_stopped()
    names = _key_names(current) | _key_names(candidate)
    changes: dict[tuple[bool, bool], list[Change]] = {(False, True): [], (True, False): []}
    for query, before, after, *outcome in zip(
        queries, old.found, new.found, old.right, new.right, strict=True
    ):
        answers = (key and names.get(key, key) for key in (query.key, before.match, after.match))
        changes.get((outcome[0], outcome[1]), []).append(Change([shortened(query.text)], *answers))
    before_share, after_share = (sum(each.right) / len(queries) for each in (old, new))
    return Decision("index", dev.role, "accuracy", len(queries), before_share, after_share, *changes.values())


def _key_names(index: Index) -> dict[str, str]:
    """A key that is a bare id also gets its first entry's text."""
    titles = {key: index.title(key) for key in index.keys}
    return {key: key if title == key else f"{key}: {shortened(title)}" for key, title in titles.items()}


def _accuracy(answers: IndexAnswers) -> dict[str, Any]:
    right, total = sum(answers.right), len(answers.queries)
    return {"accuracy": right / total, "interval": share_interval(right, total, "wilson")}


def _rival(theirs: IndexAnswers, ours: IndexAnswers) -> dict[str, Any]:
    return _accuracy(theirs) | {"p_value": mcnemar_test(theirs.right, ours.right)}


def _without_answer(answers: IndexAnswers) -> dict[str, int]:
    found = [each for query, each in answers.rows if query.key is None]
    return {
        "queries": len(found),
        "no_match": sum(each.match is None and not each.error for each in found),
        "doubtful": sum(bool(each.match and each.doubtful) for each in found),
    }


def at_precision(answers: IndexAnswers, choosing: IndexAnswers) -> list[dict[str, Any]]:
    """The lowest threshold that reaches each precision on `choosing`, and what it gives on `answers`."""
    ranked = np.array(sorted(choosing.best_hits(), reverse=True)).reshape(-1, 2)
    scores, precisions = ranked[:, 0], ranked[:, 1].cumsum() / np.arange(1, len(ranked) + 1)
    may_cut = np.diff(scores, append=-np.inf) < 0  # A threshold cannot part equal scores.
    rows = []
    for target in PRECISIONS:
        reaching = scores[may_cut & (precisions >= target)]
        threshold = float(reaching[-1]) if len(reaching) else None
        given = [
            right for score, right in answers.best_hits() if threshold is not None and score >= threshold
        ]
        rows.append(
            {
                "target": target,
                "threshold": threshold,
                "answered": len(given),
                "share": len(given) / len(answers.queries),
                "precision": sum(given) / len(given) if given else None,
            }
        )
    return rows


def _by_intent(answers: IndexAnswers, names: dict[str, str]) -> list[dict[str, Any]]:
    """Those with the most wrong answers first."""
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for query, right in zip(answers.queries, answers.right, strict=True):
        if query.key:
            outcomes[query.key].append(right)
    ranked = sorted(outcomes.items(), key=lambda item: (-item[1].count(False), -len(item[1]), item[0]))
    return [
        {
            "key": key,
            "name": names.get(key, key),
            "queries": len(own),
            "wrong": own.count(False),
            "accuracy": sum(own) / len(own),
        }
        for key, own in ranked
    ]


def _confused(answers: IndexAnswers, names: dict[str, str]) -> list[dict[str, Any]]:
    """Two intents that are taken for each other, in both directions, may be one."""
    mistakes: dict[frozenset[str], list[Query]] = defaultdict(list)
    for query, found in answers.rows:
        if query.key and found.hits and found.hits[0].key != query.key:
            mistakes[frozenset((query.key, found.hits[0].key))].append(query)
    rows = []
    for both, queries in sorted(mistakes.items(), key=lambda item: -len(item[1]))[:_MOST_CONFUSED]:
        if len(queries) >= _FEWEST_CONFUSIONS:
            counts = Counter(query.key for query in queries)
            keys = sorted(both, key=lambda key: (-counts[key], key))
            rows.append(
                {
                    "keys": keys,
                    "names": [names.get(key, key) for key in keys],
                    "queries": [counts[key] for key in keys],
                    "example": shortened(next(query.text for query in queries if query.key == keys[0])),
                }
            )
    return rows
