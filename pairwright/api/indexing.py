"""Building a catalogue's index, and opening one."""

import os
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matchers.dry_run import end_dry_run
from pairwright.core.matchers.loading import MatcherLike, as_matcher
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import spending
from pairwright.data.columns import Columns
from pairwright.data.listing import Listing
from pairwright.data.reader import Source
from pairwright.search.catalogue import Document, read_catalogue, read_queries
from pairwright.search.index import Index
from pairwright.search.judging import check_judge


def index(
    catalogue: Source,
    *,
    output: str | os.PathLike[str],
    retriever: MatcherLike | None = None,
    reranker: MatcherLike | None = None,
    dev: Source | None = None,
    learn: bool = True,
    update: bool = False,
    budget: float | None = None,
    columns: Columns | None = None,
) -> Index:
    """Save an index of `catalogue` in `output`, and return it.

    With `update`, the index that is there keeps its models and settings, and takes the catalogue's entries.
    """
    from pairwright.search.building import add_reranker, build_index
    from pairwright.search.retriever import choose_retriever
    from pairwright.search.storage import check_index_saveable, open_index, save_index
    from pairwright.search.tuning import tune, tuning_workload

    check_index_saveable(folder := Path(output), [catalogue, dev])
    if update and (retriever or not learn):
        raise InputError(
            "--update keeps the index's retriever, and whether it learns. Leave it out to start anew."
        )
    file, earlier = Listing(catalogue, columns), open_index(folder) if update else None
    learns = earlier._settings.learns if earlier else learn
    documents = read_catalogue(file, with_names=learns)
    taught = _carry_over(earlier, documents) if earlier else []
    queries = read_queries(Listing(dev, columns, second=True), documents, file.roles.id) if dev else []
    with Run(budget=budget) as run:
        if judge := None if reranker is None else as_matcher(reranker):
            check_judge(judge, run)
        finder = earlier._retriever if earlier else choose_retriever(retriever, file.texts)
        has_intents = learns and bool(file.roles.intent or taught)
        built = build_index(documents + taught, finder, has_intents=has_intents, known=earlier, update=update)
        built._settings.learns = learns
        if judge:
            add_reranker(built, judge)
        end_dry_run(run, lambda: tuning_workload(built, queries))
        if queries:
            tune(built, queries, run)
    save_index(built, folder)
    _announce(built, len(file.texts), folder)
    return built


def load_index(folder: str | os.PathLike[str]) -> Index:
    """Open what `index` saved."""
    from pairwright.search.storage import open_index

    return open_index(Path(folder))


def _carry_over(earlier: Index, documents: list[Document]) -> list[Document]:
    """The examples that a teacher was paid for, unless their key is gone."""
    before, after = (
        {(each.key, each.text) for each in some if each.role == "entry"}
        for some in (earlier._retrieval.documents, documents)
    )
    log.info(
        f"Entries that are new or changed: {len(after - before):,}. Gone or changed: {len(before - after):,}."
    )
    keys = {key for key, _ in after}
    return [each for each in earlier._retrieval.documents if each.role == "example" and each.key in keys]


def _announce(built: Index, entries: int, folder: Path) -> None:
    if spent := spending(built._usage):
        log.info(spent)
    learned = f", under {len(built._retrieval.numbers):,} learned intents" if built._retrieval.intents else ""
    log.info(f"Saved the index in {folder}. Entries: {entries:,}{learned}.")
    if built.threshold is None:
        log.info("Every query gets its best hit. For “no match”, give --dev some queries with no answer.")
    else:
        log.info(f"A score under {built.threshold:.3g} is no match.")
