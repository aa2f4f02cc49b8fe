"""The demo's files: customer messages beside FAQ entries. No message is in two of the files."""

import random
import tomllib
from importlib.resources import files
from pathlib import Path

from pairwright.data.table import Row
from pairwright.data.writer import write_rows

# Which of each entry's messages go into a file.
_SHARES = {"pool": slice(0, 8), "dev": slice(8, 10), "test": slice(10, 14)}


def write_sample(folder: Path) -> list[Path]:
    """Returns the pool, which has no labels, then dev and test."""
    entries = tomllib.loads(files("pairwright.data").joinpath("sample.toml").read_text(encoding="utf-8"))[
        "faq"
    ]
    generator = random.Random(0)
    paths = []
    for name, share in _SHARES.items():
        rows: list[Row] = []
        for entry in entries:
            near = [other for other in entries if other["topic"] == entry["topic"] and other is not entry]
            for message in entry["messages"][share]:
                for other in (entry, generator.choice(near)):
                    rows.append({"query": message, "faq": other["question"], "label": int(other is entry)})
        generator.shuffle(rows)
        paths.append(folder / f"{name}.csv")
        write_rows(paths[-1], ["query", "faq"] if name == "pool" else ["query", "faq", "label"], rows)
    return paths
