"""The distinct records of a job's tables, and what each field says about the identity of its row."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pairwright.core.pair import Pair
from pairwright.core.records import JOINED_BY, right_names
from pairwright.core.text import fold, is_chinese, letters
from pairwright.features.field_types import field_type
from pairwright.features.values import prepare
from pairwright.linkage import column_names as names
from pairwright.tables.listing import Listing

Place = tuple[int, int]
"""A table's number, and a row's index in it."""
Role = Literal[
    "text", "first name", "attribute", "address", "identifier", "phone", "date", "amount", "incidental"
]
"""An attribute is shared by many things. An incidental price or time may differ between copies of one."""

_SAMPLE = 2000
_PLACEHOLDER = re.compile(
    r"#?n/?a|n\.a\.?|nan|nat|none|null|nil|\\n|tb[adc]|unknown|missing|undefined|blank|empty"
    r"|no ?(name|data|value)|not (available|applicable|given|known|provided|specified|set)"
    r"|#(ref|value|name|div/0)[!?]|x{3,}|[-—–_.?*/\s]+|0[-0/\s]{3,}"
    r"|暂?无|空|未知|不详|待定|待补充|未填写?|未提供|缺失"
)
_ANONYMOUS = re.compile(r"(unknown|anonymous|unnamed)( \w+)?|(未知|匿名)\w{0,2}", re.IGNORECASE)
_LONGEST_PLACEHOLDER = 20
# A spreadsheet keeps 15 digits, and shows a long number with an exponent.
_ROUNDED = re.compile(r"\d([.,]\d{1,16})?[eE]\+(1\d|2\d)|\d{15}0{2,10}(\.0+)?")
_MONEY = re.compile(r"[$€£¥]|元$")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?")
_SHORTEST_CODE = 6


class DistinctRecords:
    """Rows that repeat each other are compared only once. A plain text counts as a record of one field."""

    def __init__(
        self,
        tables: Sequence[Listing],
        blocks: Sequence[Sequence[Hashable]] | None = None,
        *,
        apart: Collection[Place] = (),
        form: Callable[[str], Hashable] = str,
    ) -> None:
        """Rows share a record if they have the same `form` and block, unless they are to be kept `apart`."""
        self.tables = tables
        self.texts: list[str] = []
        spelled: list[Sequence[str]] = []
        self.rows: list[dict[int, list[int]]] = []
        """For each table: each of its records, with its rows."""
        self.of_row = [np.full(len(table.texts), -1) for table in tables]
        """For each table: each row's record, or -1 for an empty row."""
        numbers: dict[Hashable, int] = {}
        block_numbers: dict[Hashable, int] = {}
        block_of = []
        for side, table in enumerate(tables):
            rows = defaultdict(list)
            for row, text in enumerate(table.texts):
                if not text:
                    continue
                block = block_numbers.setdefault(blocks and blocks[side][row], len(block_numbers))
                key = form(text), block, (side, row) if (side, row) in apart else None
                if key not in numbers:
                    numbers[key] = len(self.texts)
                    self.texts.append(text)
                    spelled.append(tuple(table.records[row].values()) if table.records else (text,))
                    block_of.append(block)
                rows[numbers[key]].append(row)
                self.of_row[side][row] = numbers[key]
            self.rows.append(dict(rows))
        self.blocks = np.array(block_of)
        self.left, self.right = (np.array(list(self.rows[side])) for side in (0, -1))
        """The records of the first table, and of the last one."""
        self._read_values(spelled)

    def _read_values(self, spelled: Sequence[Sequence[str]]) -> None:
        first = self.tables[0]
        self.values = [tuple(["" if _is_placeholder(value) else value for value in each]) for each in spelled]
        """A placeholder or a rounded identifier counts as missing."""
        self.roles = _roles_of(first.field_names or [" ".join(first.roles.texts)], self.values)
        self._rounded: set[int] = set()
        for record, values in enumerate(self.values):
            if any(map(_is_rounded, values)):
                both = zip(values, self.roles, strict=True)
                kept = [
                    "" if _is_rounded(v) and role not in ("amount", "incidental") else v for v, role in both
                ]
                self.values[record] = tuple(kept)
                self._rounded |= {record} if self.values[record] != values else set()
        self.blank = np.array([not any(values) for values in self.values])

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def vague(self) -> NDArray[np.bool_]:
        """The records that say too little to identify anything."""
        return np.array([not identifies(values, self.roles) for values in self.values])

    def is_one_thing(self, record: int) -> bool:
        """Whether its rows are one thing, and do not just look the same."""
        values = self.values[record]
        return record not in self._rounded and not _is_anonymous(values) and identifies(values, self.roles)

    def pair(self, a: int, b: int) -> Pair:
        if not (fields := self.tables[0].field_names):
            return Pair(self.texts[a], self.texts[b])
        first, second = (dict(zip(fields, self.values[each], strict=True)) for each in (a, b))
        renamed = right_names(self.tables[0].fields)
        return Pair(self.texts[a], self.texts[b], record_a=first, record_b=second, right_names=renamed)

    def place(self, a: int, b: int) -> str:
        """The file and first row of both records."""
        sides = ((0, a), (-1, b))
        return " with ".join(self.tables[side].place(self.rows[side][record][0]) for side, record in sides)


def _is_placeholder(value: str) -> bool:
    """Such as N/A or 未知, which stand where a value is missing."""
    return len(value) <= _LONGEST_PLACEHOLDER and bool(_PLACEHOLDER.fullmatch(fold(value).strip("()[]<> ")))


def _is_anonymous(values: Sequence[str]) -> bool:
    """Whether a row says only that it is somebody unknown, as "Unknown customer" does."""
    return bool(_ANONYMOUS.fullmatch(" ".join(filter(None, values))))


def _is_rounded(value: str) -> bool:
    """Different identifiers look the same once a spreadsheet has rounded them."""
    return bool(_ROUNDED.fullmatch(value))


def _roles_of(fields: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Role]:
    """`rows` have a value for each field."""
    if len(fields) == 1:
        return ["first name" if _is_first_name(fields[0]) else "text"]
    # A payment is told from the payee's other payments by its amount and its date.
    of_payments = any(map(names.is_amount, fields))
    sample = rows[:: len(rows) // _SAMPLE + 1]
    roles = [_role(name, [row[at] for row in sample], of_payments) for at, name in enumerate(fields)]
    return roles if set(roles) != {"incidental"} else ["text"] * len(roles)


def identifies(values: Sequence[str], roles: Sequence[Role]) -> bool:
    """Whether the values are enough to tell one thing from all others. A first name alone is not."""
    both = [(value, role) for value, role in zip(values, roles, strict=True) if role != "incidental"]
    telling = [(value, role) for value, role in both if value and role not in ("attribute", "first name")]
    has_first_name = any(value for value, role in both if role == "first name")
    if all(value for value, _ in both):
        return bool(telling) or not has_first_name
    return has_first_name + sum(_words(value, role) for value, role in telling) >= 2


def _role(name: str, texts: Sequence[str], of_payments: bool) -> Role:
    if not (values := [prepare(text) for text in texts if text]):
        return "incidental" if names.is_price(name) or names.is_time(name) else "text"
    kind = field_type(values)
    is_money = kind == "number" and all(_MONEY.search(value.folded) for value in values)
    is_clock = all(_CLOCK.fullmatch(value.folded) for value in values)
    if names.is_phone(name) and kind in ("code", "number", "date"):
        return "phone"
    if names.is_legal_identifier(name) and _have_digits(texts):
        return "identifier"
    if kind == "code" and (names.may_be_key(name) or names.is_public_identifier(name)):
        return "attribute" if names.is_attribute(name) else "identifier"
    if names.is_amount(name):
        return "amount"
    if names.is_birth_date(name) and kind not in ("text", "chinese"):
        return "date"
    if kind == "date" and (names.may_be_key(name) or names.is_public_identifier(name)):
        return "identifier"  # An order number such as 20240117 also reads as a date.
    if kind == "date" or is_clock or (names.is_time(name) and _have_digits(texts)):
        return "date" if of_payments else "incidental"
    if is_money or (names.is_price(name) and _have_digits(texts)):
        return "incidental"
    if names.is_address(name) and _have_digits(texts):
        return "address"
    if _is_first_name(name):
        return "first name"
    if names.is_attribute(name) or kind == "number":
        return "attribute"
    return "identifier" if kind == "code" else "text"


def _is_first_name(name: str) -> bool:
    return names.is_first_name(name) and JOINED_BY not in name


def _have_digits(texts: Sequence[str]) -> bool:
    return 2 * sum(bool(re.search(r"\d", text)) for text in texts) > sum(map(bool, texts))


def _words(value: str, role: Role) -> float:
    """Two Chinese characters count as a word, and a long code or an email address as two."""
    if role in ("date", "amount"):
        return 1
    if "@" in value or (len(letters(value)) >= _SHORTEST_CODE and re.search(r"\d", value)):
        return 2
    return sum(map(is_chinese, value)) / 2 + len(re.findall(r"[^\W\u3400-\u9fff]{2,}", value))
