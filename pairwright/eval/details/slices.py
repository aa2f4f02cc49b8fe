"""The headline metric for each value of a column."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from pairwright.core.errors import InputError, suggest
from pairwright.core.pair import Pair
from pairwright.core.scores import Scores
from pairwright.eval.failures import failures_as_wrong
from pairwright.eval.statistics import Headline, measure_runs
from pairwright.eval.systems import SystemResult
from pairwright.eval.truth import Truth
from pairwright.tables.columns import find_columns

_MOST_SLICES = 20


def slice_column(test: Sequence[Pair], by: str, file: str = "the test pairs") -> str:
    columns = list({name: None for pair in test[:1000] for name in pair.fields})
    if len(found := find_columns(file, columns, "--by", by, strict=True)) != 1:
        raise InputError(f"--by takes one column of {file}. {suggest(by, columns)}")
    return found[0]


def slices_of(
    results: Sequence[SystemResult], test: Sequence[Pair], truth: Truth, by: str, metric: Headline
) -> dict[str, Any]:
    """The largest first. The smallest of very many share one slice, whose value is None."""
    column = slice_column(test, by)
    cells = ["" if (cell := pair.fields.get(column)) is None else str(cell).strip() for pair in test]
    values: list[str | None] = [value for value, _ in Counter(cells).most_common()]
    if len(values) > _MOST_SLICES:
        values[_MOST_SLICES - 1 :] = [None]
    numbers = {value: number for number, value in enumerate(values)}
    slice_of = np.array([numbers.get(cell, len(values) - 1) for cell in cells])

    judged = [(result, [failures_as_wrong(run, truth) for run in result.runs]) for result in results]

    def figures(result: SystemResult, runs: list[Scores], among: Any) -> dict[str, Any]:
        lacks_matches = metric == "f1" and truth.binary and not truth.gold[among].any()
        if result.is_reference or lacks_matches:
            return {"name": result.name, "value": None, "interval": None}
        found = measure_runs(truth, runs, only=metric, among=among)
        return {"name": result.name, "value": found.metrics[metric], "interval": found.intervals.get(metric)}

    slices = []
    for number, value in enumerate(values):
        among = slice_of == number
        slices.append(
            {
                "value": value,
                "pairs": int(among.sum()),
                "matchers": [figures(*each, among) for each in judged],
            }
        )
    return {"column": column, "values": slices}
