"""The many spellings of a label or a grade, and what a column of them means."""

import ast
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.pair import Label
from pairwright.core.progress import log
from pairwright.core.text import fold
from pairwright.tables.table import RowNumber, cell_text

Scale = tuple[float, float]
"""The lowest and the highest grade."""

NO_LABEL = "-"
"""SNLI's mark for a pair on whose label people did not agree."""

# The words of one entry mean the same. Words of two entries may be two classes.
_YES, _NO = (
    "yes y true t 是 对 match matched 匹配",
    "no f false 否 不是 错 nomatch nonmatch notmatch mismatch unmatched 不匹配",
)
_MATCH = (_YES, "same 相同", "similar 相似", "duplicate 重复", "relevant 相关", "positive", "一致")
_NO_MATCH = (
    _NO, "different notsame 不同 不相同", "dissimilar notsimilar 不相似", "notduplicate nonduplicate 不重复",
    "irrelevant notrelevant 不相关 无关", "negative", "不一致",
)  # fmt: skip
_MEANINGS = {word: entry for entry in _MATCH + _NO_MATCH for word in entry.split()}
_DASHES = {NO_LABEL, "--", "–", "—", "－"}
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d+$)")
_MOST_CLASSES = 20
_RAREST_THIRD_CLASS = 0.05
_USUAL_TOPS = (2, 3, 4, 5, 10, 100)

# In a CSV file or a workbook, the list is text, as JSON, Python or NumPy spells it.
_ITEM = re.compile(r"""("[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')|(-?\d[\d.]*|[Tt]rue|[Ff]alse)""")
_STUDIO_ANSWER = re.compile(r'\[?\{"(choices|rating|number)": ?[^{}]{1,200}}]?')


def parse_label(value: Any) -> Label | None:
    """A number, or else the text of the cell; None for an empty one."""
    if (listed := listed_labels(value)) is not None and len(listed) < 2:
        value = next(iter(listed), None)
    return None if value is None else _parse(str(value))


@lru_cache(maxsize=1024)
def _parse(cell: str) -> Label | None:
    text = cell.strip()
    try:
        number = float(fold(text).replace("−", "-"))
    except ValueError:
        meaning = _MEANINGS.get(_word(text))
        return float(meaning in _MATCH) if meaning else text or None
    return number if math.isfinite(number) else text


def _word(text: str) -> str:
    return "".join(fold(text).split()).replace("_", "").replace("-", "")


def could_be_label(cell: str, scale: Scale | None = None) -> bool:
    if scale and (grade := _parse_grade(cell)) is not None:
        return scale[0] <= grade <= scale[1]
    label = parse_label(cell)
    return label in _DASHES or label == -1 or (isinstance(label, float) and 0 <= label <= 1)


def read_labels(file: str, column: str, cells: Sequence[tuple[RowNumber, Any]]) -> list[Label | None]:
    """The labels of numbered cells. None stands for an empty cell, and for a mark that means no label."""
    texts = [label_text(file, number, {column: cell}, column) for number, cell in cells]
    counts = Counter(filter(None, texts))
    # Beside `+`, a dash is a class.
    labels = {text: _parse(text) for text in counts if "+" in counts or text not in _DASHES}
    labels |= _words_as_classes(file, labels, counts)
    names = {text for text, label in labels.items() if isinstance(label, str)}
    if names <= {"n", "N"}:  # `N` means no beside `Y`, but is a class beside `E`, as in SciTail.
        labels |= dict.fromkeys(names, 0.0)
        names = set()
    numbers = {label for label in labels.values() if isinstance(label, float)}
    if numbers == {1, -1}:
        labels = {text: 0.0 if label == -1 else label for text, label in labels.items()}
    elif -1 in numbers and (numbers == {-1} or max(numbers) > 1):  # As in data sets from the Hub.
        labels = {text: label for text, label in labels.items() if label != -1}
    if len(names) > _MOST_CLASSES and not numbers:
        raise InputError(
            f"{file}: '{column}' holds {len(names):,} different values, too many for labels. "
            "Name the right column with --label."
        )
    if fault := _first_fault(labels, counts):
        text, cause = fault
        shown = text if len(text) <= 40 else f"{text[:40]}…"
        raise InputError(
            f"{file}, row {cells[texts.index(text)][0]}: unknown label '{shown}' in the column '{column}'. "
            f"{cause} --label names another column."
        )
    read = [labels.get(text) for text in texts]
    usual = usual_spellings(file, column, (label for label in read if isinstance(label, str)))
    return [usual[label] if isinstance(label, str) else label for label in read]


def parse_scale(given: str | Sequence[Any] | None) -> Scale | None:
    """From `"0:5"` or `(0, 5)`."""
    if given is None:
        return None
    try:
        low, high = map(float, fold(given).split(":") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f"--scale takes the lowest grade and the highest, as in --scale 0:5, not '{given}'.")
    return low, high


def grades_advice(lowest: float, highest: float) -> str:
    """For labels outside 0 to 1, where no scale is given."""
    high = next((top for top in _USUAL_TOPS if highest <= top), math.ceil(highest)) if highest > 1 else 1
    low = 1 if lowest >= 1 else min(math.floor(lowest), 0)
    return (
        f"Its numbers run from {lowest:g} to {highest:g}, but a number as a label must be from 0 to 1. "
        f"If they are grades, give their range, as in --scale {low}:{high}. "
        "If they are classes, give them names."
    )


def read_grades(
    file: str, column: str, cells: Sequence[tuple[RowNumber, Any]], scale: Scale
) -> list[float | None]:
    """As `read_labels`, with each grade scaled to 0..1."""
    low, high = scale
    grades: list[float | None] = []
    for number, cell in cells:
        text = label_text(file, number, {column: cell}, column)
        grade = _parse_grade(text)
        if grade is not None and low <= grade <= high:
            grades.append((grade - low) / (high - low))
        elif not text or text in _DASHES or (grade == -1 and low >= 0):  # -1 as in data sets from the Hub.
            grades.append(None)
        else:
            raise InputError(
                f"{file}, row {number}: '{text[:40]}' in the column '{column}' is not a grade "
                f"from {low:g} to {high:g}, as --scale says it should be."
            )
    return grades


def _parse_grade(cell: str) -> float | None:
    """A number, perhaps with a decimal comma. Words such as yes are not grades."""
    try:
        return float(_DECIMAL_COMMA.sub(".", fold(cell).replace("−", "-")))
    except ValueError:
        return None


def usual_spellings(file: str, column: str, names: Iterable[str]) -> dict[str, str]:
    """Names that differ only in case, width or a full stop are one, in its commonest spelling.

    A name with a digit may be an id, in which case counts.
    """
    first_of: dict[str, str] = {}
    usual = {}
    for name, _ in Counter(names).most_common():
        key = name if any(map(str.isdigit, name)) else fold(name).rstrip(".。") or name
        usual[name] = first_of.setdefault(key, name)
        if usual[name] != name:
            log.info(f"{file}: '{usual[name]}' and '{name}' in the column '{column}' are read as one name.")
    return usual


def _words_as_classes(file: str, labels: dict[str, Label | None], counts: Counter[str]) -> dict[str, str]:
    """Words such as same, similar and different are classes, where 1 and 0 would lose a distinction."""
    meanings = {text: meaning for text in labels if (meaning := _MEANINGS.get(_word(text)))}
    distinct = set(meanings.values())
    others = {text: labels[text] for text in labels if text not in meanings and text not in ("n", "N")}
    # A rare other word is a typing error, and so is any beside yes and no.
    third = (
        bool(distinct - {_YES, _NO})
        and sum(counts[text] for text in others) >= _RAREST_THIRD_CLASS * counts.total()
    )
    merged = len(distinct) > len({labels[text] for text in meanings})
    if (merged or third) and all(isinstance(label, str) for label in others.values()):
        name_of: dict[str, str] = {}
        classes = {
            text: name_of.setdefault(_word(text), text) for text in sorted(labels, key=lambda t: -counts[t])
        }
        log.info(f"{file}: the labels {', '.join(name_of.values())} are read as {len(name_of)} classes.")
        return classes
    words = defaultdict(set)
    for text in meanings:
        words[labels[text]].add(_word(text))
    for label, spelled in words.items():
        if len(spelled) > 1:
            log.warning(f"{file}: the labels {', '.join(sorted(spelled))} are all read as {label:g}.")
    return {}


def _first_fault(labels: dict[str, Label | None], counts: Counter[str]) -> tuple[str, str] | None:
    names = [text for text, label in labels.items() if isinstance(label, str)]
    numbers = {text: label for text, label in labels.items() if isinstance(label, float)}
    if names and numbers:
        if 2 * sum(counts[text] for text in names) > counts.total():
            return next(iter(numbers)), "It reads as a number, or as yes or no, but most labels name classes."
        return names[0], "Most labels read as 1 and 0 (yes and no, 是 and 否), or as numbers between them."
    outside = [text for text, number in numbers.items() if not 0 <= number <= 1]
    if not outside:
        return None
    if set(numbers.values()) == {-1, 0, 1}:
        return outside[0], (
            "Beside 0 and 1, it could mean no match, no label or a third class. "
            f"Write 0, '{NO_LABEL}' or class names instead. If the three are grades, give --scale -1:1."
        )
    return outside[0], grades_advice(min(numbers.values()), max(numbers.values()))


def listed_labels(cell: Any) -> list[Any] | None:
    """None for a cell that is no list."""
    if isinstance(cell, str) and _STUDIO_ANSWER.fullmatch(cell):
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, dict) and set(cell) == {"choices"}:
        cell = cell["choices"]
    if isinstance(cell, list | tuple):
        return [_bare(item) for item in cell if item not in (None, "")]
    if not (isinstance(cell, str) and (text := cell.strip()).startswith("[") and text.endswith("]")):
        return None
    if _ITEM.sub("", text[1:-1]).strip(", \n"):
        return None
    try:
        return listed_labels([bare or ast.literal_eval(quoted) for quoted, bare in _ITEM.findall(text)])
    except (SyntaxError, ValueError):
        return None


def _bare(item: Any) -> Any:
    """Label Studio's JSON-MIN and CSV wrap a rating, as in `[{"rating": 4}]`."""
    return item.get("rating", item.get("number", item)) if isinstance(item, dict) else item


def label_text(file: str, number: RowNumber, row: Mapping[str, Any], column: str) -> str:
    """As `cell_text`. A list of one label, however often, is that label, and an empty list is empty."""
    if (labels := listed_labels(row.get(column))) is None:
        return cell_text(file, number, row, column)
    if len(set(map(str, labels))) > 1:
        raise InputError(
            f"{file}, row {number}: '{column}' holds {len(labels)} labels, {labels!r:.60}. Keep one of them."
        )
    return cell_text(file, number, {column: next(iter(labels), None)}, column)
