"""What each field says about the identity of its row."""

import re
from collections.abc import Sequence
from typing import Literal

from pairwright.core.records import JOINED_BY
from pairwright.core.text import is_chinese, letters
from pairwright.features.field_types import field_type
from pairwright.features.values import prepare
from pairwright.linkage import column_names as names

Role = Literal[
    "text", "first name", "attribute", "address", "identifier", "phone", "date", "amount", "incidental"
]
"""An attribute is shared by many things. An incidental price or time may differ between copies of one."""

_ANONYMOUS = re.compile(r"(unknown|anonymous|unnamed)( \w+)?|(未知|匿名)\w{0,2}", re.IGNORECASE)
_MONEY = re.compile(r"[$€£¥]|元$")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)?( ?[ap]m)?")
_SHORTEST_CODE = 6


def is_anonymous(values: Sequence[str]) -> bool:
    """Whether a row says only that it is somebody unknown, as "Unknown customer" does."""
    return bool(_ANONYMOUS.fullmatch(" ".join(filter(None, values))))


def roles_of(fields: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Role]:
    """`rows` are a sample, and have a value for each field."""
    if len(fields) == 1:
        return ["first name" if _is_first_name(fields[0]) else "text"]
    # A payment is told from the payee's other payments by its amount and its date.
    of_payments = any(map(names.is_amount, fields))
    roles = [_role(name, [row[at] for row in rows], of_payments) for at, name in enumerate(fields)]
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
