"""`compare --corpus`, from its files and specs to the report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from pairwright.candidates.retriever import check_binary
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.run import Run
from pairwright.eval.comparison import ReportSettings
from pairwright.eval.pages import Report
from pairwright.eval.retrieval import DEEPEST
from pairwright.eval.retrieval_comparison import compare_indexes
from pairwright.eval.retrieval_report import write_retrieval_report
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Embedder
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.search.base import BaseIndex
from pairwright.search.folder import is_saved_index
from pairwright.search.loading import open_index
from pairwright.search.passages import PassageIndex, choose_passage_retriever
from pairwright.tables.columns import Columns
from pairwright.tables.corpus import Passage, read_corpus, whole_files
from pairwright.tables.qrels import judges_files, read_qrels, read_queries
from pairwright.tables.reader import Source, display_name

_System = tuple[str, Matcher | BaseIndex]


def run_retrieval_comparison(
    test: Source, given: Sequence[MatcherLike | BaseIndex], corpus: Source, judgements: Source, folder: Path,
    run: Run, *, columns: Columns | None, settings: ReportSettings, currency: str | None,
    hour_price: float | None,
) -> Report:  # fmt: skip
    passages, queries = read_corpus(corpus, columns), read_queries(test, columns)
    by_file = judges_files(judgements, passages, columns)
    qrels = read_qrels(judgements, queries, whole_files(passages) if by_file else passages, columns)
    systems = _with_short_names([_open(each, run) for each in given])
    warnings = [
        w
        for name, each in systems.items()
        if isinstance(each, BaseIndex)
        for w in _gaps(name, each, passages)
    ]
    models = (
        m for each in systems.values() for m in (each.matchers if isinstance(each, BaseIndex) else [each])
    )
    if not any(each.capabilities.costs_money for each in models):
        end_dry_run(run, list)
    indexes, notes = _as_indexes(systems, passages)
    texts = [queries[key] for key in qrels]
    end_dry_run(
        run, lambda: (work for index in indexes.values() for work in index.workload(texts, top=DEEPEST))
    )
    if unjudged := len(queries) - len(qrels):
        notes.append(message("retrieval.unjudged", count=unjudged, file=display_name(test)))
    report = compare_indexes(
        indexes, queries, qrels, run, name=display_name(judgements), passages=passages, by_file=by_file,
        notes=notes, warnings=warnings, language=settings.language, currency=currency, hour_price=hour_price,
        fail_under=settings.fail_under,
    )  # fmt: skip
    write_retrieval_report(folder, report)
    run.raise_if_stopped()
    return report


def _open(given: MatcherLike | BaseIndex, run: Run) -> _System:
    if isinstance(given, BaseIndex):
        return "index", given
    if not isinstance(given, Matcher) and is_saved_index(Path(given)):
        return str(given), open_index(given)
    matcher = as_matcher(given)
    if not isinstance(matcher, Embedder) and not matcher.capabilities.lexical:
        check_binary(matcher, run)
    return matcher.name, matcher


def _is_plain_bm25(system: Matcher | BaseIndex) -> bool:
    """With options, or saved, it is a matcher of pairs like any other."""
    if not isinstance(system, Matcher) or system.folder:
        return False
    return system.spec.kind == "bm25" and not system.spec.unnamed.options


def _with_short_names(systems: list[_System]) -> dict[str, Matcher | BaseIndex]:
    """BM25 is added if it is missing. Names that would be the same are spelled out, or else numbered."""
    if not any(_is_plain_bm25(each) for _, each in systems):
        systems = [*systems, ("bm25", as_matcher("bm25"))]
    names = [
        each.spec.short_name if isinstance(each, Matcher) else Path(name).name or name
        for name, each in systems
    ]
    counts = Counter(names)
    names = [long if counts[name] > 1 else name for name, (long, _) in zip(names, systems, strict=True)]
    counts = Counter(names)
    return {
        message("report.numbered", name=name, number=number) if counts[name] > 1 else name: system
        for number, (name, (_, system)) in enumerate(zip(names, systems, strict=True), 1)
    }


def _gaps(name: str, index: BaseIndex, passages: Sequence[Passage]) -> Iterator[str]:
    """An index searches what it holds, which should be this corpus."""
    shared = sum(each.id in index.keys for each in passages)
    if not shared:
        raise InputError(
            f"{name} is an index of another corpus: it has no id such as '{passages[0].id[:80]}'. Its own "
            f"are like '{next(iter(index.keys))[:80]}'."
        )
    if (lacking := len(passages) - shared) + (further := len(index.keys) - shared):
        yield message("retrieval.other_corpus", name=name, lacking=lacking, further=further)


def _as_indexes(
    systems: dict[str, Matcher | BaseIndex], passages: Sequence[Passage]
) -> tuple[dict[str, BaseIndex], list[str]]:
    """A bi-encoder ranks the corpus alone. Any other matcher reranks the first that can, or else BM25."""
    lexical = cache(lambda: PassageIndex.build(passages, None))
    indexes, notes = dict[str, BaseIndex](), list[str]()
    for name, each in systems.items():
        if isinstance(each, BaseIndex):
            indexes[name] = each
        elif _is_plain_bm25(each):
            indexes[name] = lexical()
        elif isinstance(each, Embedder) and (retriever := choose_passage_retriever(each, passages)):
            indexes[name] = lexical().with_retriever(retriever).with_fusion({"dense": 1})
    first, base = next((name, each) for name, each in indexes.items() if isinstance(each, PassageIndex))
    for name, each in systems.items():
        if isinstance(each, Matcher) and name not in indexes:
            index = indexes[name] = base.with_reranker(each)
            notes.append(message("retrieval.reranks", name=name, count=index.reranked, first=first))
    return {name: indexes[name] for name in systems}, notes
