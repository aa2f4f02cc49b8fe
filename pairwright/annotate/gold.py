"""Drawing a gold set: a fair sample, split into dev and test before anything is labelled."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pairwright.annotate.task import Draw, Item, Sample, Split
from pairwright.core.progress import log
from pairwright.core.scores import Floats
from pairwright.core.text import canonical

SPLITS: tuple[Split, Split] = ("test", "dev")
FEWEST_STRATIFIED = 40
"""Eight for each stratum."""

_MOST_SCORED = 20_000
_RESERVE = 5_000
_LARGEST_COMPONENT = 0.5

# Where each stratum ends, as a share of the rows ranked by score. Ranks need no calibrated scores.
_ENDS = (0.02, 0.06, 0.15, 0.4, 1.0)
# A stratum needs a few rows in both dev and test for its variance to be estimated.
_FEWEST_IN_STRATUM = 8


def candidates(items: Sequence[Item], size: int) -> list[Item]:
    """In a random order. Of a very large file, only a random part is scored and drawn from."""
    return random.Random(0).sample(items, min(len(items), max(_MOST_SCORED, 4 * size)))


def draw_sample(
    shuffled: Sequence[Item], size: int, population: int, scores: Floats | None, *, stratify: bool
) -> Sample:
    reserve, sizes = min(len(shuffled), max(_RESERVE, 4 * size)), []
    order, strata = list(range(reserve)), [0] * reserve
    if stratify:
        assert scores is not None
        indices, numbers, weights = stratified_sample(scores, reserve, seed=0)
        order, strata = indices.tolist(), numbers.tolist()
        sizes = (np.bincount(numbers, weights) * population / len(shuffled)).tolist()
    texts = [[canonical(text) for text in shuffled[index].texts] for index in order]
    values = [None if scores is None or np.isnan(scores[index]) else float(scores[index]) for index in order]
    draws = [
        Draw(shuffled[index].id, split, stratum, score)
        for index, split, stratum, score in zip(
            order, split_by_text(texts, strata, size), strata, values, strict=True
        )
        if split
    ]
    return Sample(draws=draws, population=population, stratum_sizes=sizes)


def split_by_text(texts: Sequence[Sequence[str]], strata: Sequence[int], size: int) -> Iterator[Split | None]:
    """Each row's split, such that dev and test share no text. None for a row with a text in each.

    Among the first `size` rows, those that shared texts join go to one side together, so none is lost.
    If that leaves no even split, each text gets its side by chance, and any pair is as likely to be lost.
    """
    components = _components(texts[:size])
    sides: dict[str, Split] = {}
    counts = {split: Counter[int]() for split in SPLITS}

    def emptier(rows: Sequence[int]) -> Split:
        return min(SPLITS, key=lambda s: (sum(counts[s][strata[row]] for row in rows), counts[s].total()))

    def place(rows: Sequence[int], split: Split) -> None:
        sides.update((text, split) for row in rows for text in texts[row])
        counts[split].update(strata[row] for row in rows)

    if len(components[0]) > max(1, _LARGEST_COMPONENT * min(size, len(texts))):
        log.info(
            "Most pairs are joined by shared texts, so those with a text in dev and one in test are left out."
        )
        # Texts of like frequency are dealt out in twos, so that the few common ones fall on both sides.
        generator, uses = random.Random(0), Counter(text for row in texts for text in row)
        frequent = sorted(uses, key=lambda text: (-uses[text], generator.random()))
        for start in range(0, len(frequent), 2):
            sides.update(zip(frequent[start : start + 2], generator.sample(SPLITS, 2), strict=False))
    else:
        for rows in components:
            place(rows, emptier(rows))
    for row, own in enumerate(texts):
        known = {sides[text] for text in own if text in sides}
        if len(known) > 1:
            yield None
            continue
        split = known.pop() if known else emptier([row])
        if row >= size:
            place([row], split)
        yield split


def _components(texts: Sequence[Sequence[str]]) -> list[list[int]]:
    """Groups of rows that shared texts join, the largest first."""
    numbers: dict[str, int] = {}
    ends = np.array([[numbers.setdefault(text, len(numbers)) for text in (own[0], own[-1])] for own in texts])
    graph = sparse.coo_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(numbers),) * 2)
    groups: dict[int, list[int]] = {}
    for row, group in enumerate(connected_components(graph, directed=False)[1][ends[:, 0]].tolist()):
        groups.setdefault(group, []).append(row)
    return sorted(groups.values(), key=len, reverse=True)


def weights_of(sample: Sample, labelled: Sequence[Draw]) -> list[float]:
    """For one split: each stratum's size, shared among its rows that have a label."""
    counts = Counter(draw.stratum for draw in labelled)
    return [sample.stratum_sizes[draw.stratum] / counts[draw.stratum] for draw in labelled]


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
