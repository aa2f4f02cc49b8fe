"""Finding what a field holds from its values."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Literal

from pairwright.core.text import is_chinese
from pairwright.features.preparing.quantities import read_days, read_number
from pairwright.features.preparing.values import Value

FieldType = Literal["text", "chinese", "code", "number", "date"]

_SAMPLE = 2000


def field_type(values: Sequence[Value]) -> FieldType:
    present = [value for value in values if value.compact]
    present = present[:: len(present) // _SAMPLE + 1]

    def share(test: Callable[[Value], object]) -> float:
        return sum(bool(test(value)) for value in present) / max(len(present), 1)

    if share(lambda value: not math.isnan(read_days(value.folded)[0])) >= 0.8:
        return "date"
    if share(lambda value: not math.isnan(read_number(value.folded))) >= 0.8:
        # Long whole numbers of one length, such as phones and postcodes, are names and not amounts.
        lengths = sorted(len(value.compact) for value in present)
        usual = lengths[len(lengths) // 2]
        alike = share(lambda value: value.spaced.isdigit() and len(value.spaced) == usual)
        return "code" if usual >= 5 and alike >= 0.8 else "number"
    if share(lambda value: any(map(is_chinese, value.compact))) >= 0.05:
        return "chinese"
    return "code" if share(_is_code) >= 0.8 else "text"


def _is_code(value: Value) -> bool:
    return bool(value.numbers) and (" " not in value.folded or not re.search(r"[^\W\d]", value.compact))
