"""Word vectors in the text formats of GloVe and word2vec."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError
from pairwright.core.text import fold
from pairwright.tables.formats.text import extension, guess_encoding, read_lines

_ENDS_IN_A_NUMBER = re.compile(r" -?\d+(\.\d+)?(e-?\d+)?$")


@dataclass(frozen=True)
class WordVectors:
    words: list[str]
    """Without case or width. Of words that differ only in those, the file's first is kept."""
    vectors: NDArray[np.float32]


def read_word_vectors(path: Path, *, first: int | None = None, also: Container[str] = ()) -> WordVectors:
    """All of the file, or its `first` words and any later ones that are in `also`."""
    if extension(path) == ".bin":
        raise InputError(f"{path}: word vectors are read from text files. Save these with binary=False.")
    found: dict[str, NDArray[np.float32]] = {}
    for number, word, numbers in _entries(path):
        if word not in found and (first is None or len(found) < first or word in also):
            try:
                found[word] = vector = np.array(numbers, dtype=np.float32)
            except ValueError as error:
                raise InputError(f"{path}, row {number}: {error}.") from None
            if not np.isfinite(vector).all():
                raise InputError(f"{path}, row {number}: a number is not finite.")
    if not found:
        raise InputError(f"{path} holds no word vectors.")
    return WordVectors(list(found), np.stack(list(found.values())))


def _entries(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    # Only spaces and tabs separate: other blanks, such as U+2005, occur as words.
    lines = (line.replace("\t", " ").rstrip(" \r\n") for line in read_lines(path, guess_encoding(path)))
    rows = ((number, line) for number, line in enumerate(lines, 1) if line)
    if not (head := next(rows, None)):
        return
    cells = head[1].split(" ")
    has_header = len(cells) == 2 and all(cell.isdecimal() and len(cell) < 12 for cell in cells)
    size = int(cells[1]) if has_header else len(cells) - 1
    if size < 2:
        raise InputError(f"{path}, row {head[0]}: expected a word and its numbers, with spaces between.")
    for number, line in rows if has_header else chain([head], rows):
        word, *numbers = line.rsplit(" ", size)
        # A word may hold spaces, as GloVe's ". . ." does, but not a spare number.
        if len(numbers) < size or _ENDS_IN_A_NUMBER.search(word):
            raise InputError(f"{path}, row {number}: expected {size} numbers, not {line.count(' ')}.")
        yield number, fold(word), numbers
