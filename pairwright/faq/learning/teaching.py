"""From labels to an index: a text that matched an entry becomes one more example of its key."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.text import canonical
from pairwright.distill.gold import REPEATS
from pairwright.distill.history import History, pairs_of
from pairwright.faq.learning.corrections import usable_corrections
from pairwright.faq.learning.inputs import FaqInputs
from pairwright.matchers.base import Matcher
from pairwright.search.documents import Document, Query, entries, right_keys
from pairwright.search.index import Index
from pairwright.search.tuning import FEWEST_QUERIES
from pairwright.tables.splits import without

Role = Literal["test", "dev", "teacher"]


class QuerySet(NamedTuple):
    role: Role
    """`teacher` for its held-out labels."""
    queries: list[Query]


def first_query_set(history: History, faq: FaqInputs, *roles: Role) -> QuerySet:
    """The first of these that has queries, or else the teacher's held-out labels.

    A dev set that is too small to decide counts as none.
    """
    for role in roles:
        queries = faq.queries.get(role) or _all_matched(getattr(faq.splits, role), faq.documents)
        if len(right_keys(queries)) >= (FEWEST_QUERIES if role == "dev" else 1):
            return QuerySet(role, queries)
    corrected = _user_answers(history, faq)
    held_out = _all_matched(not_overruled(pairs_of(history.held_out), history), faq.documents)
    return QuerySet("teacher", [query for query in held_out if canonical(query.text) not in corrected])


def examples_from(history: History, faq: FaqInputs, current: Index | None = None) -> list[Document]:
    """The user's answers replace the teacher's, and count more.

    The queries that stand for dev stay out, unless the `current` index has learned them already.
    """
    theirs = _user_answers(history, faq)
    dev = first_query_set(history, faq, "dev").queries
    banned = faq.held_out_texts | {
        canonical(query.text) for query in (unseen_by(current, dev) if current else dev)
    }
    taught = _matched(not_overruled(history.labelled, history), faq.documents)
    queries = [query for query in taught if canonical(query.text) not in theirs]
    return [
        Document(key=key, text=text, role="example")
        for text, key in [*queries, *list(theirs.values()) * REPEATS]
        if key and canonical(text) not in banned
    ]


def build_taught_index(history: History, faq: FaqInputs, student: Matcher, run: Run) -> Index:
    documents, dev = [*faq.documents, *examples_from(history, faq)], first_query_set(history, faq, "dev")
    index = Index.build(documents, faq.index.retriever, has_intents=True, reuse=faq.index)
    # The index learned from the same labels, so the student reranks only if dev shows that it helps.
    if dev.queries:
        index.add_reranker(student, enabled=False)
        index.tune(dev.queries, run)
    return without_idle_reranker(index)


def without_idle_reranker(index: Index) -> Index:
    return index if index.reranker else index.without_reranker()


def unseen_by(index: Index, queries: Iterable[Query]) -> list[Query]:
    """A query that an index has learned says nothing about how good it is."""
    known = {canonical(each.text) for each in index.documents if each.role == "example"}
    return [query for query in queries if canonical(query.text) not in known]


def not_overruled(labelled: Sequence[Pair], history: History) -> list[Pair]:
    """The teacher's labels, without the pairs that the user labelled and the keys that the user ruled out."""
    gold = pairs_of(history.gold)
    wrong = {(canonical(p.text_a), p.fields["key"]) for p in gold if p.hard_label == 0 and "key" in p.fields}
    return [p for p in without(labelled, gold) if (canonical(p.text_a), p.fields.get("key")) not in wrong]


def _user_answers(history: History, faq: FaqInputs) -> dict[str, Query]:
    queries = [*_matched(pairs_of(history.gold), faq.documents), *usable_corrections(history, faq)]
    return {canonical(query.text): query for query in queries}


def _matched(pairs: Iterable[Pair], documents: Sequence[Document]) -> list[Query]:
    """Each text under the key that it matches best. One that matches two keys alike is left out."""
    best: dict[str, tuple[float, str | None]] = {}
    for (text, key), confidence in _matches(pairs, documents):
        best_so_far, best_key = best.get(text, (0, key))
        if confidence >= best_so_far:
            best[text] = confidence, key if confidence > best_so_far or key == best_key else None
    return [Query(text, key) for text, (_, key) in best.items() if key]


def _all_matched(pairs: Iterable[Pair], documents: Sequence[Document]) -> list[Query]:
    """Each text under every key that it matches."""
    return list(dict.fromkeys(query for query, _ in _matches(pairs, documents)))


def _matches(pairs: Iterable[Pair], documents: Sequence[Document]) -> Iterator[tuple[Query, float]]:
    """With the label's confidence. A label follows its own entry, even where the rest of its key stays."""
    keys, keys_of = {each.key for each in documents}, defaultdict[str, list[str]](list)
    for entry in entries(documents):
        keys_of[entry.text].append(entry.key)
    for pair in pairs:
        key, owners = pair.fields.get("key"), keys_of.get(pair.text_b)
        key = owners[-1] if owners and key not in owners else key
        if pair.hard_label == 1 and key in keys:
            yield Query(pair.text_a, key), float(pair.label or 0)
