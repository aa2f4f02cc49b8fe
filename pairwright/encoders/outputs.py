"""From a network's outputs to scores, whether torch or ONNX Runtime computed them."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pairwright.core.matcher import Matcher
from pairwright.core.pair import Pair, texts_of
from pairwright.core.scores import Scores, plain_scores

Vectors = NDArray[np.float32]

_MOST_TEXTS_KEPT = 100_000


def scores_of_logits(logits: NDArray[Any]) -> Scores:
    """A single column is the log-odds of a match. Several are the logits of named classes."""
    wide = logits.astype(np.float64)
    if wide.shape[1] == 1:
        return plain_scores(np.exp(-np.logaddexp(0, -wide[:, 0])))
    probabilities = np.exp(wide - np.logaddexp.reduce(wide, axis=1, keepdims=True))
    return Scores(scores=probabilities[:, 0], errors=[None] * len(wide), probabilities=probabilities)


class CosineMatcher(Matcher):
    """Within one stream, a text that recurs is embedded once."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        raise NotImplementedError

    def _score_chunk(self, pairs: list[Pair]) -> Scores:
        return self._cosines(OrderedDict(), pairs)

    def _chunk_scorer(self) -> Callable[[list[Pair]], Scores]:
        return partial(self._cosines, OrderedDict())

    def _cosines(self, known: OrderedDict[str, Vectors], pairs: list[Pair]) -> Scores:
        texts = texts_of(pairs)
        new = [text for text in texts if text not in known]
        # A copy, since a view would keep its whole chunk in memory.
        known.update(zip(new, map(np.copy, self.embed(new)), strict=True))
        scores = plain_scores([float(known[pair.text_a] @ known[pair.text_b]) for pair in pairs])
        for text in texts:
            known.move_to_end(text)
        while len(known) > _MOST_TEXTS_KEPT:
            known.popitem(last=False)
        return scores
