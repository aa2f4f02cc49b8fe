"""The folder that `distill` writes: keeping what another pool left there."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.distill import history, review, round_log
from pairwright.distill.context import INDEX, LABELS, POOL, STUDENT
from pairwright.eval.pages import REPORT_FILES
from pairwright.storage.outputs import keeping_edits, set_aside
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import write_rows
from pairwright.tables.reader import PairFile

_RESULTS = (LABELS, STUDENT, round_log.FILE, history.FILE, review.FILE, *REPORT_FILES)


def replace_mined_pool(folder: Path, pairs: Sequence[Pair]) -> None:
    """The index learns from this pool alone, so what it learned from any other is set aside."""
    earlier = _texts_in(folder / POOL, None)
    if earlier != {(pair.text_a, pair.text_b) for pair in pairs} or _was_updated(folder):
        _keep_results(folder, [*_RESULTS, POOL, INDEX])
    with keeping_edits(folder / POOL) as draft:
        write_rows(draft, list(pairs[0].fields), (dict(pair.fields) for pair in pairs))


def keep_other_pools_results(folder: Path, pool: PairFile) -> None:
    """A pool that has only grown takes its earlier labels from the ledger again, and so loses nothing."""
    if (folder / LABELS).exists():
        earlier = _texts_in(folder / LABELS, pool.as_read)
        has_grown = earlier and earlier <= {(pair.text_a, pair.text_b) for pair in pool}
        if not has_grown or _was_updated(folder):
            _keep_results(folder, _RESULTS)


def _was_updated(folder: Path) -> bool:
    try:
        return (folder / history.FILE).exists() and history.History.read(folder).based_on is not None
    except InputError:
        return True


def _texts_in(path: Path, columns: Columns | None) -> set[tuple[str, str]]:
    try:
        return {(pair.text_a, pair.text_b) for pair in PairFile(path, columns)}
    except InputError:
        return set()


def _keep_results(folder: Path, names: Sequence[str]) -> None:
    if any((folder / name).exists() for name in {LABELS, INDEX} & set(names)):
        kept = set_aside(folder, names)
        log.warning(
            f"{folder} holds the results for other pairs. They are set aside in {kept}. "
            "To add to such results, give --update."
        )
