"""What the teacher's answers about a few minimal pairs say about all others of their kind."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pairwright.core.contrasts import HARMLESS, Contrast
from pairwright.core.pair import Pair

_LEAD = {0: 5, 1: 3}
"""The answers in a row that make a verdict. A wrong "no match" would be a new rule, so it needs more."""
_DISSENT = 3
"""So many more answers outweigh one against. A teacher errs at times, and that must not hide a rule."""
_MOST_DISSENT = 2
_AT_ONCE = 2


@dataclass
class Answers:
    """About one contrast."""

    pairs: list[Pair] = field(default_factory=list)

    def count(self, label: int) -> int:
        return sum(pair.hard_label == label for pair in self.pairs)

    def lacking(self, label: int) -> int | None:
        """How many more such answers would make `label` the verdict. None where none could."""
        against = self.count(1 - label)
        if against > _MOST_DISSENT:
            return None
        return max(_LEAD[label] + _DISSENT * against - self.count(label), 0)

    @property
    def verdict(self) -> int | None:
        return next((label for label in (0, 1) if self.lacking(label) == 0), None)

    def to_ask(self, contrast: Contrast, first: int) -> int:
        """How many more questions it is worth now. A swap that has got only `first` matches is dropped."""
        if not self.pairs:
            return first
        if self.verdict is not None or (contrast.words and self.count(1) >= self.count(0) + first):
            return 0
        if contrast.words and not self.count(0):
            return first - self.count(1)
        is_harmless = contrast.kind in HARMLESS or (not contrast.words and self.count(1) > self.count(0))
        return min(self.lacking(int(is_harmless)) or 0, _AT_ONCE)


def by_contrast(answered: Iterable[Pair]) -> defaultdict[Contrast, Answers]:
    found: defaultdict[Contrast, Answers] = defaultdict(Answers)
    for pair in answered:
        assert pair.contrast
        found[pair.contrast].pairs.append(pair)
    return found


def accepts_copies(answered: Iterable[Pair]) -> bool:
    """Whether the teacher matches a text with its harmless edit. If not, its other answers show no rule."""
    harmless = Answers([pair for pair in answered if pair.contrast and pair.contrast.kind in HARMLESS])
    return harmless.count(1) >= max(2, harmless.count(0) + 1)
