"""What an update starts from: the folder's history, its teacher and its student."""

from dataclasses import replace
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.distill import history
from pairwright.distill.context import INDEX, LABELS, STUDENT
from pairwright.distill.history import History, Purchase, StoredPair
from pairwright.distill.updating.versions import CANDIDATE
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher, read_manifest
from pairwright.matchers.spec import parse_spec
from pairwright.search.documents import entries
from pairwright.search.index import Index
from pairwright.search.storage import is_saved_index
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile


def check_updatable(folder: Path, *, with_catalogue: bool) -> None:
    has_index = is_saved_index(folder / INDEX)
    has_labels = (folder / history.FILE).is_file() or (folder / LABELS).is_file()
    if not (has_labels and (has_index or is_saved_matcher(folder / STUDENT))):
        raise InputError(
            f"There is nothing to update in {folder}. Name with -o the folder that an earlier `distill` "
            "wrote, or leave out --update."
        )
    if has_index != with_catalogue:
        holds, advice = ("an index", "Give") if has_index else ("a matcher and no index", "Leave out")
        raise InputError(f"{folder} holds {holds}. {advice} --catalogue to update it.")


def recorded_teacher(folder: Path) -> str:
    name = History.read(folder).teacher if (folder / history.FILE).is_file() else _training(folder).teacher
    # A key is never sent to an address that only a folder names.
    if name is None or "base_url" in parse_spec(name).options:
        raise InputError(f"Name the teacher with --teacher.{f' The last one was {name}.' if name else ''}")
    log.info(f"The teacher is {name}, as in the last run.")
    return name


def untrained_student(folder: Path, earlier: History) -> Matcher | None:
    """The same kind and options as the last run's. None where that is unknown."""
    if earlier.student:
        return load(earlier.student)
    if not is_saved_matcher(folder / STUDENT):
        return None
    manifest = read_manifest(folder / STUDENT)
    return load(":".join(filter(None, (manifest.kind, manifest.model))), **manifest.options)


def read_histories(folder: Path, columns: Columns | None, index: Index | None) -> tuple[History, History]:
    """That of the version in use, and a copy to add to, with the labels of an update that was not taken."""
    has_file = (folder / history.FILE).is_file()
    in_use = History.read(folder) if has_file else _from_labels_file(folder, columns, index)
    if (folder / CANDIDATE / history.FILE).is_file():
        waiting = History.read(folder / CANDIDATE)
        if waiting.based_on == in_use.fingerprint:
            count = len(waiting.labelled) - len(in_use.labelled)
            log.info(
                f"{folder / CANDIDATE} adds {counted(count, 'label')} from an update that was not taken."
            )
            return in_use, waiting
    return in_use, in_use.model_copy(update={"based_on": in_use.fingerprint}, deep=True)


def _training(folder: Path) -> TrainingRecord:
    saved = is_saved_matcher(folder / STUDENT)
    return read_manifest(folder / STUDENT).trained_on if saved else TrainingRecord()


def _with_probability(pair: Pair) -> Pair:
    probability = pair.fields.get("probability", pair.fields.get("score"))
    fits = isinstance(probability, float) and 0 <= probability <= 1 and (probability >= 0.5) == pair.label
    return replace(pair, label=probability) if fits else pair


def _from_labels_file(folder: Path, columns: Columns | None, index: Index | None) -> History:
    """For a folder from the first release, which has no `history.json`."""
    how = Columns() if index else replace(columns or Columns(), encoding=None, header=None)
    file = PairFile(folder / LABELS, replace(how, label="predicted"), main=False)
    file.check_has_labels()
    labelled = [_with_probability(pair) for _, pair in file.with_labels() if pair.label is not None]
    record = _training(folder)
    bill = Purchase(
        inputs="", labels=len(labelled), cost=record.labels_cost, currency=record.labels_currency,
        machine_seconds=record.labels_machine_seconds,
    )  # fmt: skip
    found = History(teacher=record.teacher)
    if index is None:
        log.warning(f"{folder} does not record its gold labels. If it had any, give --gold again.")
        found.add_labels(labelled, [], bill)
        return found
    # Its examples show which labels it held out, and which the user corrected.
    documents = index.documents
    examples = {each.text: each.key for each in documents if each.role == "example"}
    matches = {(pair.text_a, pair.fields.get("key")) for pair in labelled if pair.hard_label == 1}
    unlearned = {text for text, _ in matches} - set(examples)
    found.add_labels(labelled, (pair for pair in labelled if pair.text_a in unlearned), bill)
    entry_of = {each.key: each.text for each in entries(documents)}
    doubled = {text for text, key in matches if examples.get(text, key) != key}
    found.gold = [
        StoredPair.of(Pair(text, entry_of[key], 1.0, fields={"key": key}))
        for text, key in examples.items()
        if (text, key) not in matches or text in doubled
    ]
    return found
