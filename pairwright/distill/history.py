"""What a folder remembers: every label in `history.json`, and a run's picks before they are bought."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from pairwright.active.labels import LabelSet
from pairwright.core.contrasts import Contrast
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.usage import Usage, counted
from pairwright.distill.settings import CANDIDATE, EDITS, HISTORY, INDEX, LABELS, ROUNDS, STUDENT
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord, Word, is_saved_matcher, read_manifest
from pairwright.matchers.sides import with_fields_of
from pairwright.matchers.spec import parse_spec
from pairwright.search.documents import entries
from pairwright.search.folder import Content, content_of, is_saved_index
from pairwright.search.index import Index
from pairwright.storage.digest import digest
from pairwright.storage.migrations import dump_record, read_record, write_record
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile
from pairwright.tables.splits import PairKey, pair_key

MOST_HELD_OUT = 2000
"""Pairs. Beyond it, the oldest join the training labels."""


class StoredPair(BaseModel):
    text_a: str
    text_b: str
    label: float | str
    graded: bool = False
    weight: float = 1.0
    group: str | None = None
    row: dict[str, Any] = {}
    record_a: dict[str, str] | None = None
    record_b: dict[str, str] | None = None

    @classmethod
    def of(cls, pair: Pair) -> Self:
        plain = str | int | float | None
        return cls.model_validate(
            {name: getattr(pair, name) for name in cls.model_fields if name != "row"}
            | {
                "row": {
                    name: cell if isinstance(cell, plain) else str(cell) for name, cell in pair.fields.items()
                }
            }
        )

    @property
    def pair(self) -> Pair:
        return Pair(
            self.text_a, self.text_b, self.label, graded=self.graded, weight=self.weight, group=self.group,
            fields=self.row, record_a=self.record_a, record_b=self.record_b,
        )  # fmt: skip


class StoredEdit(StoredPair):
    """A minimal pair. Its label is empty until it is answered."""

    label: float | str = ""
    contrast: Contrast

    @classmethod
    def of(cls, pair: Pair) -> Self:
        return super().of(replace(pair, label="" if pair.label is None else pair.label, fields={}))

    @property
    def pair(self) -> Pair:
        return replace(super().pair, label=None if self.label == "" else self.label, contrast=self.contrast)


class Purchase(BaseModel):
    """The labels that one run bought."""

    inputs: str
    """A digest of the pool, or of the log and the catalogue's keys."""
    max_labels: int | None = None
    finished: bool = True
    """False where the budget ran out."""
    labels: int = 0
    """With the answers about minimal pairs."""
    input_tokens: float = 0
    output_tokens: float = 0
    seconds: float = 0.0
    machine_seconds: float = 0.0
    cost: float | None = 0.0
    currency: str | None = None

    @classmethod
    def of(cls, labels: int, usage: Usage, inputs: str, max_labels: int | None, *, finished: bool) -> Self:
        used = {name: getattr(usage, name) for name in _USAGE}
        return cls(inputs=inputs, max_labels=max_labels, finished=finished, labels=labels, **used)


_USAGE = ("input_tokens", "output_tokens", "seconds", "machine_seconds", "cost", "currency")


class History(BaseModel):
    teacher: str | None = None
    student: str | None = None
    """The specs of the last run."""
    purchases: list[Purchase] = []
    train: list[StoredPair] = []
    held_out: list[StoredPair] = []
    """The teacher's labels that stand in for a missing dev or test file, the oldest first."""
    gold: list[StoredPair] = []
    edits: list[StoredEdit] = []
    """The teacher's answers about minimal pairs."""
    never_match: list[tuple[Word, Word]] = []
    corrections: dict[str, str | None] = {}
    """The user's answer to each query. None for no answer."""
    feedback: dict[str, str | None] = {}
    """What `serve`'s log last said, so that a log that only grows does not undo a later correction."""
    wrong: list[tuple[str, str]] = []
    """Likewise, each text and match that the log only called wrong."""
    catalogue: dict[str, list[str]] = {}
    """The texts of each key that its labels and corrections name."""
    based_on: str | None = None
    """The `fingerprint` of the history that was in use when this one was made. None before any update."""
    decision: dict[str, Any] | None = None
    """The last update's part of the report."""

    @classmethod
    def read(cls, folder: Path) -> "History":
        return read_record(folder / HISTORY, cls)

    @classmethod
    def read_if_sound(cls, folder: Path) -> "History | None":
        """None where it is missing or damaged."""
        try:
            return cls.read(folder) if (folder / HISTORY).is_file() else None
        except InputError:
            return None

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / HISTORY) as draft:
            draft.write_text(dump_record(HISTORY, self), encoding="utf-8")

    @property
    def fingerprint(self) -> str:
        """Of all that can be learned from it."""
        labels = sorted((each.text_a, each.text_b, str(each.label)) for each in (*self.train, *self.held_out))
        gold = [(each.text_a, each.text_b, each.label, each.weight) for each in self.gold]
        edits = [(each.text_a, each.text_b, each.label) for each in self.edits]
        rules = [edits, self.never_match] if edits or self.never_match else []  # Stored ones must stay.
        return digest([labels, gold, sorted(self.corrections.items()), *rules])

    @property
    def labelled(self) -> list[Pair]:
        """By the teacher."""
        return pairs_of([*self.train, *self.held_out])

    @property
    def edit_answers(self) -> list[Pair]:
        return pairs_of(self.edits)

    @property
    def answer_count(self) -> int:
        return len(self.train) + len(self.held_out) + len(self.edits)

    @property
    def usage(self) -> Usage:
        """Of all its labels."""
        return sum((Usage(**each.model_dump(include=set(_USAGE))) for each in self.purchases), Usage())

    def has_bought(self, inputs: str, most: int | None) -> bool:
        return any((p.inputs, p.max_labels, p.finished) == (inputs, most, True) for p in self.purchases)

    def labels_left(self, inputs: str, most: int | None, *, retry: bool) -> int | None:
        """None for no limit. The same input buys more under another limit, or if the budget ran out."""
        earlier = [each for each in self.purchases if each.inputs == inputs]
        if earlier and earlier[-1].finished and most in (None, earlier[-1].max_labels) and not retry:
            log.info("This input has had its labels. To buy more of them, raise --max-labels.")
            return 0
        return None if most is None else max(most - sum(each.labels for each in earlier), 0)

    def add_labels(self, labelled: Sequence[Pair], held_out: Iterable[Pair], purchase: Purchase) -> None:
        """`held_out` are some of `labelled`."""
        held = {(pair.text_a, pair.text_b) for pair in held_out}
        for pair in labelled:
            (self.held_out if (pair.text_a, pair.text_b) in held else self.train).append(StoredPair.of(pair))
        self.purchases.append(purchase)

    def hold_out_at_most(self, count: int) -> None:
        released = max(len(self.held_out) - count, 0)
        self.train += self.held_out[:released]
        del self.held_out[:released]

    def gold_labels(self) -> LabelSet[PairKey, Pair]:
        return LabelSet(pair_key, gold=pairs_of(self.gold))

    def add_gold(self, pairs: Iterable[Pair]) -> list[Pair]:
        """Returns all its gold labels."""
        labels = self.gold_labels()
        labels.add("gold", pairs)
        self.gold = [StoredPair.of(pair) for pair in labels.gold.values()]
        return list(labels.gold.values())


def pairs_of(stored: Iterable[StoredPair]) -> list[Pair]:
    return [each.pair for each in stored]


class RoundResult(BaseModel):
    fingerprint: str
    """Of the student, and of every label that it had seen by then."""
    rating: float | None
    """None where the labels so far held too few classes to learn from."""
    seconds: float = 0.0


class RoundLog(BaseModel):
    """Pairs go by a digest of their texts, so the pool may grow or be reordered between runs."""

    slices: dict[str, list[str]] = {}
    """Random pairs that stand in for a missing dev or test file."""
    picks: list[list[str]] = []
    results: list[RoundResult] = []

    @classmethod
    def read(cls, folder: Path) -> "RoundLog":
        return read_record(folder / ROUNDS, cls) if (folder / ROUNDS).exists() else cls()

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / ROUNDS) as draft:
            write_record(draft, self)

    def confine(self, available: Sequence[str], roles: Sequence[str], most: int) -> None:
        """Forget the pairs that have left the pool, or that lie beyond a lowered limit."""
        present = set(available)
        self.slices = {
            role: [n for n in self.slices.get(role, []) if n in present][: most // 4] for role in roles
        }
        room = most - sum(map(len, self.slices.values()))
        earlier, self.picks = self.picks, []
        for names in earlier:
            if kept := [name for name in names if name in present][:room]:
                self.picks.append(kept)
                room -= len(kept)

    @property
    def taken(self) -> set[str]:
        return {name for names in (*self.slices.values(), *self.picks) for name in names}

    @property
    def best(self) -> int | None:
        """The last of the rounds that dev rated highest."""
        rated = [(result.rating, n) for n, result in enumerate(self.results) if result.rating is not None]
        return max(rated)[1] if rated else None

    @property
    def rounds_without_gain(self) -> int:
        ratings = [result.rating for result in self.results if result.rating is not None]
        return len(ratings) - 1 - ratings.index(max(ratings)) if ratings else 0


class EditLog(BaseModel):
    """The minimal pairs that a run has asked about, in order."""

    job: str = ""
    """A digest of an update's input and of what it builds on. Empty for a first run."""
    max_labels: int | None = None
    questions: list[StoredEdit] = []
    free: int = 0
    """How many of them got no answer and no bill."""
    finished: bool = False

    @classmethod
    def read(cls, folder: Path, job: str, max_labels: int | None) -> "EditLog":
        """Under another limit, a finished one may go on."""
        found = read_record(folder / EDITS, cls) if (folder / EDITS).exists() else None
        if found is None or found.job != job:
            return cls(job=job, max_labels=max_labels)
        found.finished = found.finished and found.max_labels == max_labels
        found.max_labels = max_labels
        return found

    def write(self, folder: Path) -> None:
        with keeping_edits(folder / EDITS) as draft:
            write_record(draft, self)

    @property
    def counted(self) -> int:
        """Towards `--max-labels`."""
        return max(len(self.questions) - self.free, 0)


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
