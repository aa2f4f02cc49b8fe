"""The folder that `distill` writes: checking it first, and keeping what another pool left there."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.distill import history, review, round_log
from pairwright.distill.context import INDEX, LABELS, POOL, STUDENT
from pairwright.distill.settings import DistillSettings
from pairwright.eval.pages import REPORT_FILES, check_report_folder
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import named_paths
from pairwright.matchers.manifest import check_saveable
from pairwright.storage.outputs import check_not_input, check_not_replaced, keeping_edits, set_aside
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import check_output
from pairwright.tables.pool import write_pool
from pairwright.tables.reader import PairFile, tables_of

_RESULTS = (LABELS, STUDENT, round_log.FILE, history.FILE, review.FILE, *REPORT_FILES)


def inputs_of(settings: DistillSettings, teacher: Matcher) -> list[object]:
    return [*_data_files(settings), *settings.gold, *named_paths(teacher)]


def _data_files(settings: DistillSettings) -> list[object]:
    return [settings.pool, settings.dev, settings.test, settings.catalogue, *tables_of(settings.columns)]


def check_folder(settings: DistillSettings, teacher: Matcher) -> None:
    folder, with_index = settings.folder, settings.catalogue is not None
    inputs, everything = _data_files(settings), inputs_of(settings, teacher)
    check_report_folder(folder, everything)
    for name in (LABELS, round_log.FILE, history.FILE, *[POOL] * with_index):
        check_output(folder / name)
        check_not_input(folder / name, everything)
    check_output(folder / review.FILE)
    check_not_input(folder / review.FILE, inputs)  # It may be gold: a new review keeps every correction.
    check_saveable(folder / STUDENT, everything)
    check_not_replaced(folder / STUDENT, named_paths(teacher))
    if with_index:
        from pairwright.search.storage import check_index_saveable

        check_index_saveable(folder / INDEX, everything)
        check_not_replaced(folder / INDEX, named_paths(teacher))


def replace_mined_pool(folder: Path, pairs: Sequence[Pair]) -> None:
    """The index learns from this pool alone, so what it learned from any other is set aside."""
    earlier = _texts_in(folder / POOL, None)
    if earlier != {(pair.text_a, pair.text_b) for pair in pairs} or _was_updated(folder):
        _keep_results(folder, [*_RESULTS, POOL, INDEX])
    with keeping_edits(folder / POOL) as draft:
        write_pool(draft, pairs)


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
