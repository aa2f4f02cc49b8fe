"""What `distill --corpus` tells the user: its queries and labels, the report, and what an update changed."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from pairwright.core.errors import InputError
from pairwright.core.messages import message, sentences
from pairwright.core.run import Run
from pairwright.distill.corpus.buying import Bought
from pairwright.distill.corpus.fitting import FEWEST_QUERIES, HeldOut
from pairwright.distill.corpus.labels import Labels, query_of
from pairwright.distill.corpus.teaching import ALONE, Taught, Teaching
from pairwright.distill.history import History
from pairwright.distill.report import Change, Decision
from pairwright.distill.settings import LABELS, QUERIES, CorpusSettings
from pairwright.eval.costs import Rates
from pairwright.eval.index_wording import UpdateWords
from pairwright.eval.pages import Report
from pairwright.eval.retrieval import METRICS, query_metrics
from pairwright.eval.retrieval_comparison import compare_indexes
from pairwright.eval.retrieval_report import write_retrieval_report
from pairwright.eval.statistics import SIGNIFICANCE, paired_means
from pairwright.eval.terms import shortened
from pairwright.search.passages import PassageIndex
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.qrels import Qrels
from pairwright.tables.reader import display_name

_DROPPED_SHOWN = 3


def dropped_queries(bought: Bought) -> dict[str, list[str]]:
    dropped = defaultdict[str, list[str]](list)
    for query, fault in bought.dropped.items():
        dropped[fault].append(query.text)
    for pair in bought.labelled:
        if query_of(pair).source == pair.fields["passage"] and pair.hard_label != 1:
            dropped["rejected"].append(pair.text_a)
    return dict(dropped)


def no_usable_query(dropped: Mapping[str, list[str]]) -> InputError:
    if not dropped:
        return InputError(
            "No query has a passage that answers it. Check the queries, the writer and the teacher."
        )
    fault = max(dropped, key=lambda each: len(dropped[each]))
    return InputError(
        f"The writer gave no query to learn from. {message(f'teaching.dropped_{fault}')}: "
        f"{len(dropped[fault]):,}, such as '{shortened(dropped[fault][0])}'. Name another LLM with --writer."
    )


def write_labels(folder: Path, labels: Labels) -> None:
    """`compare --corpus` reads the two files as its queries and its qrels."""
    passage = labels.corpus.passage
    queries = (
        (query.text, query.source and passage(query.source).id, query.held_out) for query in labels.queries
    )
    judged = (
        (query.text, passage(name).id, pair.hard_label, pair.label, pair.fields["labelled_by"])
        for query in labels.queries
        for name, pair in labels.of[query].items()
    )
    for name, columns, rows in (
        (QUERIES, ["text", "written_for", "held_out"], queries),
        (LABELS, ["query", "passage_id", "label", "probability", "labelled_by"], judged),
    ):
        with keeping_edits(folder / name) as draft:
            write_rows(draft, columns, (dict(zip(columns, row, strict=True)) for row in rows))


def compare(current: Taught, built: Taught, held_out: HeldOut, run: Run) -> Decision:
    """Neither has learned from a held-out query. A change is one of the best hit."""
    if not held_out.texts:
        return Decision("index", "teacher")
    values, hits = [], []
    for index in (current.index, built.index):
        found = list(index.candidates(held_out.texts, run=run))
        values.append(float(held_out.ndcg(found, index.weights).mean()))
        best = (each.ranked(index.weights)[0][:1] for each in found)
        hits.append([index.passages[rows[0]].id if len(rows) else None for rows in best])
    fixed, broke = list[Change](), list[Change]()
    for (text, matches), before, after in zip(held_out.qrels.items(), *hits, strict=True):
        if (before in matches) != (after in matches):
            (fixed if after in matches else broke).append(Change([text], next(iter(matches)), before, after))
    return Decision("index", "teacher", METRICS[0], len(held_out.texts), values[0], values[1], fixed, broke)


def build_report(
    settings: CorpusSettings, taught: Taught, untaught: PassageIndex, labels: Labels, teaching: Teaching,
    history: History, queries: Mapping[str, str], qrels: Qrels, run: Run,
) -> Report:  # fmt: skip
    held_out, warnings, notes = HeldOut(labels), list[str](), list[str]()
    measured: dict[str, Any] = {"name": QUERIES, "written": held_out.written, "units": held_out.units}
    if len(held_out.texts) < FEWEST_QUERIES:
        warnings.append(message("teaching.too_few", count=len(held_out.texts), fewest=FEWEST_QUERIES))
    if settings.qrels is not None:
        measured = {"name": display_name(settings.qrels)}
    else:
        # With none held out, nothing was taught, so any query is unseen.
        qrels = held_out.qrels or labels.qrels(labels.queries)
        queries = {text: text for text in qrels}
        if not held_out.qrels:
            measured = {"name": QUERIES, "written": any(query.source for query in labels.queries)}
        if not measured["written"]:
            measured["name"] = LABELS
            warnings.append(message("teaching.judged_by_teacher"))
        notes.append(message("teaching.chosen_on_these"))
    indexes = {
        message("teaching.index"): taught.index,
        message("teaching.untaught_index"): untaught,
        message("teaching.retriever"): taught.alone,
        message("teaching.untaught_retriever"): untaught.with_fusion(ALONE),
        "bm25": untaught.with_fusion({"bm25": 1}),
    }
    rates = Rates.settle(settings.currency, settings.hour_price, [history.usage.currency])
    report = compare_indexes(
        indexes, queries, qrels, run, **measured, notes=notes, warnings=warnings, language=settings.language,
        currency=rates.currency, hour_price=settings.hour_price,
    )  # fmt: skip
    report["recommendation"]["sentence"] = _what_teaching_did(report, qrels, measured.get("units"))
    usage, written = history.usage, sum(query.source is not None for query in labels.queries)
    judged = [
        pair for own in labels.of.values() for pair in own.values() if pair.fields["labelled_by"] == "teacher"
    ]
    report["teaching"] = {
        **teaching.model_dump(exclude={"fingerprint", "dropped"}),
        "teacher": history.teacher,
        "logged_queries": len(labels.queries) - written,
        "written_queries": written,
        "held_out_queries": len(held_out.texts),
        "labels": len(judged),
        "matches": sum(pair.hard_label == 1 for pair in judged),
        "cost": usage.cost,
        "currency": usage.currency,
        "weights": dict(taught.index.weights),
        "dropped": [
            {"fault": fault, "count": len(texts), "examples": list(dict.fromkeys(texts))[:_DROPPED_SHOWN]}
            for fault, texts in teaching.dropped.items()
        ],
    }
    return report


def _what_teaching_did(report: Report, qrels: Qrels, units: ArrayLike | None) -> str:
    """The report's first four systems are the two indexes and the two retrievers, each taught first."""
    searched, language = list(report.details[1].values())[:4], report["language"]
    values = [query_metrics(each.rankings, list(qrels.values()))[:, 0] for each in searched]
    said = []
    for name, (new, old) in {"index": values[:2], "retriever": values[2:]}.items():
        test = paired_means(new, old, units)
        change = "rose" if test.difference > 0 else "fell" if test.difference < 0 else "stayed"
        figures = {"before": old.mean(), "after": new.mean(), "what": message(f"teaching.the_{name}")}
        said.append(message(f"teaching.{change}", **figures))
        if test.difference and test.p_value >= SIGNIFICANCE:
            said.append(message("teaching.may_be_luck"))
    return sentences(said, language)


def write_report(folder: Path, report: Report) -> None:
    write_retrieval_report(folder, report, update_words=UpdateWords(report.get("update", {})))
