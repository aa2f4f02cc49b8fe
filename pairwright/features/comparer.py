"""Turning pairs of records into the numbers that the model learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import repeat
from operator import add
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from pairwright.core.errors import InputError
from pairwright.features.batch import Batch
from pairwright.features.field_types import field_type
from pairwright.features.measures import Measure, evidence, field_measures, overlap
from pairwright.features.readings import as_spelled, as_values
from pairwright.features.terms import GRAMS, Array, Rarity, gram_matrix, pair_terms, terms_of, word_matrix
from pairwright.features.values import Record, Value, ValueCache, prepare
from pairwright.tables.values import FieldType, normal_form

CHUNK = 4096  # pairs compared at once
WHOLE = -1  # in place of a field's number

COMPARISONS = ("values", "evidence")
"""Those that a saved model may lack: everything in its normal form, and sums over three or more fields."""

_MAX_CORPUS = 50_000


class Column(NamedTuple):
    field: int
    topic: str
    name: str
    sign: int


@dataclass(frozen=True)
class Comparisons:
    """A row for each pair. Index it with row numbers, a mask or a slice."""

    symmetric: Array  # the same whichever record is on the left
    directed: Array  # left minus right, for what is measured in both directions
    terms: sparse.csr_array  # shared and differing words
    cosines: Array | None

    def __len__(self) -> int:
        return len(self.symmetric)

    def __getitem__(self, rows: Sequence[int] | Array | slice) -> "Comparisons":
        chosen = np.arange(len(self))[rows if isinstance(rows, slice | np.ndarray) else list(rows)]
        cosines = None if self.cosines is None else self.cosines[chosen]
        return Comparisons(self.symmetric[chosen], self.directed[chosen], self.terms[chosen], cosines)


class Comparer:
    """What needs no labels: the fields' types and the terms' rarity. One serves any number of fits."""

    def __init__(
        self,
        fields: Sequence[str],
        types: Sequence[FieldType],
        rarity: Rarity,
        comparisons: Sequence[str] = COMPARISONS,
    ) -> None:
        self.fields, self.types, self.rarity = tuple(fields), tuple(types), rarity
        self.comparisons = tuple(comparisons)
        self.values = ValueCache()

    @classmethod
    def fit(cls, fields: Sequence[str], records: Sequence[Record]) -> Self:
        if not fields or not records:
            raise InputError("Comparing records needs at least one field and one record.")
        distinct = sorted(set(records))
        _check_widths(fields, distinct)
        if len(distinct) > _MAX_CORPUS:
            distinct = [distinct[row] for row in np.linspace(0, len(distinct) - 1, _MAX_CORPUS, dtype=int)]
        texts, prepared = list(zip(*distinct, strict=True)), cache(prepare)
        types = [field_type(list(map(prepared, column))) for column in texts]
        columns = [
            [prepared(normal_form(text, kind)) for text in column]
            for column, kind in zip(texts, types, strict=True)
        ]
        return cls(fields, types, Rarity.fit(columns, "chinese" in types))

    @cached_property
    def columns(self) -> tuple[list[Column], list[Column]]:
        """What the symmetric columns mean, and what the directed ones mean."""
        symmetric, directed = [], []
        blank = [("",) * len(self.fields)]
        for field, (topic, name, sign, amounts) in self._measures(self._batch(blank, blank)):
            if amounts.ndim == 1:
                symmetric.append(Column(field, topic, name, sign))
            else:
                symmetric += [Column(field, topic, f"{name} ({end})", sign) for end in ("lower", "higher")]
                directed.append(Column(field, topic, f"{name} (left minus right)", 0))
        return symmetric, directed

    def compare(
        self,
        left: Sequence[Record],
        right: Sequence[Record],
        cosines: Sequence[float] | Array | None = None,
        *,
        with_terms: bool = True,
    ) -> Comparisons:
        """Fitting needs the terms. A model that learned no single words scores without them."""
        check_pairs(left, right, cosines)
        symmetric, directed = (np.empty((len(left), len(part)), np.float32) for part in self.columns)
        terms = []
        for start in range(0, len(left), CHUNK):
            rows = slice(start, start + CHUNK)
            batch = self._batch(left[rows], right[rows])
            alike, differences = [], []
            for _, measure in self._measures(batch):
                if measure.amounts.ndim == 1:
                    alike.append(measure.amounts)
                else:
                    alike += [np.fmin(*measure.amounts), np.fmax(*measure.amounts)]
                    differences.append(np.subtract(*measure.amounts))
            symmetric[rows], directed[rows] = np.array(alike).T, np.array(differences).T
            records = zip(*batch.columns, strict=True)
            words = word_matrix([terms_of(record) if with_terms else [] for record in records])
            terms.append(pair_terms(words[batch.left], words[batch.right]))
        stacked = sparse.vstack(terms, format="csr") if terms else word_matrix([])
        return Comparisons(
            symmetric, directed, stacked, None if cosines is None else np.array(cosines, float)
        )

    def prepared(self, left: Record, right: Record) -> tuple[list[Value], list[Value]]:
        (ours,), (theirs,) = self._read([left], [right])
        return [self.values[text] for text in ours], [self.values[text] for text in theirs]

    def _read(self, left: Sequence[Record], right: Sequence[Record]) -> tuple[list[Record], list[Record]]:
        """In the forms in which they are compared."""
        _check_widths(self.fields, [*left, *right])
        read = as_values if "values" in self.comparisons else as_spelled
        columns = zip(zip(*left, strict=True), zip(*right, strict=True), self.types, strict=True)
        sides = [
            list(zip(*map(read, ours, theirs, repeat(kind)), strict=True)) for ours, theirs, kind in columns
        ]
        return list(zip(*(a for a, _ in sides), strict=True)), list(zip(*(b for _, b in sides), strict=True))

    def _batch(self, left: Sequence[Record], right: Sequence[Record]) -> Batch:
        left, right = self._read(left, right)
        numbers: dict[Record, int] = {}
        rows = np.array([numbers.setdefault(record, len(numbers)) for record in (*left, *right)])
        columns = [[self.values[text] for text in column] for column in zip(*numbers, strict=True)]
        return Batch(rows[: len(left)], rows[len(left) :], columns, self.rarity)

    def _measures(self, batch: Batch) -> Iterator[tuple[int, Measure]]:
        grams = [gram_matrix([value.compact for value in column]) for column in batch.columns]
        whole = self.rarity.weigh(GRAMS, reduce(add, grams)) if len(grams) > 1 else None
        sides = () if whole is None else (whole[batch.left], whole[batch.right])
        for field, kind in enumerate(self.types):
            measures = [*field_measures(batch, batch.columns[field], kind)]
            if kind not in ("number", "date"):
                measures += overlap(batch, self.rarity.weigh(GRAMS, grams[field]), sides)
            yield from ((field, measure) for measure in measures)
        if whole is not None:
            yield from ((WHOLE, measure) for measure in overlap(batch, whole))
        if "evidence" in self.comparisons and len(self.fields) > 2:
            yield from ((WHOLE, measure) for measure in evidence(batch, self.types))


def check_pairs(
    left: Sequence[Record], right: Sequence[Record], cosines: Sequence[float] | Array | None
) -> None:
    if len(left) != len(right):
        raise InputError(f"There are {len(left)} left records, but {len(right)} right records.")
    if cosines is not None and len(cosines) != len(left):
        raise InputError(f"There are {len(left)} pairs, but {len(cosines)} cosines.")


def _check_widths(fields: Sequence[str], records: Sequence[Record]) -> None:
    for record in records:
        if len(record) != len(fields):
            raise InputError(
                f"A record must have one value for each field ({', '.join(fields)}), "
                f"but this one has {len(record)}: {str(record)[:80]}"
            )
