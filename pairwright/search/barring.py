"""The keys that `--never-match` keeps from answering a query."""

from collections import defaultdict

from pairwright.core.rules import Rules
from pairwright.search.retrieval import Retrieval


class BarredKeys:
    """A key is barred if one of its texts has a rule's other word, and none has the query's.

    So a similar question that has neither word does not let the wrong key through.
    """

    def __init__(self, rules: Rules, retrieval: Retrieval) -> None:
        self._rules = rules
        self._keys: dict[tuple[int, int], set[int]] = defaultdict(set)
        """By a rule's number and side."""
        for document in retrieval.documents if rules else ():
            if document.role != "example":  # The teacher's examples may be wrong.
                for found in rules.sides_in(document.text).items():
                    self._keys[found].add(retrieval.numbers[document.key])

    def for_query(self, text: str) -> set[int]:
        barred: set[int] = set()
        for number, side in self._rules.sides_in(text).items() if self._rules else ():
            barred |= self._keys[number, 1 - side] - self._keys[number, side]
        return barred
