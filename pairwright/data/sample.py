"""The demo's files: customer messages beside FAQ entries. No message is in two of the files of pairs."""

import random
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from pairwright.core.pair import Pair
from pairwright.core.storage.outputs import keeping_edits
from pairwright.data.formats.writer import Rows, write_rows
from pairwright.data.sample_tables import sample_tables

# Which of each entry's messages go into a file.
_SHARES = {"pool": slice(0, 8), "dev": slice(8, 10), "test": slice(10, 14)}


def _entries() -> list[dict[str, Any]]:
    return tomllib.loads(files("pairwright.data").joinpath("sample.toml").read_text(encoding="utf-8"))["faq"]


def sample_splits() -> dict[str, list[Pair]]:
    """The pool, dev and test."""
    entries, generator = _entries(), random.Random(0)
    splits: dict[str, list[Pair]] = {name: [] for name in _SHARES}
    for name, pairs in splits.items():
        for entry in entries:
            near = [other for other in entries if other["topic"] == entry["topic"] and other is not entry]
            for message in entry["messages"][_SHARES[name]]:
                for other in (entry, generator.choice(near)):
                    pairs.append(Pair(message, other["question"], float(other is entry)))
        generator.shuffle(pairs)
    return splits


def write_sample(folder: Path) -> list[Path]:
    """Returns the pool, which has no labels, then dev and test."""
    paths = []
    for name, pairs in sample_splits().items():
        paths.append(folder / f"{name}.csv")
        rows = ({"query": pair.text_a, "faq": pair.text_b, "label": pair.hard_label} for pair in pairs)
        _write(paths[-1], ["query", "faq"] if name == "pool" else ["query", "faq", "label"], rows)
    return paths


def write_sample_faq(folder: Path) -> None:
    """A catalogue with the pool's messages as examples, and a log of the test set's messages."""
    entries = _entries()
    examples = (
        {"text": text, "intent": entry["question"]}
        for entry in entries
        for text in (entry["question"], *entry["messages"][_SHARES["pool"]])
    )
    _write(folder / "faq.csv", ["text", "intent"], examples)
    queries = ({"text": text} for entry in entries for text in entry["messages"][_SHARES["test"]])
    _write(folder / "questions.csv", ["text"], queries)


def write_sample_tables(folder: Path) -> None:
    for name, rows in zip(("ours.xlsx", "theirs.xlsx", "links.csv"), sample_tables(), strict=True):
        _write(folder / name, list(rows[0]), rows)


def _write(path: Path, columns: list[str], rows: Rows) -> None:
    with keeping_edits(path) as draft:
        write_rows(draft, columns, rows)
