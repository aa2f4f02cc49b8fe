"""Choosing the student, and training it unless the same training is saved already."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.matchers.base import Matcher
from pairwright.core.matchers.capabilities import EstimatesTraining
from pairwright.core.matchers.kinds import check_registered
from pairwright.core.matchers.loading import MatcherLike, as_matcher, load
from pairwright.core.matchers.manifest import is_saved_matcher, read_manifest
from pairwright.core.matchers.record import TrainingRecord
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.storage.digest import digest, digest_of_pairs
from pairwright.core.text import language_of
from pairwright.core.usage import duration

# For each language: its name, the accurate student, and the fast one.
_STUDENTS = {
    "en": ("English", "cross:cross-encoder/stsb-roberta-base", "cross:cross-encoder/ms-marco-MiniLM-L6-v2"),
    "zh": (
        "Chinese",
        "cross:google-bert/bert-base-chinese",
        "cross:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ),
}
_SAMPLE = 500


def choose_student(given: MatcherLike | None, teacher: Matcher, pairs: Sequence[Pair], run: Run) -> Matcher:
    """Loads it now, so that a wrong name shows before any label is bought."""
    language, accurate, fast = _STUDENTS[language_of(texts_of(pairs[:_SAMPLE]))]
    student = as_matcher(accurate if given is None else given)
    if student.capabilities.costs_money or student.capabilities.frozen:
        raise InputError(f"{student.name} cannot be a student: it learns nothing from labels. Try {fast}.")
    check_registered(student.spec.kind, type(student))
    student.prepare(will_fit=True, run=run)
    if teacher.classes and not student.capabilities.learns_classes:
        raise InputError(f"{student.name} cannot learn named classes. Use a cross: student.")
    if student.capabilities.uses_prompts and set(student.classes) != set(teacher.classes):
        raise InputError(
            f"{student.name} and its teacher answer in different classes. Give both one prompt=."
        )
    advice = f", an accurate choice for {language}. Several times faster, and less accurate: --student {fast}"
    log.info(f"The student is {student.name}{advice if given is None else '.'}")
    return student


def announce_training(student: Matcher, pairs: Sequence[Pair], counts: Sequence[int], dev_count: int) -> None:
    """A long wait shows before any label is bought. `counts` has the training pairs of each round."""
    if isinstance(student, EstimatesTraining):
        seconds = student.training_seconds(pairs[:_SAMPLE], sum(counts), dev_count * len(counts))
        rounds = f" in {len(counts)} rounds, unless dev stops improving sooner," if len(counts) > 1 else ""
        log.info(f"Training on {counts[-1]:,} pairs{rounds} will take about {duration(seconds)} here.")


def train_student(
    student: Matcher,
    pairs: list[Pair],
    dev: list[Pair],
    folder: Path,
    provenance: TrainingRecord,
    run: Run,
) -> Matcher:
    """Returns the student as saved in `folder`."""
    fingerprint = fingerprint_of(student, pairs, dev)
    if saved_fingerprint(folder) == fingerprint:
        log.info(f"{folder} was trained on these very labels, so it is kept. Delete it to train again.")
    else:
        student.fit(pairs, dev=dev or None, run=run)
        student.training |= provenance | TrainingRecord(fingerprint=fingerprint)
        student.save(folder)
    return reopen(student, folder)


def reopen(student: Matcher, folder: Path) -> Matcher:
    return load(folder, **student.spec.machine_options)


def saved_fingerprint(folder: Path) -> str | None:
    return read_manifest(folder).trained_on.get("fingerprint") if is_saved_matcher(folder) else None


def fingerprint_of(student: Matcher, pairs: Sequence[Pair], dev: Sequence[Pair]) -> str:
    options = student.options.model_dump(exclude_defaults=True)  # A new option must not force new training.
    return digest([student.name, student.trained_on, options, digest_of_pairs(pairs), digest_of_pairs(dev)])
