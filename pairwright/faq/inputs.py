"""What `distill --catalogue` reads: a log, a catalogue and labelled queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pairwright.candidates.retriever import choose_retriever
from pairwright.core.checks import check_labels
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.text import canonical
from pairwright.distill.settings import DistillSettings
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.mining import as_pool, distinct_texts
from pairwright.faq.queries import read_queries
from pairwright.search.documents import Document, Query, entries, right_keys
from pairwright.search.index import Index
from pairwright.search.moves import key_moves, texts_by_key
from pairwright.storage.digest import digest
from pairwright.tables.listing import Listing
from pairwright.tables.queries import holds_queries, open_queries, read_feedback
from pairwright.tables.reader import Source, display_name
from pairwright.tables.results import SERVE_LOG
from pairwright.tables.splits import Splits, read_splits


@dataclass(frozen=True)
class FaqInputs:
    index: Index
    """Built from the catalogue alone."""
    log_name: str
    texts: list[str]
    """The log's, without repeats and without those of the catalogue, dev and test."""
    digest: str
    """Of the log and the catalogue's keys."""
    splits: Splits
    queries: dict[str, list[Query]]
    """The dev and test queries, where those files hold queries rather than pairs."""
    feedback: list[Query]
    """In a log that `serve` wrote. Its keys are those of the index that was served."""
    wrong: list[Query]
    """Likewise, the answers that were only said to be wrong."""
    served: dict[str, list[str]]
    """The texts of each key of the index in use. Empty in a first run."""
    corrections: list[Query]
    """In the --gold files that hold queries."""
    gold_files: list[Source]
    """Those that hold pairs."""
    notes: list[str]

    @property
    def documents(self) -> Sequence[Document]:
        return self.index.documents

    @property
    def held_out_texts(self) -> set[str]:
        """In their canonical form."""
        queries = (query.text for each in self.queries.values() for query in each)
        return set(map(canonical, (*queries, *(pair.text_a for pair in self.splits.held_out))))

    @cached_property
    def moves(self) -> dict[str, str]:
        """For each key of the index in use, its key in the catalogue as it now stands."""
        return key_moves(self.served, texts_by_key(self.documents))

    def in_catalogue(self, feedback: Query) -> Query:
        return Query(feedback.text, feedback.key and self.moves.get(feedback.key, feedback.key))

    def mine_pool(self) -> list[Pair]:
        return as_pool(self.index.pairs(self.texts), self.log_name)


def read_faq_inputs(settings: DistillSettings, current: Index | None) -> FaqInputs:
    """An update takes its retriever and embeddings from the `current` index."""
    assert settings.catalogue is not None
    columns, held_out = settings.columns, {"dev": settings.dev, "test": settings.test}
    asked, faq = Listing(settings.pool, columns), Listing(settings.catalogue, columns, second=True)
    documents = read_catalogue(faq, with_names=True)
    queries = {
        role: read_queries(open_queries(source, columns), documents, faq.roles.id)
        for role, source in held_out.items()
        if source is not None and holds_queries(source, columns)
    }
    pair_files = {role: None if role in queries else source for role, source in held_out.items()}
    splits, notes = read_splits(dev=pair_files["dev"], test=pair_files["test"], columns=columns)
    tested = {canonical(query.text) for query in queries.get("test", [])}
    if "dev" in queries:
        queries["dev"] = [query for query in queries["dev"] if canonical(query.text) not in tested]

    def corrections_in(file: Listing, source: Source, named: Sequence[Document]) -> list[Query]:
        if found := read_queries(file, named, faq.roles.id, held_out=False):
            notes.append(message("index.corrections", file=display_name(source), count=len(found)))
            log.info(notes[-1])
        return found

    served = current.documents if current else []
    feedback, wrong = list[Query](), list[Query]()
    if SERVE_LOG.fit(asked.columns):
        feedback = corrections_in(asked, settings.pool, [*served, *documents])
        wrong = [Query(row.text, row.answer or None) for row in read_feedback(asked).wrong]
    corrections, gold_files = list[Query](), list[Source]()
    for source in settings.gold:
        if holds_queries(source, columns):
            corrections += corrections_in(open_queries(source, columns), source, documents)
        else:
            gold_files.append(source)

    retriever = current.retriever if current else choose_retriever(settings.retriever, faq.texts)
    index = Index.build(documents, retriever, has_intents=bool(faq.roles.intent), reuse=current)
    splits = replace(splits, **{role: _as_pairs(each, index, role) for role, each in queries.items()})
    known = [pair.text_a for pair in splits.held_out] + [each.text for each in entries(documents)]
    kept = distinct_texts(asked.distinct, known)
    if left_out := len(asked.texts) - len(kept):
        notes.append(message("notes.texts_left_out", count=f"{left_out:,}"))
        log.info(notes[-1])
    name = digest([sorted(asked.distinct), sorted({each.key for each in documents})])
    return FaqInputs(
        index, asked.name, kept, name, splits, queries, feedback, wrong, texts_by_key(served), corrections,
        gold_files, notes,
    )  # fmt: skip


def _as_pairs(queries: Sequence[Query], index: Index, role: str) -> list[Pair]:
    """Mined as the pool is, so that the student's threshold suits the pairs that it will score."""
    answers = right_keys(queries)
    mined = index.pairs(list(answers))
    pairs = [replace(pair, label=float(pair.fields["key"] in answers[pair.text_a])) for pair in mined]
    check_labels(pairs, f"the pairs made of the {role} queries")
    return pairs
