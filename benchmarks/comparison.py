"""Trains and tests several matchers on the same pairs, one at a time, and keeps each result for a rerun."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.harness import Data, arguments, read_jsonl, read_pairs, workspace
from pairwright import Pair, Scores, load
from pairwright.core.metrics import rankable_groups
from pairwright.eval.statistics import holm, measure_ranking_runs, measure_runs, paired_test
from pairwright.eval.truth import Truth
from pairwright.matchers.capabilities import ReportsNotes
from pairwright.storage.digest import digest, digest_of_pairs
from pairwright.tables.splits import Splits, sample_and_count, without

_HEADINGS = {"accuracy": "Accuracy", "auc": "AUC", "map": "MAP", "mrr": "MRR"}


@dataclass(frozen=True)
class Row:
    spec: str
    published: str = ""
    learns: bool = True
    """If not, it only has its threshold chosen."""


def comparison_arguments(description: str | None, *, epochs: int | None) -> ArgumentParser:
    parser = arguments(description, data=True)
    parser.add_argument("--only", nargs="*", metavar="ROW", help="run these rows, and show the rest if done")
    if epochs:
        parser.add_argument("--epochs", type=int, default=epochs)
    return parser


def sample_splits(train: list[Pair], dev: list[Pair], test: list[Pair], sizes: Sequence[int]) -> Splits:
    """Samples for train, dev and test, with no pair in two of them."""
    pools = without(train, dev + test), without(dev, test), test
    train, dev, test = (sample_and_count(pool, size)[0] for pool, size in zip(pools, sizes, strict=True))
    return Splits(test=test, dev=dev, train=train)


def lcqmc(data: Data, *sizes: int) -> Splits:
    train, dev, test = (read_pairs(data.file(f"lcqmc/{name}.jsonl.gz")) for name in ("train", "dev", "test"))
    return sample_splits(train, dev, test, sizes)


def answerable_wikiqa(data: Data, split: str) -> list[dict[str, Any]]:
    rows = read_jsonl(data.file(f"wikiqa/{split}.jsonl.gz"))
    answerable = {row["query_id"] for row in rows if row["label"]}
    return [row for row in rows if row["query_id"] in answerable]


def _run(row: Row, splits: Splits) -> dict[str, Any]:
    matcher = load(row.spec, metric="macro_f1" if splits.dev[0].group else "accuracy")
    if row.learns:
        matcher.fit(splits.train, dev=splits.dev)
    else:
        matcher.calibrate(splits.dev)
    scores = matcher.score(splits.test)
    network = getattr(matcher, "network", None)
    return {
        "spec": row.spec,
        "trained_on": matcher.trained_on,
        "parameters": network and sum(weight.numel() for weight in network.parameters()),
        "pairs_per_second": len(scores) / scores.usage.seconds,
        "remarks": matcher.notes(scores) if isinstance(matcher, ReportsNotes) else [],
        "scores": scores.scores.tolist(),
        "predicted": scores.predicted,
    }


def _scores(result: Mapping[str, Any]) -> Scores:
    values = np.array(result["scores"])
    return Scores(scores=values, errors=[None] * len(values), predicted=result["predicted"])


def run_comparison(
    name: str, rows: Mapping[str, Row], splits: Splits, given: Namespace, *, peer: str
) -> dict[str, dict[str, Any]]:
    """Prints the table and writes it to `table.md`. Speed and quality are set against the row `peer`."""
    if unknown := set(given.only or ()) - set(rows):
        raise SystemExit(f"No such rows: {', '.join(unknown)}. There are: {', '.join(rows)}.")
    folder, results = workspace(name, fresh=False), {}
    pairs = list(map(digest_of_pairs, (splits.train, splits.dev, splits.test)))
    for title, row in rows.items():
        path = folder / f"{title}-{digest([row.spec, pairs])[:8]}.json"
        if not path.exists() and (given.only is None or title in given.only):
            print(f"Running {row.spec}", flush=True)
            path.write_text(json.dumps(_run(row, splits)), encoding="utf-8")
        if path.exists():
            results[title] = json.loads(path.read_bytes())
    text = _table(rows, results, splits.test, peer)
    (folder / "table.md").write_text(text, encoding="utf-8")
    print(text)
    return results


def _table(rows: Mapping[str, Row], results: Mapping[str, Any], test: Sequence[Pair], peer: str) -> str:
    truth, ranks = Truth.of(test, []), any(pair.group for pair in test)
    first, second = ("map", "mrr") if ranks else ("accuracy", "auc")
    gains = {} if ranks or peer not in results else _gains(results, truth, peer)
    heads = ["Matcher", _HEADINGS[first], _HEADINGS[second], "Published", "Parameters", "Training", "Pairs/s"]
    heads += [f"Against `{peer}`"] * bool(gains)
    lines = [heads, ["---"] * len(heads)]
    for title, row in rows.items():
        cells = [f"`{title}`", "not run", "", row.published]
        if result := results.get(title):
            scores, speed = _scores(result), result["pairs_per_second"]
            if ranks:
                found = measure_ranking_runs(test, rankable_groups(test), scores, 10)
            else:
                found = measure_runs(truth, scores)
            metrics, intervals = found.metrics, found.intervals
            (low, high), seconds = intervals[first], result["trained_on"].get("seconds")
            ratio = f" ({speed / results[peer]['pairs_per_second']:.2g}×)" if peer in results else ""
            cells[1:3] = f"{metrics[first]:.3f} ({low:.3f}–{high:.3f})", f"{metrics[second]:.3f}"
            cells.append(f"{result['parameters'] / 1e6:.2f} M" if result["parameters"] else "")
            cells += [f"{seconds / 60:.1f} min" if seconds else "", f"{speed:,.0f}{ratio}"]
            cells += [gains.get(title, "")] * bool(gains)
        lines.append(cells + [""] * (len(heads) - len(cells)))
    remarks = [f"- {title}: {remark}" for title, result in results.items() for remark in result["remarks"]]
    return "\n".join([*(f"| {' | '.join(cells)} |" for cells in lines), "", *remarks, ""])


def _gains(results: Mapping[str, Any], truth: Truth, peer: str) -> dict[str, str]:
    """In accuracy, with p-values corrected for the number of rows."""
    tests = {
        title: paired_test(truth, _scores(result), _scores(results[peer]), "accuracy")
        for title, result in results.items()
        if title != peer
    }
    p_values = holm([test.p_value for test in tests.values()])
    return {
        title: f"{test.difference:+.3f}, " + ("p < 0.001" if p < 0.001 else f"p = {p:.3f}")
        for (title, test), p in zip(tests.items(), p_values, strict=True)
    }
