"""How well scores follow graded labels, under many weightings of the pairs at once.

`weights` has a row for each weighting and a column for each pair; a weight of 2 counts as two copies of the
pair. Each function returns a value for each row, which is NaN where the labels or the scores do not vary.
"""

import numpy as np

from pairwright.core.scores import Floats


def pearson(gold: Floats, scores: Floats, weights: Floats | None = None) -> Floats:
    weights = np.ones((1, len(gold))) if weights is None else weights
    return _correlation(gold[None], scores[None], weights)


def spearman(gold: Floats, scores: Floats, weights: Floats | None = None) -> Floats:
    """Tied values share the mean of their ranks."""
    weights = np.ones((1, len(gold))) if weights is None else weights
    return _correlation(_ranks(gold, weights), _ranks(scores, weights), weights)


def correlation_metrics(gold: Floats, scores: Floats, weights: Floats) -> dict[str, Floats]:
    return {"spearman": spearman(gold, scores, weights), "pearson": pearson(gold, scores, weights)}


def rank_losses(gold: Floats, scores: Floats) -> Floats:
    """A loss for each pair, for paired comparisons. Their mean is 1 less Spearman's correlation."""
    first, second = (_ranks(values, np.ones((1, len(gold))))[0] for values in (gold, scores))
    if not (first.std() and second.std()):
        return np.ones(len(gold))
    losses: Floats = ((first - first.mean()) / first.std() - (second - second.mean()) / second.std()) ** 2 / 2
    return losses


def _ranks(values: Floats, weights: Floats) -> Floats:
    levels, level_of = np.unique(values, return_inverse=True)
    counts = np.stack([np.bincount(level_of, row, minlength=len(levels)) for row in weights])
    return np.take(counts.cumsum(axis=1) - counts / 2, level_of, axis=1)


def _correlation(x: Floats, y: Floats, weights: Floats) -> Floats:
    if not weights.size:
        return np.full(len(weights), np.nan)
    total = np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    counted = weights.argmax(axis=1)[:, None]

    def centred(values: Floats) -> Floats:
        # Starting from a value that counts leaves exact zeros, not rounding errors, where nothing varies.
        shifted = values - np.take_along_axis(values, counted, axis=1)
        result: Floats = shifted - (shifted * weights).sum(axis=1, keepdims=True) / total
        return result

    x, y = centred(x), centred(y)
    xy, xx, yy = (np.einsum("ij,ij,ij->i", a, b, weights) for a, b in ((x, y), (x, x), (y, y)))
    spread = np.sqrt(xx * yy)
    return np.clip(np.divide(xy, spread, out=np.full(len(weights), np.nan), where=spread > 0), -1, 1)
