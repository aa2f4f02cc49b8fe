"""Input rows with a matcher's answers beside them."""

from collections.abc import Iterator, Sequence
from itertools import compress

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.scores import Scores
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Explains
from pairwright.tables.layout import Layout as Layout
from pairwright.tables.table import Row


class ResultLayout(Layout):
    def __init__(self, input_columns: Sequence[str], matcher: Matcher, *, explain: bool = False) -> None:
        if explain and not isinstance(matcher, Explains):
            raise InputError(f"{matcher.name} cannot explain its scores. features and auto can.")
        self._explain = matcher.explain if explain and isinstance(matcher, Explains) else None
        self._probabilities = {f"probability_{name}": index for index, name in enumerate(matcher.classes)}
        if matcher.calibration.curve:
            self._probabilities = {"probability": 1}
        added = ["score", "predicted", "error", *self._probabilities, *matcher.extra_columns]
        super().__init__(input_columns, [*added, *["explanation"] * explain])

    def rows(self, pairs: Sequence[Pair], scores: Scores) -> Iterator[Row]:
        added = {"score": scores.scores.tolist(), "predicted": scores.predicted, "error": scores.errors}
        if scores.probabilities is not None:
            added |= {
                name: scores.probabilities[:, index].tolist() for name, index in self._probabilities.items()
            }
        added |= scores.extras
        if self._explain:
            lines = iter(self._explain(list(compress(pairs, scores.answered))))
            added["explanation"] = [next(lines) if answered else None for answered in scores.answered]
        for index, pair in enumerate(pairs):
            row = self.row(pair.fields, {name: values[index] for name, values in added.items()})
            if row["error"]:
                row |= dict.fromkeys(["score", *self._probabilities])
            yield row
