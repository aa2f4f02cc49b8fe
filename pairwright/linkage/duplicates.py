"""Groups of repeats, in which every text matches its group's representative."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pairwright.core.text import canonical, fold, spelled_out
from pairwright.search.judging import Judge
from pairwright.search.neighbours import CandidateGenerator
from pairwright.search.terms import Places
from pairwright.search.ties import details

_DIGITS = re.compile(r"\d+")
_GROUPED_DIGITS = re.compile(r"\d{3,}(?:[- ]\d{3,})+")
_PHONE_DIGITS = 10


def exact_form(text: str) -> tuple[str, str]:
    """Punctuation stays: C++ is not C#. And 10² is not 102, though it folds to that."""
    return " ".join(fold(text).split()), canonical(text)


def symbol_classes(texts: Sequence[str]) -> Places:
    """A number that is equal for texts with the same symbols. Links within a class cannot chain out of it."""

    def ungrouped(found: re.Match[str]) -> str:
        """It makes no difference how the digits of a telephone number are grouped."""
        digits = "".join(_DIGITS.findall(found[0]))
        return digits if len(digits) >= _PHONE_DIGITS else found[0]

    spelled = [_GROUPED_DIGITS.sub(ungrouped, spelled_out(text)) for text in texts]
    numbers = [tuple(_DIGITS.findall(text)) for text in spelled]
    symbols = [tuple(sorted(each for each in details(text) if not each.isalnum())) for text in spelled]
    spacings: dict[object, set[tuple[str, ...]]] = defaultdict(set)
    for marks, found in zip(symbols, numbers, strict=True):
        spacings[marks, "".join(found)].add(found)
    classes: dict[object, int] = {}
    forms = (
        # Numbers count only where spacing alone tells them from another text's, as "1 5" from "15".
        (marks, found if len(spacings[marks, "".join(found)]) > 1 else ())
        for marks, found in zip(symbols, numbers, strict=True)
    )
    return np.array([classes.setdefault(form, len(classes)) for form in forms])


@dataclass(frozen=True)
class Grouping:
    representatives: list[int]
    """For each text, the place of its representative."""
    errors: dict[int, str]


def group_duplicates(
    generator: CandidateGenerator, judge: Judge, repeats: Sequence[int], candidates: int, *, by_symbols: bool
) -> Grouping:
    """`repeats` says in how many rows each text stands. `by_symbols` parts texts whose symbols differ."""
    links = _Links(
        judge, symbol_classes(generator.texts) if by_symbols else np.zeros(len(repeats), dtype=np.int64)
    )
    links.add(generator.close_pairs(np.arange(len(generator.texts)), candidates))
    groups = _stars(links.strengths, repeats)
    # A text meets only its nearest few, so a group much larger than that comes out in pieces.
    while len(large := [centre for centre, members in groups.items() if len(members) > 1]) > 1:
        pairs = generator.close_pairs(np.array(sorted(large)), candidates)
        links.add(pairs)
        if not _merge(groups, [(a, b) for a, b in pairs.tolist() if b in links.strengths[a]], links):
            break
    representatives = list(range(len(generator.texts)))
    for centre, members in groups.items():
        for member in members:
            representatives[member] = centre
    return Grouping(representatives, links.errors)


class _Links:
    """The pairs that the matcher accepts. None is asked about twice, and none across `classes`."""

    def __init__(self, judge: Judge, classes: Places) -> None:
        self.strengths: dict[int, dict[int, float]] = defaultdict(dict)
        self.errors: dict[int, str] = {}
        self._judge, self._classes, self._asked = judge, classes, np.zeros(0, dtype=np.int64)

    def add(self, pairs: Places) -> None:
        pairs = pairs[self._classes[pairs[:, 0]] == self._classes[pairs[:, 1]]]
        codes = np.setdiff1d(pairs.min(axis=1) << 32 | pairs.max(axis=1), self._asked)
        self._asked = np.concatenate([self._asked, codes])
        new = np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)
        verdicts = self._judge(new)
        strengths = 1 + verdicts.scores[verdicts.accepted] - self._judge.matcher.threshold
        for (a, b), strength in zip(new[verdicts.accepted].tolist(), strengths.tolist(), strict=True):
            self.strengths[a][b] = self.strengths[b][a] = strength
        for place, error in verdicts.errors.items():
            self.errors |= dict.fromkeys(new[place].tolist(), error)


def _stars(strengths: dict[int, dict[int, float]], repeats: Sequence[int]) -> dict[int, list[int]]:
    """The best linked texts become centres. Each other text joins the centre whose circle it shares most."""

    def weight(text: int) -> float:
        return 2 * repeats[text] + sum(repeats[other] * each for other, each in strengths[text].items())

    def support(text: int, centre: int) -> float:
        circle = strengths[centre]
        return sum(each for other, each in strengths[text].items() if other == centre or other in circle)

    groups: dict[int, list[int]] = {}
    linked = sorted(strengths, key=lambda text: (-weight(text), text))
    for text in linked:
        if not any(other in groups for other in strengths[text]):
            groups[text] = [text]
    for text in (text for text in linked if text not in groups):
        centres = (other for other in strengths[text] if other in groups)
        groups[max(centres, key=lambda centre: support(text, centre))].append(text)
    return groups


def _merge(groups: dict[int, list[int]], matching_centres: list[tuple[int, int]], links: _Links) -> bool:
    """A group joins a larger one only if every text in it matches that one's centre."""
    offers = [sorted(pair, key=lambda centre: (-len(groups[centre]), centre)) for pair in matching_centres]
    if offers:
        links.add(np.array([(larger, member) for larger, smaller in offers for member in groups[smaller]]))
    merged = False
    for larger, smaller in offers:
        if larger in groups and smaller in groups and set(groups[smaller]) <= links.strengths[larger].keys():
            groups[larger] += groups.pop(smaller)
            merged = True
    return merged
