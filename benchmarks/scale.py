"""How time and memory grow from 100,000 to 1,000,000 pairs, and how quickly the command starts."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import (
    Finished,
    arguments,
    pairwright,
    read_jsonl,
    record,
    serving,
    workspace,
    write_jsonl,
)

SIZES = (100_000, 1_000_000)


def distinct_pairs(rows: list[dict[str, Any]], count: int) -> Iterator[dict[str, Any]]:
    """As many pairs as are wanted, with a number that keeps each one distinct."""
    for number, row in enumerate(islice(cycle(rows), count)):
        yield {"text_a": f"{number} {row['text_a']}", "text_b": row["text_b"]}


def measure(spec: str, sources: list[Path], out: Path) -> dict[str, object]:
    return growth(*(pairwright("label", spec, source, "-o", out) for source in sources))


def growth(small: Finished, large: Finished) -> dict[str, object]:
    ratios = {"time ratio": large.seconds / small.seconds, "memory ratio": large.megabytes / small.megabytes}
    return {"100,000": asdict(small), "1,000,000": asdict(large), **ratios}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=["bm25", "llm"], help="llm asks the tests' server, with pack=50")
    given = parser.parse_args()
    folder = workspace(f"scale_{given.what}", fresh=True)
    pairs = distinct_pairs(read_jsonl(given.data.file("lcqmc/train.jsonl.gz")), sum(SIZES))
    sources = [write_jsonl(folder / f"{size}.jsonl", (next(pairs) for _ in range(size))) for size in SIZES]
    out = folder / "out.jsonl"
    if given.what == "bm25":
        starts = [pairwright("--help", quiet=True).seconds for _ in range(5)]
        record(folder, {"--help seconds": median(starts), **measure("bm25", sources, out)})
        return
    with serving("tests.loopback.server") as server:
        figures = measure(spec := "openai:instant,pack=50", sources, out)
        calls = server.stats()["requests"]
        rerun = pairwright("label", spec, sources[-1], "-o", out)
        figures |= {
            "calls": calls,
            "rerun": asdict(rerun),
            "calls in the rerun": server.stats()["requests"] - calls,
        }
    record(folder, figures)


if __name__ == "__main__":
    main()
