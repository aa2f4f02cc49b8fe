"""What `distill --catalogue` adds: mining the pool before, and building an index after."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pairwright.core.checks import check_labels
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.data.columns import Columns
from pairwright.data.listing import Listing
from pairwright.data.reader import PairFile, Source
from pairwright.distill.context import INDEX, DistillContext, Outcome
from pairwright.distill.mining import as_pool, distinct_texts, mine_against
from pairwright.distill.settings import DistillSettings
from pairwright.eval.splits import Splits, read_splits
from pairwright.search.catalogue import Document, Query, entries, read_catalogue, read_queries
from pairwright.search.index import Index
from pairwright.search.retriever import choose_retriever

_CANDIDATES = 3


@dataclass(frozen=True)
class Mined:
    pairs: list[Pair]
    splits: Splits
    notes: list[str]
    index: Index
    """Built from the catalogue alone."""
    queries: dict[str, list[Query]]
    """The dev and test queries, where those files hold queries rather than pairs."""


def mine_pool(settings: DistillSettings, catalogue: Source) -> Mined:
    columns, held_out = settings.columns, {"dev": settings.dev, "test": settings.test}
    asked, faq = Listing(settings.pool, columns), Listing(catalogue, columns, second=True)
    documents = read_catalogue(faq, with_names=True)
    as_queries = replace(columns or Columns(), text_b=None)
    queries = {
        role: read_queries(Listing(source, as_queries, second=True), documents, faq.roles.id)
        for role, source in held_out.items()
        if source is not None and not _holds_pairs(source, columns)
    }
    pair_files = {role: None if role in queries else source for role, source in held_out.items()}
    splits, notes = read_splits(dev=pair_files["dev"], test=pair_files["test"], columns=columns)
    tested = {canonical(query.text) for query in queries.get("test", [])}
    if "dev" in queries:
        queries["dev"] = [query for query in queries["dev"] if canonical(query.text) not in tested]
    retriever = choose_retriever(settings.retriever, faq.texts)
    index = Index.build(documents, retriever, has_intents=bool(faq.roles.intent))
    splits = replace(splits, **{role: _as_pairs(each, index, role) for role, each in queries.items()})
    known = [pair.text_a for pair in (*splits.dev, *splits.test)] + faq.texts
    kept = distinct_texts(asked.distinct, known)
    if left_out := len(asked.texts) - len(kept):
        notes.append(
            f"Left out: {left_out:,} texts that are empty, repeats, or in the catalogue, dev or test."
        )
        log.info(notes[-1])
    return Mined(as_pool(mine_against(kept, index, _CANDIDATES), asked.name), splits, notes, index, queries)


def _holds_pairs(source: Source, columns: Columns | None) -> bool:
    try:
        return PairFile(source, columns, main=False).roles.label is not None
    except InputError:
        return False


def _as_pairs(queries: Sequence[Query], index: Index, role: str) -> list[Pair]:
    """Mined as the pool is, so that the student's threshold suits the pairs that it will score."""
    answers = dict(queries)
    mined = mine_against(list(answers), index, _CANDIDATES)
    pairs = [replace(pair, label=float(pair.fields["key"] == answers[pair.text_a])) for pair in mined]
    check_labels(pairs, f"the pairs made of the {role} queries")
    return pairs


def build_taught_index(mined: Mined, context: DistillContext, outcome: Outcome) -> list[str]:
    """A text that the teacher matched becomes an example of its key. Returns notes for the report."""
    plain = mined.index
    documents = list(plain.ranker.retrieval.documents)
    keys = {each.text: each.key for each in entries(documents)}
    dev = mined.queries.get("dev") or _matched([*context.splits.dev, *outcome.held_out], keys)
    unseen = {query.text for query in dev}
    taught = [q for q in _matched(context.gold.added_to(outcome.train), keys) if q.text not in unseen]
    documents += [Document(key=str(key), text=text, role="example") for text, key in taught]
    index = Index.build(documents, plain.ranker.retriever, has_intents=True, reuse=plain)
    # The index learned from the same labels, so the student reranks only if dev shows that it helps.
    index.add_reranker(outcome.student, enabled=bool(dev))
    if dev:
        index.tune(dev, context.run)
    index.save(context.folder / INDEX)
    notes = [f"The index learned from the catalogue and {len(taught):,} texts that the teacher matched."]
    if test := mined.queries.get("test"):
        with_labels, without = (_accuracy(each, test) for each in (index, plain))
        notes.append(
            f"The index answers {with_labels:.1%} of the {len(test):,} test queries correctly. "
            f"From the catalogue alone, and with no threshold, it answers {without:.1%}."
        )
    for note in notes:
        log.info(note)
    return notes


def _matched(pairs: Sequence[Pair], keys: dict[str, str]) -> list[Query]:
    """Each text under the key that it matches best. One that matches two keys alike is left out."""
    best: dict[str, tuple[float, str | None]] = {}
    for pair in pairs:
        if pair.hard_label == 1 and pair.text_b in keys:
            confidence, key = float(pair.label or 0), keys[pair.text_b]
            best_so_far, best_key = best.get(pair.text_a, (0, key))
            if confidence >= best_so_far:
                best[pair.text_a] = confidence, key if confidence > best_so_far or key == best_key else None
    return [Query(text, key) for text, (_, key) in best.items() if key]


def _accuracy(index: Index, queries: Sequence[Query]) -> float:
    found = index.search([query.text for query in queries])
    return sum(each.match == query.key for each, query in zip(found, queries, strict=True)) / len(queries)
