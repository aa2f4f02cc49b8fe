"""One minus the edit distance, as a share of the longer text."""

from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.spec import Options
from pairwright.core.pair import Pair
from pairwright.core.scores import Scores, plain_scores
from pairwright.core.text import TokenUnit, fold, tokenize


class LevenshteinOptions(Options):
    tokens: TokenUnit = "char"


class LevenshteinMatcher(Matcher):
    _options_type = LevenshteinOptions
    _options: LevenshteinOptions
    _is_lexical = True

    def _units(self, text: str) -> Sequence[str]:
        return fold(text) if self._options.tokens == "char" else tokenize(text, "word")

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        similarity = Levenshtein.normalized_similarity
        return plain_scores(
            [similarity(self._units(pair.text_a), self._units(pair.text_b)) for pair in pairs]
        )
