"""The demo's two tables of imaginary products, and the links between them."""

import random
import tomllib
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from pairwright.core.pair import Pair
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import Rows, write_rows
from pairwright.tables.table import Row

_BRANDS = ("Norvo", "Halda", "Tesk", "Ombra", "Quill")
_THINGS = ("kettle", "camera", "printer", "monitor", "speaker", "toaster")
_COLOURS = ("black", "white", "red")
_EXTRAS = ("", "", " (new)", " with 2-year warranty", ", free delivery")


class SampleTables(NamedTuple):
    ours: list[Row]
    theirs: list[Row]
    links: list[Row]


def sample_tables(seed: int = 0) -> SampleTables:
    """Each model comes in three colours, and each table lacks some products."""
    generator, tables = random.Random(seed), SampleTables([], [], [])
    for brand, thing, _ in product(_BRANDS, _THINGS, range(2)):
        series, number, price = (
            generator.choice("KMXZ"),
            generator.randrange(100, 999),
            generator.randrange(20, 400),
        )
        for colour in _COLOURS:
            sku, code = f"A{len(tables.ours) + 1:03}", f"{thing[:2].upper()}-{7001 + len(tables.theirs)}"
            model = generator.choice(("{}-{}", "{} {}", "{}{}")).format(series, number)
            title = f"{colour.title()} {thing} {model} by {brand.upper()}{generator.choice(_EXTRAS)}"
            in_ours, in_theirs = generator.random() < 0.85, generator.random() < 0.85
            if in_ours:
                name = f"{brand} {series}{number} {thing}, {colour}"
                tables.ours.append({"sku": sku, "name": name, "price": price})
            if in_theirs:
                cost = round(price * generator.uniform(0.85, 1.1), 2) if generator.random() < 0.8 else None
                tables.theirs.append({"code": code, "title": title, "price": cost})
            if in_ours and in_theirs:
                tables.links.append({"sku": sku, "code": code})
    generator.shuffle(tables.theirs)
    return tables


# Which of each entry's messages go into a file.
_SHARES = {"pool": slice(0, 8), "dev": slice(8, 10), "test": slice(10, 14)}


def _entries() -> list[dict[str, Any]]:
    return tomllib.loads(files("pairwright.demo").joinpath("sample.toml").read_text(encoding="utf-8"))["faq"]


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


def write_sample_documents(folder: Path) -> None:
    """The shop's help pages, which a language model wrote too."""
    for page in (files("pairwright.demo") / "docs").iterdir():
        with keeping_edits(folder / "docs" / page.name) as draft:
            draft.write_bytes(page.read_bytes())


def write_sample_tables(folder: Path) -> None:
    for name, rows in zip(("ours.xlsx", "theirs.xlsx", "links.csv"), sample_tables(), strict=True):
        _write(folder / name, list(rows[0]), rows)


def _write(path: Path, columns: list[str], rows: Rows) -> None:
    with keeping_edits(path) as draft:
        write_rows(draft, columns, rows)
