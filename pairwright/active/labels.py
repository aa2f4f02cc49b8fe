"""Labels from the teacher and from the user. The user's, the gold ones, outrank the teacher's."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic, Literal, TypeVar

Key = TypeVar("Key", bound=Hashable)
Labelled = TypeVar("Labelled")
Source = Literal["gold", "teacher"]

REPEATS = 3
"""How often a gold label counts in training. Repeats rather than weights, which a bi-encoder cannot take."""


class LabelSet(Generic[Key, Labelled]):
    """Of pairs or queries, each with its label. Those with the same `key` are about the same thing."""

    def __init__(
        self,
        key: Callable[[Labelled], Key],
        *,
        gold: Iterable[Labelled] = (),
        taught: Iterable[Labelled] = (),
    ) -> None:
        self._key = key
        self.gold: dict[Key, Labelled] = {}
        self.teacher: dict[Key, Labelled] = {}
        """The last label from each source."""
        self._taught: list[tuple[Key, Labelled]] = []  # Two spellings share a key, and both are learned.
        self.add("gold", gold)
        self.add("teacher", taught)

    def add(self, source: Source, labels: Iterable[Labelled]) -> None:
        keyed = [(self._key(each), each) for each in labels]
        if source == "gold":
            self.gold.update(keyed)
        else:
            self.teacher.update(keyed)
            self._taught += keyed

    def with_taught(self, labels: Iterable[Labelled]) -> "LabelSet[Key, Labelled]":
        """The same gold labels, beside these of the teacher."""
        return LabelSet(self._key, gold=self.gold.values(), taught=labels)

    def has_gold(self, item: Labelled) -> bool:
        return bool(self.gold) and self._key(item) in self.gold

    def about(self, key: Key) -> Iterator[tuple[Source, Labelled]]:
        """The highest authority first."""
        if key in self.gold:
            yield "gold", self.gold[key]
        if key in self.teacher:
            yield "teacher", self.teacher[key]

    def not_overruled(self) -> list[Labelled]:
        """The teacher's labels that no gold label replaces."""
        return [each for key, each in self._taught if key not in self.gold]

    def for_training(self) -> list[Labelled]:
        return [*self.not_overruled(), *list(self.gold.values()) * REPEATS]
