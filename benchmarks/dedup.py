"""How `dedup` grows with its input, on LCQMC's questions, and what its pruned search misses."""

import random
from statistics import mean

import numpy as np

from benchmarks.harness import arguments, pairwright, read_jsonl, record, workspace, write_jsonl
from pairwright.candidates.terms import TfidfVectors
from pairwright.core.run import Run
from pairwright.linkage.dedup import scored_candidates
from pairwright.linkage.guards import UntrainedGuard
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.settings import LinkageSettings
from pairwright.matchers.scoring import THIS_PROCESS
from pairwright.tables.columns import Columns
from pairwright.tables.memory import memory_table

SIZES, PROBES, CLOSE = (20_000, 200_000), 2000, 0.85


def recall(texts: list[str]) -> float:
    """Of the texts that have a close neighbour by exact search, the share that gets one as close."""
    settings = LinkageSettings(
        matcher=None, teacher=None, retriever=None, candidates=5, collective=None, block=None,
        max_labels=None, gold=[], truth=None, save=None, explain=False, language=None, ray=None, budget=None,
        retry_failed=False, columns=Columns(),
    )  # fmt: skip
    with Run() as run:
        job = LinkageJob([memory_table(texts)], settings, run, default_matcher=f"tfidf,threshold={CLOSE}")
        generator, guard = (
            job.generator(THIS_PROCESS, by_field=False),
            UntrainedGuard(job.records, as_copies=True),
        )
        pairs = scored_candidates(job, guard, generator, THIS_PROCESS, 0, exact=True).pairs
    matrix, found = TfidfVectors(job.records.texts[:]).matrix, []
    for place in range(PROBES):
        cosines = matrix @ matrix[place].toarray().ravel()
        cosines[place] = 0
        if cosines.max() >= CLOSE:
            near = pairs[(pairs[:, 0] == place) | (pairs[:, 1] == place)]
            found.append(bool(np.isclose(cosines[near].max(initial=0), cosines.max())))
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
