"""What the user may choose about a comparison's report."""

from dataclasses import dataclass

from pairwright.core.errors import InputError, check_positive
from pairwright.core.messages import check_language
from pairwright.core.text import Language

DEFAULT_TOP = 10
DEFAULT_MARGIN = 0.02
DEFAULT_VOLUME = 1_000_000


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    language: Language | None = None
    """By default, that of the test pairs."""
    margin: float = DEFAULT_MARGIN
    """How far behind the best a cheaper matcher may be."""
    volume: int = DEFAULT_VOLUME
    """The number of pairs that costs are given for."""
    top: int = DEFAULT_TOP
    by: str | None = None
    """The column whose values slice the test pairs."""

    def __post_init__(self) -> None:
        check_language(self.language)
        check_positive("--top", self.top)
        check_positive("--volume", self.volume)
        if not 0 <= self.margin < 1:
            raise InputError(
                f"--margin must be at least 0 and under 1, as 0.02 is, and {self.margin:g} is not."
            )
