"""The user's own labels, which replace the teacher's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher
from pairwright.tables.columns import Columns
from pairwright.tables.gold import gold_pairs
from pairwright.tables.reader import Source, display_name
from pairwright.tables.splits import PairKey, pair_key

# Repeats rather than weights, which a bi-encoder's losses cannot take.
REPEATS = 3


@dataclass(frozen=True)
class Gold:
    pairs: dict[PairKey, Pair]
    unbiased: list[Pair]
    """Those that no review picked out for being doubtful. They may calibrate the teacher."""
    notes: list[str]

    def covers(self, pair: Pair) -> bool:
        return bool(self.pairs) and pair_key(pair) in self.pairs

    def added_to(self, labelled: Sequence[Pair]) -> list[Pair]:
        return [*labelled, *list(self.pairs.values()) * REPEATS]


def read_gold(
    sources: Sequence[Source],
    columns: Columns | None,
    teacher: Matcher,
    held_out: Sequence[Pair],
    pool: Sequence[Pair],
) -> Gold:
    """A later label for a pair replaces an earlier one, and rows without a label are skipped."""
    banned = {pair_key(pair) for pair in held_out}
    pairs: dict[PairKey, Pair] = {}
    unbiased, notes = set(), []
    for source in sources:
        found, reviewed = gold_pairs(
            source,
            columns,
            classes=teacher.classes,
            scale=teacher.capabilities.scale,
            fields=fields_of(pool[:1]),
        )
        kept = {key: pair for pair in found if (key := pair_key(pair)) not in banned}
        pairs |= kept
        unbiased |= set() if reviewed else set(kept)
        note = f"Gold labels from {display_name(source)}: {len(kept):,}."
        if leaked := sum(pair_key(pair) in banned for pair in found):
            note += f" Left out: {counted(leaked, 'row')} also among the dev or test pairs."
        notes.append(note)
        log.info(note)
    for pair in pool if pairs else ():
        # A review holds the texts alone, and the pool has the rest of the row.
        if (key := pair_key(pair)) in pairs and key not in unbiased:
            pairs[key] = replace(pair, label=pairs[key].label, graded=pairs[key].graded)
    return Gold(pairs, [pair for key, pair in pairs.items() if key in unbiased], notes)
