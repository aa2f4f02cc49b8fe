"""Counting a job's answers and failures, and giving up where the matcher answered nothing."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage, counted
from pairwright.matchers.base import Matcher

Key = TypeVar("Key", bound=Hashable)


class ScoringTally(Generic[Key]):
    """Each `unit`, such as a pair or a query, has a key. `place` gives a key's file and row."""

    def __init__(self, who: str, unit: str = "pair", place: Callable[[Key], str] | None = None) -> None:
        self._who, self._unit, self._place = who, unit, place
        self.answered = 0
        self.errors: dict[Key, str] = {}
        self.usage = Usage()
        self._told = 0

    def add(self, key: Key, error: str | None, *, answered: bool | None = None) -> None:
        """Give `answered` where a unit may have both an answer and an error, or neither."""
        self.answered += not error if answered is None else answered
        if error:
            self.errors[key] = error

    def add_scores(self, keys: Iterable[Key], scores: Scores) -> None:
        self.usage += scores.usage
        for key, error, answered in zip(keys, scores.errors, scores.answered.tolist(), strict=True):
            self.add(key, error, answered=answered)

    def warn_of_failures(self, consequence: str = "") -> None:
        """Of those that it has not yet warned of."""
        if new := len(self.errors) - self._told:
            failed = f"{counted(new, self._unit)} got no answer."
            log.warning(" ".join(filter(None, (failed, consequence, self._first_error(self._told)))))
            self._told += new

    def check_answered(self) -> None:
        if self.errors and not self.answered:
            raise InputError(f"{self._who} answered no {self._unit}. {self._first_error()}")

    def _first_error(self, skipped: int = 0) -> str:
        key, error = list(self.errors.items())[skipped]
        place = f"{self._place(key)}: " if self._place else ""
        return f"The first error: {place}{error}"


def check_answered(matcher: Matcher, scores: Scores) -> None:
    tally = ScoringTally[int](matcher.name)
    tally.add_scores(range(len(scores)), scores)
    tally.check_answered()
