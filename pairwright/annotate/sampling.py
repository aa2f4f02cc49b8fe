"""Stratified sampling by score, for gold sets in which matches are rare."""

import numpy as np
from numpy.typing import NDArray

# Where each stratum ends, as a share of the rows ranked by score. Ranks need no calibrated scores.
_ENDS = (0.02, 0.06, 0.15, 0.4, 1.0)
# A stratum needs a few rows in both dev and test for its variance to be estimated.
_FEWEST_IN_STRATUM = 8


def stratified_sample(
    scores: NDArray[np.floating], size: int, seed: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Draws `size` rows, about as many from each stratum: their indices, strata and weights.

    Stratum 0 has the highest scores, and a NaN ranks last. A weight is the inverse of the row's sampling
    probability. The strata take turns in the order returned, so the first rows are a stratified sample too.
    """
    random = np.random.default_rng(seed)
    scores = np.asarray(scores, dtype=float)
    size = min(size, len(scores))
    shuffled = random.permutation(len(scores))  # breaks ties at random
    ranked = shuffled[np.argsort(-scores[shuffled], kind="stable")]
    ends = _ENDS[-max(1, size // _FEWEST_IN_STRATUM) :]
    cuts = [round(end * len(scores)) for end in ends[:-1]]
    members = [rows for rows in np.split(ranked, cuts) if len(rows)] or [ranked]

    # Smallest stratum first, so that the larger ones make up for what it cannot give.
    taken = np.zeros(len(members), dtype=np.int64)
    for done, stratum in enumerate(np.argsort([len(rows) for rows in members], kind="stable")):
        taken[stratum] = min(len(members[stratum]), (size - taken.sum()) // (len(members) - done))

    indices = np.concatenate(
        [random.choice(rows, count, replace=False) for rows, count in zip(members, taken, strict=True)]
    )
    strata = np.repeat(np.arange(len(members)), taken)
    weights = np.array([len(rows) for rows in members])[strata] / taken[strata]
    turns = np.concatenate([np.arange(count) + random.random(count) for count in taken])
    order = np.argsort(turns)
    return indices[order], strata[order], weights[order]
