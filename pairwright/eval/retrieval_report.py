"""The files of a comparison over a corpus."""

from pathlib import Path

from pairwright.core.messages import message
from pairwright.eval.pages import REPORT_FILES, Report, write_pages
from pairwright.eval.provenance import parquet_file
from pairwright.eval.resampling import RESAMPLES
from pairwright.eval.retrieval import DEEPEST, METRIC_TITLES
from pairwright.eval.statistics import SIGNIFICANCE
from pairwright.eval.terms import amount, currency_name


def write_retrieval_report(folder: Path, report: Report, **context: object) -> None:
    """`predictions.parquet` has every hit, under the column names that ir_measures reads."""
    query_ids, results = report.details
    hits = [
        (str(name), query, key, rank, score)
        for name, result in results.items()
        for query, keys, scores in zip(query_ids, result.rankings, result.scores, strict=True)
        for rank, (key, score) in enumerate(zip(keys, scores, strict=True), 1)
    ]
    names = ("matcher", "query_id", "doc_id", "rank", "score")
    method = [
        message("retrieval.metrics", deepest=DEEPEST),
        message("retrieval.statistics", resamples=RESAMPLES, significance=SIGNIFICANCE),
        message("retrieval.prices", hour=amount(report["hour_price"], report["currency"])),
    ]
    write_pages(
        [folder / name for name in REPORT_FILES], "retrieval", report,
        predictions=parquet_file({name: [hit[at] for hit in hits] for at, name in enumerate(names)}),
        titles=METRIC_TITLES, method=method, unit=currency_name(report["currency"]), deepest=DEEPEST,
        **context,
    )  # fmt: skip
    report.details = None
