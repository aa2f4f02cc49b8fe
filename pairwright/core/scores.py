"""What a matcher says about a list of pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError
from pairwright.core.usage import Usage

if TYPE_CHECKING:
    from pandas import DataFrame

Floats = NDArray[np.float64]
EXACT_IN_A_FLOAT = 2**53
REASON_KEYS = ("reason", "reasoning", "explanation", "rationale", "why", "理由", "原因", "解释")
"""The extras, and the keys of a reply in JSON, that hold a reason."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """Every list and array is in input order."""

    scores: Floats
    """Higher is closer; NaN where the pair failed. With named classes, the first class's probability."""
    errors: list[str | None]
    predicted: list[int | str | None] = field(default_factory=list)
    """1, 0 or a class's name; None where the pair failed."""
    classes: tuple[int | str, ...] = (0, 1)
    probabilities: Floats | None = None
    """A column for each of `classes`. None until a matcher whose score is no probability is calibrated."""
    extras: dict[str, list[Any]] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    index: Any = field(default=None, repr=False)
    """The input's index, if it was a pandas DataFrame."""

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def answered(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.scores)

    @property
    def reasons(self) -> list[str | None] | None:
        """What an LLM said beside each answer, if it said anything."""
        columns = [cells for name, cells in self.extras.items() if name.lower() in REASON_KEYS]
        joined = [
            "\n\n".join(str(cell) for cell in row if cell) or None for row in zip(*columns, strict=True)
        ]
        return joined if any(joined) else None

    def to_frame(self) -> "DataFrame":
        """`score`, `predicted`, `error`, any probabilities and the extras, with the input's index."""
        columns = {"score": self.scores.tolist(), "predicted": self.predicted, "error": self.errors}
        if self.probabilities is not None:
            names = (
                [None, "probability"]
                if self.classes == (0, 1)
                else [f"probability_{c}" for c in self.classes]
            )
            columns |= {name: self.probabilities[:, i].tolist() for i, name in enumerate(names) if name}
        frame = frame_of(columns | self.extras)
        return frame if self.index is None else frame.set_axis(self.index)


def frame_of(columns: Mapping[str, list[Any]]) -> "DataFrame":
    """Whole numbers beside missing values stay whole numbers, and long ones keep every digit."""
    import pandas

    def typed(values: list[Any]) -> Any:
        is_whole = set(map(type, values)) == {int, type(None)} and all(abs(v or 0) < 2**63 for v in values)
        if is_whole:
            return pandas.array(values, dtype="Int64")
        is_long = any(type(value) is int and abs(value) > EXACT_IN_A_FLOAT for value in values)
        return pandas.Series(values, dtype=object) if is_long and set(map(type, values)) != {int} else values

    return pandas.DataFrame({name: typed(values) for name, values in columns.items()})


BatchScores = Sequence[float | None] | Sequence[Sequence[float]] | NDArray[Any] | Scores
"""What `Matcher.score_batch` may return."""


def as_scores(given: BatchScores, count: int, classes: int, name: str) -> Scores:
    if isinstance(given, Scores):
        return given
    values = np.asarray(given, dtype=np.float64)
    shape = (count, classes) if classes else (count,)
    if values.shape != shape and (count or values.size):
        raise InputError(f"{name}: score_batch returned the shape {values.shape}, and {shape} is needed.")
    table = values.reshape(count, classes or 1)
    failed = np.isfinite(table).sum(axis=1) < table.shape[1]
    table = np.where(failed[:, None], np.nan, table)
    errors = [f"{name} gave no score" if each else None for each in failed.tolist()]
    return Scores(scores=table[:, 0], errors=errors, probabilities=table if classes else None)


def plain_scores(values: Sequence[float] | NDArray[Any]) -> Scores:
    """Scores for pairs of which none failed."""
    return Scores(scores=np.asarray(values, dtype=np.float64), errors=[None] * len(values))


def concatenate(parts: Sequence[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    tables = [part.probabilities for part in parts if part.probabilities is not None]
    return Scores(
        scores=np.concatenate([part.scores for part in parts]),
        errors=[error for part in parts for error in part.errors],
        predicted=[label for part in parts for label in part.predicted],
        classes=parts[0].classes,
        probabilities=np.concatenate(tables) if tables else None,
        extras={
            name: [value for part in parts for value in part.extras.get(name, [None] * len(part))]
            for name in dict.fromkeys(name for part in parts for name in part.extras)
        },
        usage=sum((part.usage for part in parts), Usage()),
    )


def with_gaps(scores: Scores, errors: Sequence[str | None]) -> Scores:
    """Spread `scores` over the places where `errors` is None; the other places fail with their error."""
    if len(scores) == len(errors):
        return scores
    kept = np.array([error is None for error in errors])

    def spread_array(values: Floats) -> Floats:
        spread = np.full((len(errors), *values.shape[1:]), np.nan)
        spread[kept] = values
        return spread

    def spread_list(values: list[Any], gaps: Sequence[Any]) -> list[Any]:
        remaining = iter(values)
        return [next(remaining) if keep else gap for keep, gap in zip(kept, gaps, strict=True)]

    return replace(
        scores,
        scores=spread_array(scores.scores),
        errors=spread_list(scores.errors, errors),
        probabilities=None if scores.probabilities is None else spread_array(scores.probabilities),
        extras={name: spread_list(values, [None] * len(errors)) for name, values in scores.extras.items()},
    )
