"""The pool's pairs that may be labelled."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.reader import PairFile
from pairwright.tables.splits import letters_key, pair_key


@dataclass(frozen=True)
class Pool:
    pairs: list[Pair]
    """In a fixed random order: any first part is a random sample, which a longer one contains."""
    rows: list[int]
    """Each pair's row number in the file."""
    name: str
    columns: list[str]
    notes: list[str]


def read_pool(file: PairFile, held_out: Sequence[Pair]) -> Pool:
    return shuffled_pool(file.name, file.numbered(), file.table.columns, held_out)


def shuffled_pool(
    name: str, rows: Iterable[tuple[int, Pair]], columns: list[str], held_out: Sequence[Pair]
) -> Pool:
    banned = {pair_key(pair) for pair in held_out}
    distinct: dict[tuple[str, str], tuple[int, Pair]] = {}
    leaked = blank = repeated = 0
    for position, pair in rows:
        if blank_error(pair):
            blank += 1
        elif banned and pair_key(pair) in banned:
            leaked += 1
        elif (pair.text_a, pair.text_b) in distinct:
            repeated += 1
        else:
            distinct[pair.text_a, pair.text_b] = position, pair
    left_out = {"notes.pool_leaked": leaked, "notes.pool_blank": blank, "notes.pool_repeated": repeated}
    notes: list[str] = [
        message(key, count=f"{count:,}", s="" if count == 1 else "s")
        for key, count in left_out.items()
        if count
    ]
    if not distinct:
        raise InputError(f"{name} holds no pair to label. {' '.join(notes)}")
    # Those that differ from a held-out pair in symbols alone come last. The first release left them out,
    # and any other order would make a rerun of its jobs buy other pairs.
    alike = {letters_key(pair) for pair in held_out}
    last = {key: each for key, each in distinct.items() if alike and letters_key(each[1]) in alike}
    first = [each for key, each in distinct.items() if key not in last]
    chosen = [*random.Random(0).sample(first, len(first)), *last.values()]
    for note in notes:
        log.info(note)
    return Pool([pair for _, pair in chosen], [position for position, _ in chosen], name, columns, notes)


def write_pool(path: Path, pool: Sequence[Pair]) -> None:
    write_rows(path, list(pool[0].fields), (dict(pair.fields) for pair in pool))
