"""How `dedup` grows with its input, on LCQMC's questions, and what its pruned search misses."""

import random
from statistics import mean

import numpy as np

from benchmarks.harness import arguments, pairwright, read_jsonl, record, workspace, write_jsonl
from pairwright.candidates.terms import TfidfVectors, nearest_by_terms

SIZES, PROBES, CLOSE = (20_000, 200_000), 2000, 0.85


def recall(texts: list[str]) -> float:
    """Of the texts that have a close neighbour by exact search, the share for which one as close is found."""
    matrix, found = TfidfVectors(texts).matrix, []
    for place, near in enumerate(nearest_by_terms(matrix[:PROBES], matrix, 6)):
        cosines = matrix @ matrix[place].toarray().ravel()
        cosines[place] = 0
        if cosines.max() >= CLOSE:
            found.append(bool(np.isclose(cosines[near].max(), cosines.max())))
    return mean(found)


def main() -> None:
    given, folder = arguments(__doc__, data=True).parse_args(), workspace("dedup", fresh=True)
    pairs = read_jsonl(given.data.file("lcqmc/train.jsonl.gz"))
    questions = sorted({row[side] for row in pairs for side in ("text_a", "text_b")})
    random.Random(0).shuffle(questions)
    figures = {}
    for size in SIZES:
        texts = write_jsonl(folder / "texts.jsonl", ({"text": text} for text in questions[:size]))
        ran = pairwright("dedup", texts, "-o", folder / f"{size}.jsonl")
        rows = read_jsonl(folder / f"{size}.jsonl")
        figures[size] = {
            "rows": len(rows),
            "seconds": ran.seconds,
            "megabytes": ran.megabytes,
            "repeats": sum(not row["is_representative"] for row in rows),
            "recall": recall(questions[:size]),
        }
    record(folder, figures | {"time_ratio": figures[SIZES[1]]["seconds"] / figures[SIZES[0]]["seconds"]})


if __name__ == "__main__":
    main()
