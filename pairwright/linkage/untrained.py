"""Guarding `dedup` against a matcher that has not learned which differences matter."""

from collections.abc import Sequence

from rapidfuzz.distance import OSA

from pairwright.core.matchers.base import Matcher
from pairwright.core.pair import Pair
from pairwright.core.records import BETWEEN_FIELDS, record_text
from pairwright.linkage.candidates import members_of
from pairwright.linkage.conflicts import COMPARED_BY_VALUE, in_conflict, is_abridged
from pairwright.linkage.evidence import Answers
from pairwright.linkage.inputs.field_roles import identifies
from pairwright.linkage.inputs.records import DistinctRecords
from pairwright.search.terms import Indices

_LETTERS_PER_TYPO = 12
_ANCHORS = ("phone", "identifier", "address")


def is_untrained(matcher: Matcher) -> bool:
    """An LLM needs no labels. A similarity that only had its threshold chosen has learned nothing."""
    able = matcher.capabilities
    has_learned = bool(matcher.trained_on or matcher.folder) and (able.trains or not able.lexical)
    return not (has_learned or able.uses_prompts or able.costs_money)


class Guard:
    def __init__(self, records: DistinctRecords, *, as_copies: bool) -> None:
        """With `as_copies`, one row must be a copy of the other, and not just say the same."""
        self._records, self._roles, self._as_copies = records, records.roles, as_copies

    def pair(self, a: int, b: int) -> Pair:
        """The values that both have, without prices and times."""
        ours, theirs = self._shared(a, b)
        if not any(ours):
            return self._records.pair(a, b)
        if self._as_copies and self._is_copy(ours, theirs) and not self.conflict(a, b):
            theirs = ours
        if not (fields := self._records.tables[0].fields):
            return Pair(ours[0], theirs[0])
        first, second = (dict(zip(fields, values, strict=True)) for values in (ours, theirs))
        return Pair(record_text(first), record_text(second), record_a=first, record_b=second)

    def _is_copy(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        """A typo in a short row, or a shortened name at the same address, leaves few n-grams in common."""
        first, second = _text(ours).casefold(), _text(theirs).casefold()
        typos = len(first.encode("ascii", "ignore")) // _LETTERS_PER_TYPO
        if typos and OSA.distance(first, second, score_cutoff=typos) <= typos:
            return True
        fields = [each for each in zip(ours, theirs, self._roles, strict=True) if each[0]]
        return any(role in _ANCHORS for *_, role in fields) and all(
            role in COMPARED_BY_VALUE or x == y or is_abridged(x, y) or is_abridged(y, x)
            for x, y, role in fields
        )

    def objection(self, a: int, b: int) -> str | None:
        """Why the two records may not be merged, as the key of a message."""
        if self.conflict(a, b):
            return "linkage.conflict"
        are_known = all(map(self._records.is_one_thing, (a, b)))
        return None if are_known and identifies(self._shared(a, b)[0], self._roles) else "linkage.too_little"

    def parted(self, centres: Indices, links: Indices, answers: Answers) -> Indices:
        """`centres`, with no conflict left in any cluster. Two records that conflict may both fit a third.

        Each member joins the first part that it has one of the `links` to, and no conflict with.
        """
        parted, linked = centres.copy(), set(map(frozenset, links.tolist()))
        decided = {centres[a] for a, b in answers.gold if centres[a] == centres[b]}
        for members in members_of(centres):
            if len(members) < 3 or (centre := centres[members[0]]) in decided:
                continue
            # Each part has one record for each different set of values that can conflict.
            parts = [{self._telling(centre): centre}]
            for member in members[members != centre].tolist():
                fitting = (
                    part
                    for part in parts
                    if (part is parts[0] or any({member, other} in linked for other in part.values()))
                    and not any(self.conflict(member, other) for other in part.values())
                )
                if (home := next(fitting, None)) is None:
                    parts.append(home := {})
                home.setdefault(self._telling(member), member)
                parted[member] = next(iter(home.values()))
        return parted

    def _telling(self, record: int) -> tuple[str, ...]:
        return tuple(self._shared(record, record)[0])

    def conflict(self, a: int, b: int) -> bool:
        values = self._records.values
        return in_conflict(values[a], values[b], self._roles, as_copies=self._as_copies)

    def _shared(self, a: int, b: int) -> tuple[Sequence[str], Sequence[str]]:
        fields = zip(self._records.values[a], self._records.values[b], self._roles, strict=True)
        kept = [(x, y) if x and y and role != "incidental" else ("", "") for x, y, role in fields]
        return [x for x, _ in kept], [y for _, y in kept]


def _text(values: Sequence[str]) -> str:
    return BETWEEN_FIELDS.join(filter(None, values))
