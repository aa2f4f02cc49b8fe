"""Opening the version that an update builds on."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.distill.history import History, Purchase, StoredPair
from pairwright.distill.settings import CANDIDATE, HISTORY, INDEX, LABELS, STUDENT
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord, is_saved_matcher, read_manifest
from pairwright.matchers.sides import with_fields_of
from pairwright.matchers.spec import parse_spec
from pairwright.search.documents import entries
from pairwright.search.folder import Content, content_of, is_saved_index
from pairwright.search.index import Index
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile


@dataclass(frozen=True)
class InUse:
    """The version that a run builds on. That of a first run is empty."""

    exists: bool = False
    history: History = field(default_factory=History)
    student: Matcher | None = None
    is_unsaved: bool = False
    """Whether the history has yet to be written."""

    def teacher(self) -> str:
        name = self.history.teacher
        # A key is never sent to an address that only a folder names.
        if name is None or "base_url" in parse_spec(name).options:
            hint = f". The last one was {name}" if name else ", such as qwen:qwen-plus"
            raise InputError(f"Name the teacher with --teacher{hint}.")
        log.info(f"The teacher is {name}, as in the last run.")
        return name

    def next_history(self, folder: Path) -> History:
        """A copy to add to, with the labels of an update that was not taken."""
        if not self.exists:
            return History()
        if (folder / CANDIDATE / HISTORY).is_file():
            waiting = History.read(folder / CANDIDATE)
            if waiting.based_on == self.history.fingerprint:
                count = counted(len(waiting.labelled) - len(self.history.labelled), "label")
                log.info(f"{folder / CANDIDATE} adds {count} from an update that was not taken.")
                return waiting
        return self.history.model_copy(update={"based_on": self.history.fingerprint}, deep=True)


def open_in_use(folder: Path, columns: Columns | None, *, holds: Content | None) -> InUse:
    """`holds` is what its index should hold. None for a matcher without one."""
    has_index, has_student = is_saved_index(folder / INDEX), is_saved_matcher(folder / STUDENT)
    has_labels = (folder / HISTORY).is_file() or (folder / LABELS).is_file()
    if not (has_labels and (has_index or has_student)):
        raise InputError(
            f"There is nothing to update in {folder}. Name with -o the folder that an earlier `distill` "
            "wrote, or leave out --update."
        )
    held = content_of(folder / INDEX) if has_index else None
    if held != holds:
        flags = {"catalogue": "--catalogue", "passages": "--corpus"}
        what = {"catalogue": "an index", "passages": "an index of passages", None: "a matcher and no index"}
        advice = f"Give {flags[held]}" if held else f"Leave out {flags[holds or 'catalogue']}"
        raise InputError(f"{folder} holds {what[held]}. {advice} to update it.")
    if held == "passages":
        return InUse(exists=True, history=History.read(folder))
    return _upgraded(folder, load(folder / STUDENT) if has_student else None, columns)


def _upgraded(folder: Path, student: Matcher | None, columns: Columns | None) -> InUse:
    """The one place that knows the first release's folders, which have no `history.json`.

    An update of such a folder that trained no student left a history that names none.
    """
    is_saved = (folder / HISTORY).is_file()
    history = History.read(folder) if is_saved else _history_from_results(folder, student, columns)
    if student and not history.student:
        manifest = read_manifest(folder / STUDENT)
        history.student = load(
            ":".join(filter(None, (manifest.kind, manifest.model))), **manifest.options
        ).name
    return InUse(exists=True, history=history, student=student, is_unsaved=not is_saved)


def _history_from_results(folder: Path, student: Matcher | None, columns: Columns | None) -> History:
    index = Index.load(folder / INDEX) if is_saved_index(folder / INDEX) else None
    how = Columns()
    if student and not index:
        how = replace(with_fields_of(columns, student), encoding=None, sheet=None, header=None)
    file = PairFile(folder / LABELS, replace(how, label="predicted"), main=False)
    file.check_has_labels()
    labelled = [_with_probability(pair) for _, pair in file.with_labels() if pair.label is not None]
    record = student.training if student else TrainingRecord()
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


def _with_probability(pair: Pair) -> Pair:
    probability = pair.fields.get("probability", pair.fields.get("score"))
    fits = isinstance(probability, float) and 0 <= probability <= 1 and (probability >= 0.5) == pair.label
    return replace(pair, label=probability) if fits else pair
