"""Estimating what the search for candidates missed, and searching further where that is worth it."""

import numpy as np

from pairwright.candidates.generators import CandidateGenerator
from pairwright.candidates.ranking import Indices
from pairwright.core.progress import log
from pairwright.linkage.scored import ScoredCandidates

_PROBED_SHARE, _FEWEST_PROBED, _FEWEST_SEARCHED = 0.02, 200, 4000
_FEWEST_FOUND, _WORTH_IT = 2, 0.002
"""A search goes on to all open records if its probe finds so many, and promises this share more matches."""
_RARELY_SHARED = 0.03
_PLAUSIBLE = -2.0


def widen(
    generator: CandidateGenerator, scored: ScoredCandidates, queries: Indices, among: Indices, count: int,
    *, within: bool,
) -> None:  # fmt: skip
    """Tries each wider search on a sample of the records that have no match. `within` is for one table."""
    generator_of_samples = np.random.default_rng(0)

    def sample(records: Indices, size: int) -> Indices:
        return (
            records
            if len(records) <= size
            else np.sort(generator_of_samples.choice(records, size, replace=False))
        )

    for search in generator.wider_searches:
        matches = scored.pairs[scored.accepted]
        left, right = (np.bincount(side, minlength=len(generator.texts)) for side in matches.T)
        open_ones = queries[(left + right if within else left)[queries] == 0]
        # Where hardly any right record has two partners, one that has a partner needs no second look.
        is_exclusive = not within and np.count_nonzero(right > 1) < _RARELY_SHARED * len(matches)
        others = among[right[among] == 0] if is_exclusive else among
        if not (len(open_ones) and len(others)):
            return

        def matched(ours: Indices, theirs: Indices) -> int:
            pairs = search(ours, theirs, count, within)  # noqa: B023
            new = scored.add(np.sort(pairs, axis=1) if within else pairs)
            if len(ours) < len(open_ones) or len(theirs) < len(others):  # noqa: B023
                scored.settle(new)
            found = int(scored.accepted[new].sum())
            scored.drop(new[scored.logits[new] < _PLAUSIBLE])
            return found

        probed = sample(open_ones, max(_FEWEST_PROBED, int(_PROBED_SHARE * len(queries))))
        searched = (
            sample(others, max(_FEWEST_SEARCHED, int(2 * _PROBED_SHARE * len(among))))
            if generator.is_large
            else others
        )
        found, share = matched(probed, searched), len(probed) * len(searched) / len(open_ones) / len(others)
        if share < 1 and found >= _FEWEST_FOUND and found / share >= _WORTH_IT * len(matches):
            log.info(f"The candidates lack about {found / share:,.0f} matches, so the search is widened.")
            matched(open_ones, others)
