"""Everything that one `link` or `dedup` is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pairwright.active.teacher import FEWEST_LABELS
from pairwright.core.errors import InputError, check_positive
from pairwright.core.messages import check_language
from pairwright.core.text import Language
from pairwright.matchers.loading import MatcherLike
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source

Keep = Literal["best", "one-to-one", "all"]

DEFAULT_LABELS = 500


@dataclass(frozen=True, kw_only=True)
class LinkageSettings:
    matcher: MatcherLike | None
    teacher: MatcherLike | None
    retriever: MatcherLike | None
    candidates: int
    collective: bool | None
    """`--rivals` or `--average-linkage`: other pairs' scores count too. None lets the matcher choose."""
    block: str | Sequence[str] | None
    max_labels: int | None
    gold: Sequence[Source]
    truth: Source | None
    save: Path | None
    explain: bool
    language: Language | None
    ray: str | None
    budget: float | None
    retry_failed: bool
    columns: Columns

    def __post_init__(self) -> None:
        check_positive("--candidates", self.candidates)
        check_language(self.language)
        if self.teacher is None:
            for flag, value in (("--max-labels", self.max_labels), ("--save", self.save)):
                if value is not None:
                    raise InputError(f"{flag} needs --teacher.")
        elif self.matcher is not None:
            raise InputError("Give --teacher to train a matcher, or --matcher to use one, but not both.")
        if self.max_labels is not None and self.max_labels < FEWEST_LABELS:
            raise InputError(f"--max-labels must be at least {FEWEST_LABELS}, not {self.max_labels}.")
