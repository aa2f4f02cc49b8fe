"""Input rows with a matcher's answers beside them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pairwright.core.matchers.base import Matcher
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.data.table import Row


class Layout:
    """The input's columns, then those added. One that bears an added name is kept, as `input_NAME`."""

    def __init__(self, input_columns: Sequence[str], added: Sequence[str]) -> None:
        self._renamed: dict[str, str] = {}
        for column in (column for column in input_columns if column in added):
            name = f"input_{column}"
            while name in input_columns:
                name = f"input_{name}"
            self._renamed[column] = name
            log.info(f"The input's column '{column}' is kept as '{name}'.")
        self.columns = [*(self._renamed.get(column, column) for column in input_columns), *added]

    def row(self, given: Mapping[str, Any], added: Mapping[str, Any]) -> Row:
        return {self._renamed.get(column, column): value for column, value in given.items()} | dict(added)


class ResultLayout(Layout):
    def __init__(self, input_columns: Sequence[str], matcher: Matcher) -> None:
        self._probabilities = {f"probability_{name}": index for index, name in enumerate(matcher.classes)}
        if matcher.calibration.curve:
            self._probabilities = {"probability": 1}
        added = ["score", "predicted", "error", *self._probabilities, *matcher.extra_columns]
        super().__init__(input_columns, added)

    def rows(self, pairs: Sequence[Pair], scores: Scores) -> Iterator[Row]:
        added = {"score": scores.scores.tolist(), "predicted": scores.predicted, "error": scores.errors}
        if scores.probabilities is not None:
            added |= {
                name: scores.probabilities[:, index].tolist() for name, index in self._probabilities.items()
            }
        added |= scores.extras
        for index, pair in enumerate(pairs):
            row = self.row(pair.fields, {name: values[index] for name, values in added.items()})
            if row["error"]:
                row |= dict.fromkeys(["score", *self._probabilities])
            yield row
