"""Reading the user's own labels from the files that --gold names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import fields_of
from pairwright.matchers.base import Matcher
from pairwright.tables.columns import Columns
from pairwright.tables.gold import gold_pairs
from pairwright.tables.reader import Source, display_name
from pairwright.tables.splits import PairKey, pair_key


class GoldFiles(NamedTuple):
    pairs: dict[PairKey, Pair]
    unbiased: list[Pair]
    """Those that no review picked out for being doubtful. They may calibrate the teacher."""
    notes: list[str]


def read_gold(
    sources: Sequence[Source],
    columns: Columns | None,
    teacher: Matcher,
    held_out: Sequence[Pair],
    pool: Sequence[Pair],
) -> GoldFiles:
    """A later label for a pair replaces an earlier one, and rows without a label are skipped."""
    banned = {pair_key(pair) for pair in held_out}
    scale, fields = teacher.capabilities.scale, fields_of(pool[:1])
    pairs: dict[PairKey, Pair] = {}
    unbiased, notes = set[PairKey](), list[str]()
    for source in sources:
        found, reviewed = gold_pairs(source, columns, classes=teacher.classes, scale=scale, fields=fields)
        kept = {key: pair for pair in found if (key := pair_key(pair)) not in banned}
        pairs |= kept
        unbiased |= set() if reviewed else set(kept)
        leaked = sum(pair_key(pair) in banned for pair in found)
        values = {"file": display_name(source), "count": f"{len(kept):,}"}
        if leaked:
            notes.append(
                message("notes.gold_with_leaks", **values, leaked=leaked, s="" if leaked == 1 else "s")
            )
        else:
            notes.append(message("notes.gold", **values))
        log.info(notes[-1])
    for pair in pool if pairs else ():
        # A review holds the texts alone, and the pool has the rest of the row.
        if (key := pair_key(pair)) in pairs and key not in unbiased:
            pairs[key] = replace(pair, label=pairs[key].label, graded=pairs[key].graded)
    return GoldFiles(pairs, [pair for key, pair in pairs.items() if key in unbiased], notes)
