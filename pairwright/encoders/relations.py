"""What labelled pairs say about each text: which others match it, and which do not."""

from collections import defaultdict
from collections.abc import Iterable

from pairwright.core.pair import Pair


class Relations:
    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._matches: dict[str, set[str]] = defaultdict(set)
        self._others: dict[str, dict[str, None]] = defaultdict(dict)  # Ordered, for seeded sampling.
        for pair in pairs:
            for text, partner in ((pair.text_a, pair.text_b), (pair.text_b, pair.text_a)):
                if pair.hard_label == 1:
                    self._matches[text].add(partner)
                else:
                    self._others[text][partner] = None

    def match(self, anchor: str, text: str) -> bool:
        """The same text, a labelled match, or a match of a match unless it is a labelled non-match."""
        if text == anchor or text in self._matches[anchor]:
            return True
        return text not in self._others[anchor] and not self._matches[anchor].isdisjoint(self._matches[text])

    def negatives(self, anchor: str) -> list[str]:
        return [text for text in self._others[anchor] if not self.match(anchor, text)]
