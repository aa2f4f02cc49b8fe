"""Estimating what the search for candidates missed, and searching further where that is worth it."""

import numpy as np

from pairwright.candidates.generators import CandidateGenerator, Search
from pairwright.candidates.ranking import Indices, best_within
from pairwright.core.progress import log
from pairwright.linkage.scored import ScoredCandidates

_PROBED_SHARE, _SEARCHED_SHARE = 0.02, 0.05
_FEWEST_PROBED, _FEWEST_IN_A_LARGE_JOB = 200, 4000
_FEWEST_FOUND, _WORTH_IT = 2, 0.002
"""A search goes on to all open records if its probe finds so many, and promises this share more matches."""
_ALWAYS_WORTH_IT = 0.05
"""The last search indexes all that it looks among. For a few queries, it must promise this share of them."""
_WORTH_REPEATING = 0.1
"""Once this share of the open records has a match, the keys of the rest are rarer, and may find more."""
_RARELY_SHARED = 0.03
_PLAUSIBLE, _SURE = -2.0, 1.5


def widen(
    generator: CandidateGenerator, scored: ScoredCandidates, queries: Indices, among: Indices, count: int,
    *, within: bool,
) -> None:  # fmt: skip
    """Tries each wider search on a sample of the records that have no match. `within` is for one table."""
    size, chance = len(generator.texts), np.random.default_rng(0)
    # A weak match may be a namesake, of which a wider search always finds some.
    sure = _SURE if scored.matcher.capabilities.gives_probabilities else 0

    def sample(records: Indices, most: float) -> Indices:
        return records if len(records) <= most else np.sort(chance.choice(records, int(most), replace=False))

    def found_by(search: Search, ours: Indices, theirs: Indices, *, is_probe: bool) -> int:
        pairs = search(ours, theirs, count, within)
        new = scored.add(np.sort(pairs, axis=1) if within else pairs)
        logits = scored.logits_at(new)
        if is_probe:
            scored.settle(new[logits >= _PLAUSIBLE])
            logits = scored.logits_at(new)
        matched = np.intersect1d(scored.pairs[new[scored.accepted[new] & (logits >= sure)]], ours)
        scored.drop(new[logits < _PLAUSIBLE])
        return len(matched)

    searches = generator.wider_searches
    while searches:
        ours, theirs = _open_records(scored, queries, among, size, within)
        if not (len(ours) and len(theirs)):
            return
        probed, searched = sample(ours, _FEWEST_PROBED), theirs
        if generator.is_large:
            probed = sample(ours, max(_FEWEST_IN_A_LARGE_JOB, _PROBED_SHARE * len(queries)))
            searched = sample(theirs, max(_FEWEST_IN_A_LARGE_JOB, _SEARCHED_SHARE * len(among)))
        share = len(probed) / len(ours) * len(searched) / len(theirs)
        found = found_by(searches[0], probed, searched, is_probe=share < 1)
        wanted = _WORTH_IT * (len(queries) - len(ours))
        if generator.is_large and len(searches) == 1:
            wanted = max(wanted, min(_WORTH_IT * len(theirs) / 2, _ALWAYS_WORTH_IT * len(queries)))
        if share < 1 and found >= _FEWEST_FOUND and found / share >= wanted:
            log.info(f"The candidates lack about {found / share:,.0f} matches, so the search is widened.")
            found += found_by(searches[0], ours, theirs, is_probe=False)
        if found < _WORTH_REPEATING * len(ours):
            searches = searches[1:]


def _open_records(
    scored: ScoredCandidates, queries: Indices, among: Indices, size: int, within: bool
) -> tuple[Indices, Indices]:
    """Those that have no match, and those among which they should look."""
    matches, logits = scored.pairs[scored.accepted], scored.logits_at(np.flatnonzero(scored.accepted))
    if within:
        return queries[np.bincount(matches.ravel(), minlength=size)[queries] == 0], among
    best = best_within(matches[:, 0], logits, count=size)
    best = best[best >= 0]
    # Where hardly any right record has two partners, each keeps its best one and needs no second look.
    if np.count_nonzero(np.bincount(matches[best, 1]) > 1) < _RARELY_SHARED * len(best):
        kept = best_within(matches[best, 1], logits[best], count=size)
        best, among = best[kept[kept >= 0]], among[kept[among] < 0]
    return queries[np.bincount(matches[best, 0], minlength=size)[queries] == 0], among
