"""Another system's scores or labels, which the file already holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import StringConstraints

from pairwright.core.errors import InputError, suggest
from pairwright.core.messages import message
from pairwright.core.pair import Pair, named_classes
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.matchers.base import Matcher, Preparation
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.spec import Options
from pairwright.tables.labels import parse_label
from pairwright.tables.pairs import PairsLike


class ColumnOptions(Options):
    cost: str | None = None
    """The column that holds what each answer cost."""
    currency: Annotated[str, StringConstraints(to_upper=True, pattern="^[A-Za-z]{3}$")] = "USD"


class ColumnMatcher(Matcher):
    options_type = ColumnOptions
    options: ColumnOptions
    model_example = "NAME"
    _class_names: tuple[str, ...] = ()

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, costs_money=True, learns_classes=True)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._class_names

    def _value(self, pair: Pair) -> Any:
        cell = pair.fields.get(str(self.spec.model))
        return cell if cell in self._class_names else parse_label(cell)

    def _adapt(self, given: Preparation) -> list[str]:
        """The labels say whether the column holds scores or class names."""
        if labelled := [pair for pair in given.test or given.dev if pair.label is not None]:
            self._class_names = named_classes(labelled)
        return []

    def calibrate(self, dev: PairsLike, *, run: Run | None = None, scores: Scores | None = None) -> Self:
        self._class_names = named_classes(pairs := self._dev_pairs(dev))
        return super().calibrate(pairs, run=run, scores=scores)

    def _check_classes(self, pairs: Sequence[Pair]) -> None:
        """A cell that holds no class of the labels fails its own row."""

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        present = {name: None for pair in sample for name in pair.fields}
        for column in (self.spec.model, self.options.cost):
            if sample and column and column not in present:
                raise InputError(
                    f"{self.name}: the file has no column '{column}'. {suggest(column, present)}"
                )

    def _score_batches(self, chunks: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        return map(self.score_batch, chunks)  # Not timed, since this is not that system's speed.

    def score_batch(self, pairs: list[Pair]) -> Scores:
        values = [self._value(pair) for pair in pairs]
        errors = [self._error(value) for value in values]
        scores = Scores(scores=np.zeros(0), errors=errors, usage=self._usage(pairs, values))
        if not self._class_names:
            numbers = [np.nan if error else value for value, error in zip(values, errors, strict=True)]
            return replace(scores, scores=np.array(numbers, dtype=np.float64))
        chosen = np.array([[value == name for name in self.classes] for value in values], dtype=np.float64)
        chosen = chosen.reshape(len(pairs), len(self._class_names))
        chosen[chosen.sum(axis=1) == 0] = np.nan
        return replace(scores, scores=chosen[:, 0], probabilities=chosen)

    def _error(self, value: Any) -> str | None:
        if value is None:
            return message("notes.empty_column", name=self.spec.model)
        usable = value in self._class_names if self._class_names else isinstance(value, float)
        return None if usable else message("notes.unusable_column", name=self.spec.model, value=value)

    def _usage(self, pairs: Sequence[Pair], values: Sequence[Any]) -> Usage:
        """An answer without a stated cost makes the total unknown."""
        total: float | None = 0.0
        for pair, value in zip(pairs, values, strict=True):
            cost = parse_label(pair.fields.get(self.options.cost)) if self.options.cost else None
            if isinstance(cost, float) and total is not None:
                total += cost
            elif value is not None or not self.options.cost:
                total = None
        return Usage(cost=total, currency=self.options.currency)
