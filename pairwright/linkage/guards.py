"""What keeps `dedup` from merging two rows, whatever the matcher's score."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from rapidfuzz.distance import OSA

from pairwright.candidates.generators import members_of
from pairwright.candidates.ranking import Indices
from pairwright.core.pair import Pair
from pairwright.core.records import BETWEEN_FIELDS
from pairwright.core.text import letters
from pairwright.linkage.column_names import is_legal_identifier
from pairwright.linkage.conflicts import ANCHORS, COMPARED_BY_VALUE, in_conflict, is_abridged
from pairwright.linkage.evidence import LinkLabels
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.roles import identifies
from pairwright.matchers.base import Matcher

_TYPOS_IN_AN_IDENTIFIER = 2
_LETTERS_PER_TYPO, _CHARACTERS_PER_TYPO_IF_ANCHORED = 12, 6


def is_untrained(matcher: Matcher) -> bool:
    """An LLM needs no labels. A similarity that only had its threshold chosen has learned nothing."""
    able = matcher.capabilities
    has_learned = bool(matcher.trained_on or matcher.folder) and (able.trains or not able.lexical)
    return not (has_learned or able.uses_prompts or able.costs_money)


class Guard:
    """For a teacher or a trained matcher. Only gold joins rows with two national or tax numbers."""

    def __init__(self, records: DistinctRecords) -> None:
        self._records, self._roles = records, records.roles
        fields = enumerate(zip(records.tables[0].field_names, records.roles, strict=False))
        self._legal = [
            at for at, (name, role) in fields if role == "identifier" and is_legal_identifier(name)
        ]

    @property
    def may_object(self) -> bool:
        return bool(self._legal)

    def pair(self, a: int, b: int) -> Pair | None:
        """What the matcher is shown, if not the whole records."""
        return None

    def objection(self, a: int, b: int) -> str | None:
        """Why the two records may not be merged, as the key of a message."""
        return "linkage.conflict" if self._conflict(self._telling(a), self._telling(b)) else None

    def parted(self, centres: Indices, links: Indices, answers: LinkLabels, settled: int = 0) -> Indices:
        """`centres`, with no conflict left in any cluster. Two records that conflict may both fit a third.

        Each member joins the first part that it has one of the `links` to, and no conflict with. The first
        `settled` records stay with their centres.
        """
        if not self.may_object:
            return centres
        parted, linked = centres.copy(), set(map(frozenset, links.tolist()))
        by_gold = {centres[a] for a, b in answers.gold if centres[a] == centres[b]}
        has_news = np.bincount(centres[settled:], minlength=len(centres)) > 0
        grouped = np.flatnonzero(((np.bincount(centres, minlength=len(centres)) > 1) & has_news)[centres])
        for members in (grouped[each] for each in members_of(centres[grouped]) if len(each)):
            if (centre := centres[members[0]]) in by_gold:
                continue
            # Each part has one record for each different set of values that can conflict.
            parts = [{self._telling(each): each for each in (*members[members < settled].tolist(), centre)}]
            for member in members[(members != centre) & (members >= settled)].tolist():
                own = self._telling(member)
                fitting = (
                    part
                    for part in parts
                    if (part is parts[0] or any({member, other} in linked for other in part.values()))
                    and not any(self._conflict(own, values) for values in part)
                )
                if (home := next(fitting, None)) is None:
                    parts.append(home := {})
                home.setdefault(own, member)
                parted[member] = centre if home is parts[0] else next(iter(home.values()))
        return parted

    def _telling(self, record: int) -> tuple[str, ...]:
        """The values that can conflict."""
        return tuple([letters(self._records.spelled[record][at]) for at in self._legal])

    def _conflict(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        # The shorter one may be an older form of the other, or partly hidden by stars.
        return any(
            a and b and OSA.distance(a, b) - abs(len(a) - len(b)) > _TYPOS_IN_AN_IDENTIFIER
            for a, b in zip(ours, theirs, strict=True)
        )


class UntrainedGuard(Guard):
    """For a matcher that has not learned which differences matter."""

    def __init__(self, records: DistinctRecords, *, as_copies: bool) -> None:
        """With `as_copies`, one row must be a copy of the other, and not just say the same."""
        super().__init__(records)
        self._as_copies = as_copies
        self._in_conflict = lru_cache(2**18)(partial(in_conflict, roles=self._roles, as_copies=as_copies))

    @property
    def may_object(self) -> bool:
        return True

    def pair(self, a: int, b: int) -> Pair | None:
        """The values that both have, without prices and times."""
        ours, theirs = self._shared(a, b)
        if not any(ours):
            return None
        if self._as_copies and self._is_copy(ours, theirs) and not self._conflict(ours, theirs):
            theirs = ours
        return self._records.pair_of_values(ours, theirs)

    def objection(self, a: int, b: int) -> str | None:
        is_known = all(map(self._records.is_one_thing, (a, b))) and identifies(
            self._shared(a, b)[0], self._roles
        )
        return super().objection(a, b) or (None if is_known else "linkage.too_little")

    def _telling(self, record: int) -> tuple[str, ...]:
        return tuple(self._shared(record, record)[0])

    def _conflict(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        return self._in_conflict(*sorted([tuple(ours), tuple(theirs)]))

    def _shared(self, a: int, b: int) -> tuple[Sequence[str], Sequence[str]]:
        fields = zip(self._records.values[a], self._records.values[b], self._roles, strict=True)
        kept = [(x, y) if x and y and role != "incidental" else ("", "") for x, y, role in fields]
        return [x for x, _ in kept], [y for _, y in kept]

    def _is_copy(self, ours: Sequence[str], theirs: Sequence[str]) -> bool:
        """A typo in a short row, or a shortened name at the same address, leaves few n-grams in common."""
        first, second = (BETWEEN_FIELDS.join(filter(None, values)).casefold() for values in (ours, theirs))
        typos = len(first.encode("ascii", "ignore")) // _LETTERS_PER_TYPO
        if typos and OSA.distance(first, second, score_cutoff=typos) <= typos:
            return True
        fields = [each for each in zip(ours, theirs, self._roles, strict=True) if each[0]]
        return any(role in ANCHORS for *_, role in fields) and all(
            role in (*COMPARED_BY_VALUE, "attribute") or _is_variant(x, y) for x, y, role in fields
        )


def _is_variant(a: str, b: str) -> bool:
    typos = min(len(a), len(b)) // _CHARACTERS_PER_TYPO_IF_ANCHORED
    return OSA.distance(a, b, score_cutoff=typos) <= typos or is_abridged(a, b) or is_abridged(b, a)
