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
_COURTESY = (
    r"(?:hi|hello|hey|dear|sir|madam|please|pls|sorry|excuse me|well|so|ok|okay|thanks|thank you|cheers"
    r"|(?:a )?quick question|in advance|good (?:morning|afternoon|evening))\b"
    r"|[你您]们?好|不好意思|打扰了?|麻烦[你您]?|请教|请?问一?下|请问|我?想(?:请?问|知道|了解|咨询)|咨询"
    r"|一下|请|亲|在吗|谢谢[你您]?|[多感]谢"
)
_OPENING = re.compile(rf"^(?:\W*(?:{_COURTESY}))+")
_ENDING = re.compile(rf"(?:(?<![a-z])(?:{_COURTESY})|[啊呀呢哦啦哈了吧])\W*$")
_LONGEST_ENDING = 30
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


def without_courtesies(folded: str) -> str:
    """Greetings and thanks at either end."""
    text = _OPENING.sub("", folded)
    while found := _ENDING.search(text, max(len(text) - _LONGEST_ENDING, 0)):
        text = text[: found.start()]
    return text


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
