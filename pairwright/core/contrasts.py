"""Small differences that may change a text's meaning, and how to see one in a pair."""

import re
from collections import Counter
from typing import Literal, NamedTuple

from pairwright.core.messages import message

Kind = Literal["swap", "number", "code", "negation", "roles", "field", "wording", "punctuation", "case"]
HARMLESS: tuple[Kind, ...] = ("wording", "punctuation", "case")

NUMBER = re.compile(r"(?<![A-Za-z\d.])\d+(?:\.\d+)?(?![A-Za-z]*\d)")
CODE = re.compile(r"(?<![A-Za-z\d])\d*[A-Za-z]+-?\d[A-Za-z\d]*")
NEGATION = re.compile(r"\b(?:not|no|never|without|unable)\b|(?<=can)not\b|n['’]t\b|[不没未]|无法", re.I)
CONNECTIVE = re.compile(r"\b(?:to|into|than)\b|[到比给]|转[入成]?|换成?", re.I)
_ASKING = re.compile(r"(.)不\1|有没有|[不没]有?\W*$")
"""Chinese asks with a negation: 能不能 means 能……吗."""
_UNIT = re.compile(r"[a-z\d]+|\w")


class Contrast(NamedTuple):
    """One way in which a text is edited. A teacher may call it a match or not."""

    kind: Kind
    words: tuple[str, ...] = ()
    """The two of a swap."""
    field: str = ""
    """Where a record is edited, if that matters."""

    @property
    def name(self) -> str:
        if self.words:
            return " ↔ ".join(self.words)
        kind = message(f"behaviour.{self.kind}")
        return message("behaviour.in_field", kind=kind, field=self.field) if self.field else kind


def is_negated(text: str) -> bool:
    return bool(NEGATION.search(_ASKING.sub("", text)))


def has_swapped_roles(text_a: str, text_b: str) -> bool:
    """Whether words have crossed a word such as "to" in both directions."""
    for first in CONNECTIVE.finditer(text_a):
        before, after = _around(first)
        for second in CONNECTIVE.finditer(text_b):
            earlier, later = _around(second)
            if (
                first[0] == second[0]
                and (before - earlier) & (later - after)
                and (after - later) & (earlier - before)
            ):
                return True
    return False


def _around(found: re.Match[str]) -> tuple[Counter[str], Counter[str]]:
    text = found.string
    return Counter(_UNIT.findall(text[: found.start()])), Counter(_UNIT.findall(text[found.end() :]))
