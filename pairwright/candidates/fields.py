"""One field of many records, as a code for each record into the field's distinct values."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pairwright.candidates.letters import Hashes, Letters, code_points
from pairwright.candidates.ranking import Indices
from pairwright.core.text import simplified
from pairwright.core.threads import in_threads, slices
from pairwright.features.field_types import SAMPLE, field_type
from pairwright.features.values import prepare
from pairwright.tables.blocks import Texts, as_texts, encoded, is_filled, matching, rewritten
from pairwright.tables.units import UNIT_IN_TEXT
from pairwright.tables.values import (
    AMBIGUOUS,
    DATE_IN_TEXT,
    PLACEHOLDER,
    FieldType,
    Settled,
    normal_form,
    settler,
)

VALUES_AT_ONCE = 20_000

_BEFORE_ITS_READING = "\x00\x1f"
"""Two tables may mean different things by one spelling, so a settled value carries its normal form."""
_IS_PLACEHOLDER = rf"(?i)^[()\[\]<> （）]*({PLACEHOLDER})[()\[\]<> （）]*$"
_MAY_HAVE_ANOTHER_FORM = {
    "date": r"[^\d-]|^\d{0,3}-|^\d{5}|-\d(-|$)",
    "number": r"[^\d.-]|\.$|\.\d*0$|^-?0\d|^-?\.|\..*\.",
    "code": r"^\(?[+0]|^86|^1\D|\.0+$|[^ -~]|(?i:ext)",
    "text": rf"(?i)({UNIT_IN_TEXT})([^a-z\d]|$)|{DATE_IN_TEXT}",
}
"""The values whose letters and digits `normal_form` may change. Most values have none of this."""


class FieldColumn:
    def __init__(self, codes: NDArray[np.int32], distinct: Texts, kind: FieldType) -> None:
        self.codes, self._distinct, self.kind = codes, distinct, kind
        self.is_given = is_filled(distinct) & ~matching(distinct, _IS_PLACEHOLDER)
        """For each value. A placeholder counts as missing."""

    @classmethod
    def of(cls, columns: Sequence[Texts]) -> Self:
        """From the field's column in each table. It has a code for each of their rows."""
        whole = pa.concat_arrays(columns)
        filled = np.flatnonzero(is_filled(whole))
        sample = whole.take(filled[:: len(filled) // SAMPLE + 1]).to_pylist()
        if (kind := field_type(list(map(prepare, sample)))) in ("number", "date"):
            whole = pa.concat_arrays(list(map(_with_readings, columns)))
        return cls(*encoded(whole), kind)

    def spelled(self, record: int) -> str:
        return _as_spelled(self._distinct[self.codes[record]].as_py())

    def used_by(self, records: Indices | None) -> tuple[Indices, Indices, Indices]:
        """New codes for these records or for all, the values that those name, and how often each is used."""
        codes = self.codes if records is None else self.codes[records]
        uses = np.bincount(codes, minlength=len(self._distinct))
        return (np.cumsum(uses > 0) - 1)[codes], np.flatnonzero(uses), uses[uses > 0]

    def has(self, pattern: str) -> NDArray[np.bool_]:
        """For each value, as it is spelled."""
        return matching(self._distinct, pattern)

    @cached_property
    def normal(self) -> Texts:
        """Each value's normal form. A code may keep its punctuation."""
        pattern = _MAY_HAVE_ANOTHER_FORM["text" if self.kind == "chinese" else self.kind]
        points = code_points(self._distinct)[0]
        seen = map(chr, np.flatnonzero(np.bincount(points)).tolist() if points.itemsize > 1 else ())
        if traditional := "".join(each for each in seen if simplified(each) != each):
            pattern += f"|[{traditional}]"
        return rewritten(self._distinct, pattern, lambda text: normal_form(_as_spelled(text), self.kind))

    def given(self, values: slice | NDArray[np.integer]) -> Texts:
        """The normal forms of these values, with "" for a missing one."""
        texts = self.normal[values] if isinstance(values, slice) else self.normal.take(values)
        return pc.if_else(self.is_given[values], texts, as_texts([""])[0])

    @cached_property
    def letters(self) -> tuple[Texts, Hashes]:
        """Each value's letters and digits, and their hash. A missing value has the hash 0."""

        def read(part: slice) -> tuple[Texts, Hashes]:
            letters = Letters(self.given(part))
            return letters.compact(), letters.hashes(letters.starts, letters.stops)

        texts, hashes = zip(*in_threads(read, slices(len(self.normal), VALUES_AT_ONCE)), strict=True)
        return pa.concat_arrays(texts), np.concatenate(hashes)

    @cached_property
    def sizes(self) -> NDArray[np.float64]:
        """Each number's amount, or each date's day. NaN where it cannot be read."""
        start = (
            r"^(?P<size>\d{4}-\d\d-\d\d)"
            if self.kind == "date"
            else r"^(?P<size>-?\d{1,99}(?:\.\d+)?)(?: |$)"
        )
        found = pc.struct_field(pc.extract_regex(self.given(slice(None)), start), "size")
        if self.kind == "date":
            found = pc.divide(
                pc.strptime(found, "%Y-%m-%d", "s", error_is_null=True).cast(pa.int64()), 86_400
            )
        return found.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def codes_by(self, form: Callable[[Texts], Texts] | None) -> NDArray[np.int32]:
        """Equal where the normal forms have the same `form`. Without one, where they are spelled alike."""
        return self.codes if form is None else encoded(form(self.normal))[0][self.codes]


def _with_readings(column: Texts) -> Texts:
    codes, distinct = encoded(column)
    settle = settler(distinct.to_pylist)

    def marked(text: str) -> str:
        settled = settle(text)
        return text + _BEFORE_ITS_READING + settled.normal if isinstance(settled, Settled) else text

    return rewritten(distinct, f"^({AMBIGUOUS})$", marked).take(codes)


def _as_spelled(value: str) -> str:
    text, _, normal = value.partition(_BEFORE_ITS_READING)
    return Settled.of(text, normal) if normal else value
