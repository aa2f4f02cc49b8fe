"""A pair of texts, and what may be known about it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar

from pairwright.core.contrasts import Contrast

Label = float | str
"""1 or 0, a probability between them, or the name of a class."""
Record = Mapping[str, str]
"""Each field's name, with its value as the file spells it; "" for a missing one."""

Item = TypeVar("Item")

_CLOSEST_CLASSES = {"entailment", "entails", "e", "蕴含", "蕴涵"}
_SAME = {"same", "相同"}


@dataclass(frozen=True, slots=True)
class Pair:
    text_a: str
    text_b: str
    label: Label | None = None
    group: str | None = field(default=None, kw_only=True)
    weight: float = field(default=1.0, kw_only=True)
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False, kw_only=True)
    """The row that the pair came from."""
    record_a: Record | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The first side's fields, if it is a record. `text_a` then spells them out."""
    record_b: Record | None = field(default=None, compare=False, repr=False, kw_only=True)
    right_names: Mapping[str, str] | None = field(default=None, compare=False, repr=False, kw_only=True)
    """Of the fields that the second side's table calls by another name, as in `--fields name=title`."""
    graded: bool = field(default=False, compare=False, repr=False, kw_only=True)
    """Whether the label is a grade of similarity, scaled to 0..1, and not the probability of a match."""
    contrast: Contrast | None = field(default=None, compare=False, repr=False, kw_only=True)
    """How the second side was edited, if `distill` made the pair."""

    @property
    def hard_label(self) -> int | str | None:
        """The label, with a probability rounded to 1 or 0."""
        if self.label is None or isinstance(self.label, str):
            return self.label
        return int(self.label >= 0.5)

    def swapped(self) -> "Pair":
        a, b = self.record_a, self.record_b
        return replace(self, text_a=self.text_b, text_b=self.text_a, record_a=b, record_b=a)


def is_entailment(name: str) -> bool:
    return name.casefold() in _CLOSEST_CLASSES


def named_classes(pairs: Iterable[Pair]) -> tuple[str, ...]:
    """The class names among the labels, the closest first; empty where labels are binary."""
    names = {pair.label for pair in pairs if isinstance(pair.label, str)}
    return tuple(
        sorted(names, key=lambda name: (not (is_entailment(name) or name.casefold() in _SAME), name))
    )


def has_grades(pairs: Iterable[Pair]) -> bool:
    return any(pair.graded for pair in pairs)


def chunked(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """At least one list, so that empty input still gives scores of the right shape."""
    remaining = iter(items)
    yield list(islice(remaining, size))
    while batch := list(islice(remaining, size)):
        yield batch


def sides_of(pairs: Sequence[Pair]) -> tuple[list[str], list[str]]:
    return [pair.text_a for pair in pairs], [pair.text_b for pair in pairs]


def texts_of(pairs: Iterable[Pair]) -> list[str]:
    """Each distinct text once, in order of appearance."""
    return list(dict.fromkeys(text for pair in pairs for text in (pair.text_a, pair.text_b)))
