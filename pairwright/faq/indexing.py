"""The work of the commands `index` and `search`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pairwright.candidates.retriever import choose_retriever
from pairwright.candidates.scoring import check_binary
from pairwright.core.errors import InputError
from pairwright.core.progress import log, progress
from pairwright.core.run import Run
from pairwright.core.usage import counted, spending
from pairwright.faq.catalogue import read_catalogue
from pairwright.faq.queries import read_queries
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.search.documents import Document, entries
from pairwright.search.fitting.examples import Carried, carry_examples
from pairwright.search.fitting.tuning import tuning_workload
from pairwright.search.index import Index
from pairwright.search.ranker import QUERIES_AT_ONCE, Found, Ranker
from pairwright.search.storage import is_saved_index, saved_documents
from pairwright.tables.listing import Listing
from pairwright.tables.output import RowOutput
from pairwright.tables.results import ENTRY, Layout, search_columns
from pairwright.tables.table import Row


def index_catalogue(
    catalogue: Listing, dev: Listing | None, folder: Path, run: Run, *,
    retriever: MatcherLike | None, reranker: MatcherLike | None, learn: bool, update: bool,
) -> Index:  # fmt: skip
    index, has_intents = Index.load(folder) if update else None, bool(catalogue.roles.intent)
    documents = read_catalogue(catalogue, with_names=index.ranker.settings.learns if index else learn)
    queries = [] if dev is None else read_queries(dev, documents, catalogue.roles.id)
    if reranker is not None:
        check_binary(reranker := as_matcher(reranker), run)
    if index:
        index.update(documents, has_intents=has_intents)
    else:
        examples, retired = _examples_in(folder, documents)
        embedder, has_intents = choose_retriever(retriever, catalogue.texts), has_intents or bool(examples)
        index = Index.build([*documents, *examples], embedder, has_intents=has_intents, learn=learn)
        index.ranker.retired = retired
    if reranker is not None:
        index.add_reranker(reranker)
    ranker = index.ranker
    end_dry_run(run, lambda: tuning_workload(ranker, queries))
    if queries:
        index.tune(queries, run)
    index.save(folder)
    if spent := spending(ranker.usage):
        log.info(spent)
    learned = f" Learned intents: {len(ranker.retrieval.numbers):,}." if ranker.retrieval.intents else ""
    log.info(f"Saved the index in {folder}. Entries: {len(entries(documents)):,}.{learned}")
    if index.threshold is not None:
        log.info(f"A score under {index.threshold:.3g} is no match.")
    if ranker.unanswerable:
        known = len(ranker.unanswerable.texts)
        log.info(f"A query that is more like one of the {known:,} dev queries with no answer is no match.")
    if ranker.flags_doubts:
        log.info("A match that the catalogue may not cover is marked in the column doubtful.")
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


def search_table(index: Index, source: Listing, output: RowOutput, run: Run, top: int) -> int:
    """Returns how many rows have a match."""
    ranker, top = index.ranker, min(top, len(index.ranker.retrieval.numbers))
    entry_columns = dict.fromkeys(name for each in ranker.retrieval.documents for name in each.fields)
    added = search_columns(list(entry_columns), top, with_doubt=ranker.settings.doubt_threshold is not None)
    layout, results = Layout(source.columns, added), list[Found]()

    def rows() -> Iterator[Row]:
        with progress("Searching", len(source.texts)) as advance:
            for start in range(0, len(source.texts), QUERIES_AT_ONCE):
                some = slice(start, start + QUERIES_AT_ONCE)
                answers = index.search(source.texts[some], top=top, run=run)
                for row, found in zip(source.rows[some], answers, strict=True):
                    results.append(replace(found, hits=[]))
                    cells = _cells(found, ranker)
                    yield layout.row(row, {name: cells.get(name) for name in added})
                advance(len(answers))

    reranker = ranker.reranker if ranker.settings.reranker_weight else None
    end_dry_run(run, lambda: [(reranker, ranker.pairs_to_rerank(source.distinct, top))] if reranker else [])
    output.write(layout.columns, rows(), source.index, source.to_pandas, source=source.table)
    matched = sum(each.match is not None for each in results)
    errors = {row: f"{source.place(row)}: {each.error}" for row, each in enumerate(results) if each.error}
    wrote = f"Wrote {counted(len(results), 'row')} to {output}: {matched:,} with a match."
    if doubts := sum(each.doubtful for each in results):
        wrote += f" Doubtful among them: {doubts:,}."
    log.info(f"{wrote} {spending(ranker.usage)}".strip())
    if errors:
        log.warning(f"{counted(len(errors), 'row')} got no answer. The first error: {errors[min(errors)]}")
    run.raise_if_stopped()
    # A query without a hit gets no score, and the reranker is not asked about it.
    failed = [errors[row] for row in errors if source.texts[row]]
    if failed and all(each.score is None for each in results):
        raise InputError(f"The reranker answered no query. The first error: {failed[0]}")
    return matched


def _cells(found: Found, ranker: Ranker) -> Row:
    cells: Row = {
        "match": found.match,
        "score": found.score,
        "doubtful": found.doubtful,
        "error": found.error,
    }
    if found.match is not None:
        cells |= {ENTRY + name: value for name, value in found.hits[0].entry.items()}
    for rank, hit in enumerate(found.hits[1:], 2):
        cells |= {
            f"match_{rank}": hit.key if found.match and ranker.passes(hit) else None,
            f"score_{rank}": hit.score,
        }
    return cells
