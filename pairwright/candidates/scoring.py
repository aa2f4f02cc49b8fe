"""Getting a matcher ready to score a search's candidates."""

from collections.abc import Sequence

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.matchers.base import Matcher
from pairwright.tables.splits import SAMPLE_SIZE


def check_binary(matcher: Matcher, run: Run) -> None:
    matcher.prepare(run=run)
    if matcher.classes:
        raise InputError(f"{matcher.name} answers {', '.join(matcher.classes)}, not match or no match.")


def learn_statistics(matcher: Matcher, texts: Sequence[str]) -> None:
    """A matcher that weights rare terms learns from these texts which are rare."""
    matcher.prepare([Pair(text, text) for text in texts[:: len(texts) // SAMPLE_SIZE + 1]])
