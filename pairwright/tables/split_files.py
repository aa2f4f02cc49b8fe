"""Reading the test, dev and training pairs, with no pair in two of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pairwright.core.checks import check_labels
from pairwright.core.errors import InputError
from pairwright.core.messages import message
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.tables.columns import Columns
from pairwright.tables.listing import read_texts
from pairwright.tables.reader import Source, display_name, named, open_table, read_labelled
from pairwright.tables.splits import is_stratified, sampling_fault, without


@dataclass(frozen=True)
class Splits:
    test: Sequence[Pair]
    dev: Sequence[Pair] = ()
    train: Sequence[Pair] = ()
    unused: Sequence[Pair] = ()
    """Dev pairs that decide nothing. Nothing learns from them either."""

    @property
    def held_out(self) -> list[Pair]:
        return [*self.dev, *self.test, *self.unused]


def read_splits(
    *,
    test: Source | None = None,
    dev: Source | None = None,
    train: Source | None = None,
    columns: Columns | None,
    main: str | None = None,
    labelled: bool = True,
    matches_suffice: bool = False,
) -> tuple[Splits, list[str]]:
    """Test keeps all its pairs, and dev all but those. `main` is the file that column flags must fit.

    Unless `labelled`, the training file may hold bare texts.
    """
    kept: dict[str, list[Pair]] = {}
    notes: list[str] = []
    for role, given in {"test": test, "dev": dev, "train": train}.items():
        source = None if given is None else named(given, role)
        bare = role == "train" and not labelled
        pairs = (
            read_texts(source, columns)
            if source is not None and bare
            else read_labelled(
                source, columns, main=role == main, matches_suffice=matches_suffice and role != "test"
            )
        )
        if source is not None and not bare:
            _check_strata(pairs, source, columns)
        earlier = [name for name, others in kept.items() if others]
        kept[role] = without(pairs, (pair for others in kept.values() for pair in others))
        if source is not None and (removed := len(pairs) - len(kept[role])):
            others = message("report.test_or_dev" if len(earlier) > 1 else f"report.{earlier[0]}")
            if not ((bare or matches_suffice) and kept[role]):
                check_labels(
                    kept[role], f"{display_name(source)}, without the pairs that are also {others} pairs"
                )
            notes.append(message("report.left_out", file=display_name(source), rows=removed, others=others))
            log.info(notes[-1])
    return Splits(**kept), notes


def _check_strata(pairs: Sequence[Pair], source: Source, columns: Columns | None) -> None:
    for pair in pairs if is_stratified(pairs) else ():
        if fault := sampling_fault(pair):
            table = open_table(source, columns or Columns())
            place = next((f", row {number}" for number, row in table.rows() if row == pair.fields), "")
            raise InputError(
                f"{table.name}{place}: {fault}. The columns weight and stratum mark a stratified sample, "
                "in which every row needs both."
            )
