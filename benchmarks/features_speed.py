"""`features` beside the RoBERTa cross-encoder, and from 100,000 to 1,000,000 pairs of records."""

import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import arguments, pairwright, read_jsonl, record, write_jsonl
from benchmarks.qwen_answers import recorded_or_simulated
from benchmarks.scale import SIZES, growth
from pairwright import api, load
from pairwright.tables.reader import PairFile

COLUMNS = api.Columns(fields=["name", "description", "price"])
ROBERTA = "cross:cross-encoder/stsb-roberta-base,max_length=96"
"""As long as a trained student reads. Training does not change its speed."""


def ratio(model: Path, test: Path) -> dict[str, float]:
    """Each scores other pairs first, so that loading is not timed and no test record is prepared.

    RoBERTa is timed on every fourth pair.
    """
    pairs, speeds = list(PairFile(test, COLUMNS)), {}
    for name, spec, some in (("features", model, pairs), ("roberta", ROBERTA, pairs[::4])):
        matcher = load(spec)
        matcher.score([("name: one", "name: two")])
        started = time.perf_counter()
        matcher.score(some)
        speeds[name] = len(some) / (time.perf_counter() - started)
    return speeds | {"ratio": speeds["features"] / speeds["roberta"]}


def scale(model: Path, pool: Path) -> dict[str, object]:
    """A number in its name makes every left record new."""
    rows = (row | {"name_left": f"{row['name_left']} {n}"} for n, row in enumerate(cycle(read_jsonl(pool))))
    runs = []
    for size in SIZES:
        source = write_jsonl(model.parent / "pairs.jsonl", islice(rows, size))
        runs.append(pairwright("label", model, source, "-o", model.parent / "out.jsonl"))
    for name in ("pairs.jsonl", "out.jsonl"):
        (model.parent / name).unlink()
    return growth(*runs)


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=["ratio", "scale"])
    given = parser.parse_args()
    qwen = recorded_or_simulated(given.data, "abt_buy/records")
    folder = qwen.workspace("features_speed", fresh=False)
    api.train("features", qwen.dev, output=folder / "model", columns=COLUMNS)
    if given.what == "ratio":
        record(folder, ratio(folder / "model", given.data.file("abt_buy/records/test.jsonl.gz")), "ratio")
    else:
        record(folder, scale(folder / "model", qwen.pool), "scale")


if __name__ == "__main__":
    main()
