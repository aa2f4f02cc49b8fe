"""SimHash (Charikar, 2002): the share of 64 bits on which two fingerprints agree."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from pairwright.baselines.corpus import CorpusMatcher
from pairwright.core.pair import Pair
from pairwright.core.term_weights import CorpusStatistics, Vector

BITS = 64


def fingerprint(weights: Vector) -> NDArray[np.bool_]:
    """Each term votes with its weight for the bits of its own hash."""
    terms = sorted(weights)  # So that the order of a text's words cannot tip a near tie.
    hashes = (blake2b(term.encode(errors="replace"), digest_size=BITS // 8).digest() for term in terms)
    bits = np.unpackbits(np.frombuffer(b"".join(hashes), dtype=np.uint8)).reshape(-1, BITS)
    return np.array([weights[term] for term in terms]) @ (2.0 * bits - 1) > 1e-9


class SimhashMatcher(CorpusMatcher):
    _default_threshold = 2 / 3
    """Unrelated texts agree on half of the bits, and texts with a cosine of 0.5 on two thirds."""

    def score_batch(self, pairs: list[Pair]) -> list[float]:
        return [self._similarity(pair, self._corpus) for pair in pairs] if self._corpus else []

    def _similarity(self, pair: Pair, corpus: CorpusStatistics) -> float:
        a, b = fingerprint(corpus.tfidf(pair.text_a)), fingerprint(corpus.tfidf(pair.text_b))
        return float(np.mean(a == b))
