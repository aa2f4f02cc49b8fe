"""Reading the user's own labels from the files that --gold names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.records import fields_of, parse_record
from pairwright.distill.review import is_review
from pairwright.matchers.base import Matcher
from pairwright.tables.columns import Columns
from pairwright.tables.label_lists import label_text
from pairwright.tables.reader import PairFile, Source, display_name, open_table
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
    pairs: dict[PairKey, Pair] = {}
    unbiased, notes = set[PairKey](), list[str]()
    for source in sources:
        found, reviewed = _read_file(source, columns, teacher, pool)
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


def _read_file(
    source: Source, columns: Columns | None, teacher: Matcher, pool: Sequence[Pair]
) -> tuple[list[Pair], bool]:
    """Its labelled pairs, and whether it is a review."""
    encoding = Columns(encoding=columns.encoding if columns else None)
    reviewed = is_review(open_table(source, columns or encoding).columns)
    as_review = replace(encoding, scale=teacher.capabilities.scale)
    found = _labelled_rows(PairFile(source, as_review if reviewed else columns, main=False), teacher)
    if reviewed and (fields := fields_of(pool[:1])):
        found = [
            replace(p, record_a=parse_record(p.text_a, fields), record_b=parse_record(p.text_b, fields))
            for p in found
        ]
    return found, reviewed


def _labelled_rows(file: PairFile, teacher: Matcher) -> list[Pair]:
    file.check_has_labels()
    pairs = []
    for number, pair in file.with_labels():
        if pair.label is None:
            continue
        if fault := blank_error(pair):
            raise InputError(f"{file.name}, row {number}: {fault}.")
        if (cell := label_text(file.name, number, pair.fields, str(file.roles.label))) in teacher.classes:
            pair = replace(pair, label=cell)  # On its own, a class such as "same" reads as 1.
        if pair.hard_label not in (teacher.classes or (0, 1)):
            answers = ", ".join(teacher.classes) or "1 and 0"
            raise InputError(
                f"{file.name}, row {number}: the label is {pair.hard_label}, but the teacher says {answers}."
            )
        pairs.append(pair)
    return pairs
