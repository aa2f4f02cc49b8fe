"""The work of the commands `index` and `search`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pairwright.candidates.retriever import check_binary, choose_retriever
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import counted, spending
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.queries import read_queries
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.tally import ScoringTally
from pairwright.search.base import BaseIndex
from pairwright.search.building import Carried, carry_examples
from pairwright.search.documents import Document, Found, entries
from pairwright.search.folder import content_of, is_saved_index
from pairwright.search.index import Index
from pairwright.search.passages import PassageIndex, choose_passage_retriever
from pairwright.search.storage import saved_documents
from pairwright.tables.columns import Columns
from pairwright.tables.corpus import Passage, holds_passages, is_prose
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.reader import Source
from pairwright.tables.results import ENTRY, SOURCE, Layout
from pairwright.tables.table import Row


def index_catalogue(
    catalogue: Listing, dev: Listing | None, folder: Path, run: Run, *,
    retriever: MatcherLike | None, reranker: MatcherLike | None, learn: bool, update: bool,
) -> Index:  # fmt: skip
    index, has_intents = Index.load(folder) if update else None, bool(catalogue.roles.intent)
    documents = read_catalogue(catalogue, with_names=index.learns if index else learn)
    queries = [] if dev is None else read_queries(dev, documents, catalogue.roles.id)
    if reranker is not None:
        check_binary(reranker := as_matcher(reranker), run)
    if index:
        index.update(documents, has_intents=has_intents)
    else:
        examples, retired = _examples_in(folder, documents)
        embedder, has_intents = choose_retriever(retriever, catalogue.texts), has_intents or bool(examples)
        index = Index.build(
            [*documents, *examples], embedder, has_intents=has_intents, learn=learn, retired=retired
        )
    if reranker is not None:
        index.add_reranker(reranker)
    end_dry_run(run, partial(index.tuning_workload, queries))
    if queries:
        index.tune(queries, run)
    index.save(folder)
    if spent := spending(index.usage):
        log.info(spent)
    learned = f" Learned intents: {len(index.keys):,}." if index.has_classifier else ""
    log.info(f"Saved the index in {folder}. Entries: {len(entries(documents)):,}.{learned}")
    if index.threshold is not None:
        log.info(f"A score under {index.threshold:.3g} is no match.")
    if known := len(index.unanswerable):
        log.info(f"A query that is more like one of the {known:,} dev queries with no answer is no match.")
    if index.flags_doubts:
        log.info("A match that the catalogue may not cover is marked in the column doubtful.")
    return index


def takes_passages(
    source: Source, columns: Columns | None, folder: Path, *, update: bool, for_faq: bool
) -> bool:
    """Whether `index` reads a corpus. `for_faq` says that it was given a flag that only a catalogue takes."""
    if update:
        return content_of(folder) == "passages"
    return is_prose(source) or (not for_faq and holds_passages(source, columns) and not _has_learned(folder))


def _has_learned(folder: Path) -> bool:
    return is_saved_index(folder) and any(each.role == "example" for each in saved_documents(folder))


def index_passages(
    passages: Sequence[Passage], folder: Path, run: Run, *, retriever: MatcherLike | None,
    reranker: MatcherLike | None, update: bool,
) -> PassageIndex:  # fmt: skip
    if _has_learned(folder):
        raise InputError(f"The FAQ's index in {folder} holds examples that were paid for. Name a new folder.")
    if reranker is not None:
        check_binary(reranker := as_matcher(reranker), run)
    end_dry_run(run, list)
    if update:
        index = PassageIndex.load(folder).updated(passages)
    else:
        index = PassageIndex.build(passages, choose_passage_retriever(retriever, passages))
    index = index if reranker is None else index.with_reranker(reranker)
    index.save(folder)
    log.info(f"Saved the index in {folder}. Passages: {len(passages):,}.")
    return index


def _examples_in(folder: Path, documents: Sequence[Document]) -> Carried:
    """Those of the index that is about to be replaced, since they were paid for."""
    old = saved_documents(folder) if is_saved_index(folder) else []
    # A catalogue with no text in common is another one, in which the same ids mean other things.
    is_edited = not {each.text for each in entries(old)}.isdisjoint(each.text for each in entries(documents))
    carried = carry_examples(old, documents, by_id=is_edited)
    if kept := {each.text for each in carried.examples}:
        log.info(f"Kept from the index in {folder}: {counted(len(kept), 'example')} that it had learned.")
    return carried


def search_table(index: BaseIndex, source: Listing, output: RowOutput, run: Run, top: int) -> int:
    """Returns how many rows have a match."""
    top = min(top, len(index.keys))
    added = index.result_columns(top)
    layout, results = Layout(source.columns, added), list[Found]()

    def rows() -> Iterator[Row]:
        for row, found in zip(source.rows, index.stream(source.texts, top=top, run=run), strict=True):
            results.append(replace(found, hits=[]))
            cells = _cells(found, index)
            yield layout.row(row, {name: cells.get(name) for name in added})

    end_dry_run(run, lambda: index.workload(source.distinct, top=top))
    output.write(layout.columns, rows(), source.index, source.to_pandas, source=source.table)
    matched = sum(each.match is not None for each in results)
    wrote = f"Wrote {counted(len(results), 'row')} to {output}: {matched:,} with a match."
    if doubts := sum(each.doubtful for each in results):
        wrote += f" Doubtful among them: {doubts:,}."
    log.info(f"{wrote} {spending(index.usage)}".strip())
    every, asked = (ScoringTally("The reranker", unit, source.place) for unit in ("row", "query"))
    for row, found in enumerate(results):
        every.add(row, found.error)
        if source.texts[row]:  # A query without a hit gets no score, and the reranker is not asked about it.
            asked.add(row, found.error, answered=found.score is not None)
    every.warn_of_failures()
    run.raise_if_stopped()
    asked.check_answered()
    return matched


def _cells(found: Found, index: BaseIndex) -> Row:
    cells: Row = {
        "match": found.match,
        "score": found.score,
        "doubtful": found.doubtful,
        "error": found.error,
    }
    if found.match is not None:
        cells |= {ENTRY + name: value for name, value in found.hits[0].entry.items()}
        cells[SOURCE] = found.hits[0].source
    for rank, hit in enumerate(found.hits[1:], 2):
        cells |= {
            f"match_{rank}": hit.key if found.match and index.passes(hit) else None,
            f"score_{rank}": hit.score,
            f"{SOURCE}_{rank}": hit.source,
        }
    return cells
