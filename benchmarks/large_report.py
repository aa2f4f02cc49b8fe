"""A comparison of ten matchers on 100,000 pairs of LCQMC: the time of its statistics, and its page's size."""

import time

from benchmarks.harness import arguments, read_pairs, record, workspace
from pairwright import Run, load
from pairwright.eval.comparison import compare_systems
from pairwright.eval.costs import Rates
from pairwright.eval.report import write_report
from pairwright.eval.systems import evaluate, prepare_system
from pairwright.tables.splits import Splits

SPECS = (
    "tfidf", "tfidf,tokens=word", "bm25", "bm25,tokens=char", "jaccard", "jaccard,tokens=char", "vsm",
    "simhash", "levenshtein", "majority",
)  # fmt: skip


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--pairs", type=int, default=100_000)
    given = parser.parse_args()
    folder, pairs = workspace("large_report", fresh=True), read_pairs(given.data.file("lcqmc/train.jsonl.gz"))
    splits, results = Splits(test=pairs[: given.pairs], dev=pairs[-2000:]), []
    with Run() as run:
        for matcher in map(load, SPECS):
            prepare_system(matcher, splits, run)
            results.append(evaluate(matcher, splits, run))
    started = time.perf_counter()
    report = compare_systems(
        results,
        splits.test,
        test_name="train.jsonl.gz",
        metric=None,
        rates=Rates.settle(None, None),
        notes=[],
    )
    compared = time.perf_counter()
    write_report(folder, report)
    scoring = results[0].scores.usage.seconds
    figures = {
        "tfidf_seconds": scoring,
        "statistics_seconds": compared - started,
        "statistics_over_tfidf": (compared - started) / scoring,
        "writing_seconds": time.perf_counter() - compared,
        "page_megabytes": (folder / "report.html").stat().st_size / 1e6,
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
