"""One minus the edit distance, as a share of the longer text."""

from collections.abc import Sequence
from dataclasses import replace

from rapidfuzz.distance import Levenshtein

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.capabilities import Capabilities
from pairwright.core.matchers.spec import Options
from pairwright.core.pair import Pair
from pairwright.core.text import TokenUnit, fold, tokenize


class LevenshteinOptions(Options):
    tokens: TokenUnit = "char"


class LevenshteinMatcher(Matcher):
    options_type = LevenshteinOptions
    options: LevenshteinOptions

    @property
    def capabilities(self) -> Capabilities:
        return replace(super().capabilities, lexical=True)

    def _units(self, text: str) -> Sequence[str]:
        return fold(text) if self.options.tokens == "char" else tokenize(text, "word")

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        similarity = Levenshtein.normalized_similarity
        return [similarity(self._units(pair.text_a), self._units(pair.text_b)) for pair in pairs]
