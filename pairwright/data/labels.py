"""The many spellings of a label."""

import math
from functools import lru_cache
from typing import Any

from pairwright.core.pair import Label
from pairwright.core.text import fold

_MATCH = (
    "yes y true t match matched same similar duplicate relevant positive 是 对 相似 相同 匹配 相关 一致 重复"
)
_NO_MATCH = (
    "no f false nomatch nonmatch notmatch mismatch unmatched different dissimilar notsimilar notsame "
    "notduplicate nonduplicate irrelevant notrelevant negative 否 不是 错 不相似 不同 不相同 不匹配 "
    "不相关 无关 不一致 不重复"
)
_WORDS = dict.fromkeys(_MATCH.split(), 1.0) | dict.fromkeys(_NO_MATCH.split(), 0.0)


def parse_label(value: Any) -> Label | None:
    """A number, or else the text of the cell; None for an empty one."""
    return None if value is None else _parse(str(value))


@lru_cache(maxsize=1024)
def _parse(cell: str) -> Label | None:
    text = cell.strip()
    folded = fold(text)
    try:
        number = float(folded)
    except ValueError:
        return _WORDS.get(folded.replace(" ", "").replace("_", "").replace("-", ""), text or None)
    return number if math.isfinite(number) else text


def is_binary(value: Any) -> bool:
    label = parse_label(value)
    return isinstance(label, float) and 0 <= label <= 1


def settle_lone_n(labels: list[Label | None]) -> list[Label | None]:
    """`N` means no beside `Y`, but is a class beside `E`, as in SciTail."""
    names = {label for label in labels if isinstance(label, str)}
    if names and names <= {"n", "N"}:
        return [0.0 if label in names else label for label in labels]
    return labels
