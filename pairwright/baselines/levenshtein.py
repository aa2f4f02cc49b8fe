"""One minus the edit distance, as a share of the longer text."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from pairwright.baselines.corpus import LexicalMatcher, TokenOptions
from pairwright.core.pair import Pair
from pairwright.core.text import TokenUnit, fold, tokenize


class LevenshteinOptions(TokenOptions):
    tokens: TokenUnit = "char"


class LevenshteinMatcher(LexicalMatcher):
    options_type = LevenshteinOptions

    def _units(self, text: str) -> Sequence[str]:
        return fold(text) if self.options.tokens == "char" else tokenize(text, "word")

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        similarity = Levenshtein.normalized_similarity
        return [similarity(self._units(pair.text_a), self._units(pair.text_b)) for pair in pairs]
