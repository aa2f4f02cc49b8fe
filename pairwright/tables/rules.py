"""Reading `--never-match`: words between commas, or a file with such a line for each rule."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.rules import Rule, Rules, plain
from pairwright.core.text import is_blank
from pairwright.tables.columns import Columns
from pairwright.tables.formats.text import extension, read_lines
from pairwright.tables.reader import encoding_of, open_table
from pairwright.tables.table import cell_text

RulesLike = str | os.PathLike[str] | Sequence[str | os.PathLike[str] | Sequence[str]]

_BETWEEN_WORDS = re.compile("[,，、;；\t]")
_WORD = re.compile(r'\s*"((?:[^"]|"")+)"\s*(?=[,，、;；\t]|$)|([^,，、;；\t]+)')
"""In quotes, as a spreadsheet saves it, a word may hold a comma."""


def read_rules(given: RulesLike) -> Rules:
    """Of three or more words on a line, no two match. "none" ends the rules of an earlier run."""
    if isinstance(given, str | os.PathLike):
        given = [given]
    if list(given) == ["none"]:
        return Rules()
    if isinstance(given, tuple) and len(given) > 1 and all(map(_is_one_word, given)):
        given = [list(map(str, given))]
    return Rules(rule for each in given for place, words in _lines(each) for rule in _rules(place, words))


def _words(line: str) -> list[str]:
    return [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line)]


def _is_one_word(given: object) -> bool:
    # Unlike Path.is_file, os.path.isfile takes a name that is too long for a file.
    return isinstance(given, str) and not (_BETWEEN_WORDS.search(given) or os.path.isfile(given))  # noqa: PTH113


def _lines(given: str | os.PathLike[str] | Sequence[str]) -> Iterator[tuple[str, Sequence[str]]]:
    if not isinstance(given, str | os.PathLike):
        yield f"never_match={given!r}", given
    elif os.path.isfile(given):  # noqa: PTH113
        rows = [(place, words) for place, words in _rows(Path(given)) if not all(map(is_blank, words))]
        if not rows:
            raise InputError(f"--never-match: {given} holds no rule. Write a line such as Java,JavaScript.")
        yield from rows
    elif isinstance(given, str) and _BETWEEN_WORDS.search(given):
        yield f"--never-match {given}", _words(given)
    else:
        raise InputError(
            f"--never-match {given}: there is no such file. For a rule, write two words with a comma "
            "between them, as in Java,JavaScript."
        )


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    if extension(path) in ("", ".txt", ".csv", ".tsv"):
        for number, line in enumerate(read_lines(path, encoding_of(path, Columns())), 1):
            yield f"{path}, line {number}", _words(line)
        return
    table = open_table(path, Columns(header=False))
    for place, row in table.rows():
        cells = [cell_text(table.name, place, row, column) for column in table.columns]
        filled = [cell for cell in cells if not is_blank(cell)]
        yield f"{path}, row {place}", _words(filled[0]) if len(filled) == 1 else filled


def _rules(place: str, words: Sequence[str]) -> Iterator[Rule]:
    if not isinstance(words, Sequence) or not all(isinstance(word, str) for word in words):
        raise InputError(f"{place}: a rule's words must be texts.")
    distinct = {plain(word): word.strip() for word in words if not is_blank(word)}
    if len(distinct) < 2:
        raise InputError(f"{place}: a rule needs two different words, as in Java,JavaScript.")
    return combinations(distinct.values(), 2)
