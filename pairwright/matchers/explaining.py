"""What `--explain` says: the rule that a pair breaks, or else the matcher's own reasons."""

from collections.abc import Sequence

from pairwright.core.messages import say
from pairwright.core.pair import Pair, texts_of
from pairwright.core.text import language_of
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Explains


def can_explain(matcher: Matcher) -> bool:
    return isinstance(matcher, Explains) or bool(matcher.never_match)


def explanations(matcher: Matcher, pairs: Sequence[Pair]) -> list[str]:
    """A line for each pair, which is empty where the matcher has nothing to say."""
    lines = matcher.explain(pairs) if pairs and isinstance(matcher, Explains) else [""] * len(pairs)
    if matcher.never_match:
        language = language_of(texts_of(pairs[:200]))
        for place, rule in enumerate(map(matcher.never_match.broken_by, pairs)):
            if rule and rule not in matcher.never_match:
                lines[place] = say("explain.contrast", language, what=" ↔ ".join(rule))
            elif rule:
                lines[place] = say("explain.never_match", language, rule=",".join(rule))
    return lines
