"""Samples, strata, the pool and held-out slices, which all keep evaluation pairs away from training."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pairwright.core.checks import blank_error, check_labels
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Item, Pair
from pairwright.core.progress import log
from pairwright.core.scores import Floats
from pairwright.core.text import canonical, letters
from pairwright.tables.columns import Columns
from pairwright.tables.ids import id_key
from pairwright.tables.listing import read_texts
from pairwright.tables.pairs import PairTable
from pairwright.tables.reader import Source, display_name, named, open_table, read_labelled
from pairwright.tables.results import STRATIFIED, STRATUM, WEIGHT
from pairwright.tables.table import RowNumber

SAMPLE_SIZE = 20_000
"""Pairs enough for corpus statistics, however long the input is."""

PairKey = tuple[str, str]


def pair_key(pair: Pair) -> PairKey:
    """Equal for the same two texts in either order, whatever their case and sentence punctuation."""
    a, b = canonical(pair.text_a), canonical(pair.text_b)
    return (a, b) if a <= b else (b, a)


def letters_key(pair: Pair) -> PairKey:
    """Also equal where symbols differ. It decides what goes into prompts, which the ledger's keys hash."""
    a, b = letters(pair.text_a), letters(pair.text_b)
    return (a, b) if a <= b else (b, a)


def without(
    pairs: Sequence[Pair], others: Iterable[Pair], key: Callable[[Pair], PairKey] = pair_key
) -> list[Pair]:
    banned = {key(pair) for pair in others}
    return [pair for pair in pairs if key(pair) not in banned] if banned else list(pairs)


def sample_and_count(pairs: Iterable[Item], size: int) -> tuple[list[Item], int]:
    """A uniform sample of a stream, the same on every run, and the stream's length."""
    generator = random.Random(0)
    sample: list[Item] = []
    count = 0
    for count, pair in enumerate(pairs, 1):
        if count <= size:
            sample.append(pair)
        elif (slot := generator.randrange(count)) < size:
            sample[slot] = pair
    return sample, count


def hold_out(pairs: Sequence[Pair], share: float, seed: int = 0) -> tuple[list[Pair], list[Pair]]:
    """Split off about `share` of each class. Variants of a pair stay on one side, and so do groups."""
    by_group = len({pair.group for pair in pairs}) >= 3 / share
    units: dict[object, list[int]] = defaultdict(list)
    for index, pair in enumerate(pairs):
        units[pair.group if by_group and pair.group else letters_key(pair)].append(index)
    strata: dict[object, list[list[int]]] = defaultdict(list)
    for members in units.values():
        strata[frozenset(pairs[index].hard_label for index in members)].append(members)
    generator = random.Random(seed)
    held: set[int] = set()
    for stratum in strata.values():
        count = min(max(1, round(share * len(stratum))), len(stratum) - 1)
        held.update(index for members in generator.sample(stratum, count) for index in members)
    return [p for i, p in enumerate(pairs) if i not in held], [p for i, p in enumerate(pairs) if i in held]


@dataclass(frozen=True)
class Pool:
    pairs: list[Pair]
    """In a fixed random order: any first part is a random sample, which a longer one contains."""
    rows: list[int]
    """Each pair's row number in the file, or its position in a table in memory."""
    name: str
    columns: list[str]
    notes: list[str]
    index_labels: Mapping[int, str] = field(default_factory=dict)
    """For those positions, if the pool is a pandas DataFrame."""

    def row_name(self, number: int) -> RowNumber:
        return self.index_labels.get(number, number)


def read_pool(file: PairTable, held_out: Sequence[Pair]) -> Pool:
    return shuffled_pool(file.name, file.numbered(), file.table.columns, held_out)


def shuffled_pool(
    name: str, rows: Iterable[tuple[RowNumber, Pair]], columns: list[str], held_out: Sequence[Pair]
) -> Pool:
    banned = {pair_key(pair) for pair in held_out}
    distinct: dict[tuple[str, str], tuple[int, Pair]] = {}
    labels: dict[int, str] = {}
    leaked = blank = repeated = 0
    for position, (number, pair) in enumerate(rows):
        if isinstance(number, str):
            labels[position], number = number, position
        if blank_error(pair):
            blank += 1
        elif banned and pair_key(pair) in banned:
            leaked += 1
        elif (pair.text_a, pair.text_b) in distinct:
            repeated += 1
        else:
            distinct[pair.text_a, pair.text_b] = number, pair
    left_out = {"notes.pool_leaked": leaked, "notes.pool_blank": blank, "notes.pool_repeated": repeated}
    notes: list[str] = [
        message(key, count=f"{count:,}", s="" if count == 1 else "s")
        for key, count in left_out.items()
        if count
    ]
    if not distinct:
        raise InputError(f"{name} holds no pair to label. {' '.join(notes)}")
    # Those that differ from a held-out pair in symbols alone come last. In any other order, the rerun of a
    # stored job would buy other pairs.
    alike = {letters_key(pair) for pair in held_out}
    last = {key: each for key, each in distinct.items() if alike and letters_key(each[1]) in alike}
    first = [each for key, each in distinct.items() if key not in last]
    chosen = [*random.Random(0).sample(first, len(first)), *last.values()]
    for note in notes:
        log.info(note)
    return Pool([pair for _, pair in chosen], [number for number, _ in chosen], name, columns, notes, labels)


def is_stratified(pairs: Sequence[Pair]) -> bool:
    return any(map(_has_stratum, pairs))


def _has_stratum(pair: Pair) -> bool:
    return all(column in pair.fields for column in STRATIFIED.always)


def stratum_of(pair: Pair) -> str:
    return "" if (cell := pair.fields.get(STRATUM)) is None else id_key(str(cell))


def _sampling_fault(pair: Pair) -> str | None:
    """What is wrong with a row of a stratified sample."""
    if not 0 < _weight(pair) < math.inf:
        cell = pair.fields.get(WEIGHT)
        return f"the {WEIGHT} " + ("is empty" if cell in (None, "") else f"'{cell}' is not a number above 0")
    return None if stratum_of(pair) else f"the {STRATUM} is empty"


def sampling_weights(pairs: Sequence[Pair]) -> Floats:
    """How many pairs of the population each stands for. A pair from an ordinary file stands for itself."""
    weights = np.ones(len(pairs))
    for index, pair in enumerate(pairs):
        if _has_stratum(pair):
            if fault := _sampling_fault(pair):
                raise InputError(f"Pair {index + 1} of a stratified sample: {fault}.")
            weights[index] = _weight(pair)
    return weights


def _weight(pair: Pair) -> float:
    try:
        return float(str(pair.fields.get(WEIGHT)))
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class Splits:
    test: Sequence[Pair]
    dev: Sequence[Pair] = ()
    train: Sequence[Pair] = ()
    unused: Sequence[Pair] = ()
    """Dev pairs that decide nothing. Nothing learns from them either."""

    @property
    def held_out(self) -> list[Pair]:
        return [*self.dev, *self.test, *self.unused]


def read_splits(
    *,
    test: Source | None = None,
    dev: Source | None = None,
    train: Source | None = None,
    columns: Columns | None,
    main: str | None = None,
    labelled: bool = True,
    matches_suffice: bool = False,
) -> tuple[Splits, list[str]]:
    """Test keeps all its pairs, and dev all but those. `main` is the file that column flags must fit.

    Unless `labelled`, the training file may hold bare texts.
    """
    kept: dict[str, list[Pair]] = {}
    notes: list[str] = []
    for role, given in {"test": test, "dev": dev, "train": train}.items():
        source = None if given is None else named(given, role)
        bare = role == "train" and not labelled
        pairs = (
            read_texts(source, columns)
            if source is not None and bare
            else read_labelled(
                source, columns, main=role == main, matches_suffice=matches_suffice and role != "test"
            )
        )
        if source is not None and not bare:
            _check_strata(pairs, source, columns)
        earlier = [name for name, others in kept.items() if others]
        kept[role] = without(pairs, (pair for others in kept.values() for pair in others))
        if source is not None and (removed := len(pairs) - len(kept[role])):
            others = message("report.test_or_dev" if len(earlier) > 1 else f"report.{earlier[0]}")
            if not ((bare or matches_suffice) and kept[role]):
                check_labels(
                    kept[role], f"{display_name(source)}, without the pairs that are also {others} pairs"
                )
            notes.append(message("report.left_out", file=display_name(source), rows=removed, others=others))
            log.info(notes[-1])
    return Splits(**kept), notes


def _check_strata(pairs: Sequence[Pair], source: Source, columns: Columns | None) -> None:
    for pair in pairs if is_stratified(pairs) else ():
        if fault := _sampling_fault(pair):
            table = open_table(source, columns or Columns())
            place = next((f", row {number}" for number, row in table.rows() if row == pair.fields), "")
            raise InputError(
                f"{table.name}{place}: {fault}. The columns weight and stratum mark a stratified sample, "
                "in which every row needs both."
            )
