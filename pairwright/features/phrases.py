"""What can truly be said about one pair of records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import LCSseq, Levenshtein

from pairwright.core.messages import message, say
from pairwright.core.text import Language
from pairwright.features.batch import is_partial
from pairwright.features.comparer import WHOLE, Comparer
from pairwright.features.field_types import amount_of, days_of
from pairwright.features.measures import INSIDE, initials
from pairwright.features.terms import WORDS, hashes
from pairwright.features.values import UNREADABLE, Record, Value, syllables

_SHOWN_CHARACTERS = 40

_SHOWN_WORDS = 3


SPEAKS_FOR_A_MATCH: dict[str, bool | None] = {
    "same": True,
    "close": True,
    "differs": False,
    "unreadable": False,
    "alike": True,
    "unlike": False,
    "short_form": True,
    "homophones": True,
    "empty": None,
    "both_empty": None,
    "length": False,
    "shared_words": True,
    "lone_words": False,
    "shared_numbers": True,
    "lone_numbers": False,
    "number_order": False,
    "shared_model": True,
    "other_model": False,
    "lone_model": False,
    "shared_code": True,
    "other_code": False,
    "lone_code": False,
    "cosine": None,
    "learned_shared": None,
    "learned_differing": None,
}
"""Each kind of phrase, by its key in core/messages/explain.toml. None where it can speak for either."""


class Phrase(NamedTuple):
    kind: str  # a key of SPEAKS_FOR_A_MATCH
    field: int | None
    values: tuple[str, ...] = ()


def render(phrase: Phrase, fields: Sequence[str], language: Language) -> str:
    values = [" ".join(value.split()) for value in phrase.values]
    values = [v if len(v) <= _SHOWN_CHARACTERS else v[: _SHOWN_CHARACTERS - 1] + "…" for v in values]
    field = message("explain.record") if phrase.field in (None, WHOLE) else fields[phrase.field or 0]
    listed = ("、" if language == "zh" else ", ").join(values)
    return say(f"explain.{phrase.kind}", language, field=field, values=listed)


class Describer:
    """The true statements about one pair."""

    def __init__(self, comparer: Comparer, left: Record, right: Record) -> None:
        self.comparer, self.records = comparer, (left, right)
        self.left, self.right = comparer.prepared(left, right)

    def describe(self, field: int, topic: str) -> list[Phrase]:
        """Statements on this topic, for a match and against one, with the most telling first."""
        if field == WHOLE:
            return [self._spelling(field, *(_joined(side, "compact") for side in (self.left, self.right)))]
        a, b = self.left[field], self.right[field]
        kind = self.comparer.types[field]
        spelled = (self.records[0][field], self.records[1][field])
        if UNREADABLE in (a.folded, b.folded) and a.folded and b.folded:
            return [Phrase("unreadable", field, (spelled[a.folded != UNREADABLE],))]
        if not (a.compact and b.compact):
            # The filled side's words may still be in another field of the other record.
            found = self._words(field, topic) if topic in ("words", "numbers", "codes") else []
            empty = Phrase("empty" if a.compact or b.compact else "both_empty", field)
            return [phrase for phrase in found if SPEAKS_FOR_A_MATCH[phrase.kind]] + [empty]
        if _same(a, b, kind):
            return [Phrase("same", field, spelled[:1])]
        if kind in ("number", "date", "code"):
            close = [Phrase("close", field, spelled)] if _close(a, b, kind) else []
            return [*close, Phrase("differs", field, spelled)]
        if topic in ("words", "numbers", "codes"):
            return self._words(field, topic)
        if topic == "sound":
            return _homophones(field, a.compact, b.compact) + self._words(field, "words")
        short, long = sorted((a.compact, b.compact), key=len)
        if topic == "length":
            lengths = Phrase("length", field, (str(len(a.compact)), str(len(b.compact))))
            return [lengths] if len(long) > 1.5 * len(short) else []
        shortened = short == initials(a if long == a.compact else b) or (
            2 <= len(short) <= 0.75 * len(long) <= 18 and LCSseq.similarity(short, long) == len(short)
        )
        short_form = [Phrase("short_form", field, spelled)] if shortened else []
        return [*short_form, self._spelling(field, short, long)]

    @staticmethod
    def _spelling(field: int, a: str, b: str) -> Phrase:
        alike = int(fuzz.ratio(a, b))
        return Phrase("alike" if alike >= 60 else "unlike", field, (f"{alike}%",))

    def _search(self, field: int, form: str) -> tuple[list[str], list[str]]:
        """The field's words, numbers or codes that the other record has, and those it lacks, rarest first."""
        found: dict[str, bool] = {}
        for own, other in ((self.left, self.right), (self.right, self.left)):
            within, alone = _joined(other, "compact"), _joined(other, form)
            for word in getattr(own[field], form).split():
                partial = form != "numbers" and is_partial(word, INSIDE)
                found[word] = word in within if partial else f" {word} " in alone
        words = sorted(found, key=lambda word: (-len(word), word))
        rarities = self.comparer.rarity.of(WORDS, hashes(words))
        words = [words[place] for place in np.argsort(-rarities, kind="stable")]
        return [word for word in words if found[word]], [word for word in words if not found[word]]

    def _words(self, field: int, topic: str) -> list[Phrase]:
        codes = self._codes(field)
        if topic == "codes":
            return codes
        phrases = []
        numbers = (self.left[field].numbers, self.right[field].numbers)
        if (
            topic == "numbers"
            and len(set(numbers)) == 2
            and sorted(numbers[0].split()) == sorted(numbers[1].split())
        ):
            phrases.append(Phrase("number_order", field, tuple(text.replace(" ", "-") for text in numbers)))
        shared, lone = self._search(field, "spaced" if topic == "words" else "numbers")
        # Z-876 has the words z and 876, which Z876 does not lack.
        same_codes = self._search(field, "codes")[0]
        lone = [word for word in lone if not any(word in code for code in same_codes)]
        for how, words in (("lone", lone), ("shared", shared)):
            if words:
                noun = "numbers" if words[0].isdigit() else "words"
                words = [word for word in words if word.isdigit() or noun == "words"]
                # Where the rarest word is part of a code, the code says it better.
                phrases += [
                    code
                    for code in codes
                    if SPEAKS_FOR_A_MATCH[code.kind] == (how == "shared")
                    and any(words[0] in value for value in code.values)
                ]
                phrases.append(Phrase(f"{how}_{noun}", field, tuple(words[:_SHOWN_WORDS])))
        return phrases

    def _codes(self, field: int) -> list[Phrase]:
        shared, lone = self._search(field, "codes")
        phrases = []
        if lone:
            on_left = lone[0] in self.left[field].codes.split()
            own, other = (self.left, self.right) if on_left else (self.right, self.left)
            rivals = [
                code for code in _joined(other, "codes").split() if code not in _joined(own, "codes").split()
            ]
            rivals = [code for code in rivals if _noun(code) == _noun(lone[0])]
            if rivals:
                rival = max(rivals, key=lambda code: fuzz.ratio(code, lone[0]))
                phrases.append(
                    Phrase(f"other_{_noun(rival)}", field, (lone[0], rival) if on_left else (rival, lone[0]))
                )
            else:
                phrases.append(Phrase(f"lone_{_noun(lone[0])}", field, (lone[0],)))
        return phrases + [Phrase(f"shared_{_noun(code)}", field, (code,)) for code in shared[:1]]


def _joined(record: Sequence[Value], form: str) -> str:
    return f" {' '.join(getattr(value, form) for value in record)} "


def _noun(code: str) -> str:
    return "model" if code[0].isalpha() else "code"


def _same(a: Value, b: Value, kind: str) -> bool:
    if a.folded == b.folded:
        return True
    if kind == "number":
        return amount_of(a.folded) == amount_of(b.folded)
    if kind == "date":
        return any(day == other for day in days_of(a.folded) for other in days_of(b.folded))
    return a.compact == b.compact and (kind == "code" or a.numbers == b.numbers)


def _close(a: Value, b: Value, kind: str) -> bool:
    if kind == "number":
        x, y = amount_of(a.folded), amount_of(b.folded)
        return abs(x - y) <= max(abs(x), abs(y)) / 4
    if kind == "date":
        return abs(days_of(a.folded)[0] - days_of(b.folded)[0]) <= 31
    return fuzz.ratio(a.compact, b.compact) >= 80


def _homophones(field: int, a: str, b: str) -> list[Phrase]:
    """The first stretch in which other characters have the same sound."""
    for step in Levenshtein.opcodes(a, b):
        one, other = a[step.src_start : step.src_end], b[step.dest_start : step.dest_end]
        if step.tag == "replace" and syllables(one) == syllables(other):
            return [Phrase("homophones", field, (one, other))]
    return []
