"""Choosing the student, and training it unless the same training is saved already."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.folder import is_saved_matcher, read_manifest
from pairwright.core.loading import MatcherLike, as_matcher, load
from pairwright.core.matcher import Matcher
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.run import Run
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


def choose_student(given: MatcherLike | None, pairs: Sequence[Pair], dev_count: int, run: Run) -> Matcher:
    """Loads it and times it now, so that a wrong name or a long wait shows before any label is bought."""
    language, accurate, fast = _STUDENTS[language_of(texts_of(pairs[:_SAMPLE]))]
    student = as_matcher(accurate if given is None else given)
    if not student._runs_here:
        raise InputError(f"{student.name} cannot be a student: it learns nothing from labels. Try {fast}.")
    student._check(run)
    notice = f"The student is {student.name}" + (
        f", an accurate choice for {language}." if given is None else "."
    )
    if (seconds := student._training_seconds(pairs[:_SAMPLE], len(pairs), dev_count)) is not None:
        notice += f" Training on {len(pairs):,} pairs will take about {duration(seconds)} here."
    log.info(
        notice + (f" Several times faster, and less accurate: --student {fast}" if given is None else "")
    )
    return student


def train_student(
    student: Matcher,
    pairs: list[Pair],
    dev: list[Pair],
    folder: Path,
    provenance: Mapping[str, Any],
    run: Run,
) -> Matcher:
    """Returns the student as saved in `folder`."""
    fingerprint = _fingerprint(student, pairs, dev)
    if is_saved_matcher(folder) and read_manifest(folder).trained_on.get("fingerprint") == fingerprint:
        log.info(f"{folder} was trained on these very labels, so it is kept. Delete it to train again.")
    else:
        student.fit(pairs, dev=dev or None, run=run)
        student.trained_on |= {**provenance, "fingerprint": fingerprint}
        student.save(folder)
    return load(folder, **student._spec.machine_options)


def _fingerprint(student: Matcher, pairs: Sequence[Pair], dev: Sequence[Pair]) -> str:
    def rows(some: Sequence[Pair]) -> list[Any]:
        return [(pair.text_a, pair.text_b, pair.label, pair.weight) for pair in some]

    options = student._options.model_dump(exclude_defaults=True)  # A new option must not force new training.
    content = [student.name, student.trained_on, options, rows(pairs), rows(dev)]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]
