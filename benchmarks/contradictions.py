"""What `features` gains from Qwen's contradictions, and from unlabelled pairs. A rerun resumes."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order
from sklearn.metrics import f1_score

from benchmarks.harness import Data, arguments, kept, record
from benchmarks.records import DATA, SEEDS, Job, distil
from pairwright import Matcher, Pair, Run, load
from pairwright.distill.contradictions import without_contradictions
from pairwright.distill.history import History
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile, read_labelled
from pairwright.tables.splits import read_pool, without

SURE = 0.9


def without_chains(taught: list[Pair], judge: Matcher) -> list[Pair]:
    """Where a chain of matches joins the two records of a non-match, its weakest link is no match."""
    numbers: dict[str, int] = {}
    ends = [[numbers.setdefault(text, len(numbers)) for text in (p.text_a, p.text_b)] for p in taught]
    links = {frozenset(two): at for at, two in enumerate(ends) if taught[at].label == 1}
    rows, columns = np.array([ends[at] for at in links.values()]).T
    graph = csr_array((np.ones(len(rows)), (rows, columns)), (len(numbers), len(numbers)))
    scores, broken = judge.score(taught).scores, set()
    for start, end in (two for two, pair in zip(ends, taught, strict=True) if pair.label == 0):
        before, chain = breadth_first_order(graph, start, directed=False)[1], []
        while before[end] >= 0:
            chain.append(links[frozenset((end, end := before[end]))])
        broken.update(sorted(chain, key=scores.__getitem__)[:1])
    return [replace(pair, label=0.0) if at in broken else pair for at, pair in enumerate(taught)]


def with_sure_guesses(taught: list[Pair], pool: list[Pair], judge: Matcher) -> list[Pair]:
    """Self-training."""
    rest = without(pool, taught)
    guesses = zip(rest, judge.score(rest).scores.tolist(), strict=True)
    return taught + [replace(pair, label=float(p > SURE)) for pair, p in guesses if max(p, 1 - p) > SURE]


def measure(data: Data, job: Job, seed: int) -> dict[str, Any]:
    qwen, (records, fields) = job.answered(data), DATA[job.data]
    folder, columns = qwen.workspace("records", fresh=False), Columns(fields=fields.split(","))
    kept(folder, job.run_name(seed), partial(distil, data, job, seed))
    taught = History.read(folder / job.run_name(seed) / "out").labelled
    files = {"dev": qwen.dev, "test": data.file(f"{records}/test.jsonl.gz"), "test_answered": qwen.test}
    judged = {role: read_labelled(file, columns) for role, file in files.items()}
    pool, student = read_pool(PairFile(qwen.pool, columns), []).pairs, load("features", seed=seed)
    student.use_pool(pool)
    trained = partial(student.fit, dev=judged["dev"])

    with Run() as run:
        mended = without_contradictions(taught, pool, judged["dev"], run)
    ways: dict[str, Callable[[], list[Pair]]] = {
        "as they are": lambda: taught,
        "rivals": lambda: mended,
        "rivals dropped": lambda: [old for old, new in zip(taught, mended, strict=True) if old is new],
        "chains": lambda: without_chains(taught, trained(taught)),
        "guesses": lambda: with_sure_guesses(taught, pool, trained(taught)),
    }
    figures = {"overruled": sum(old is not new for old, new in zip(taught, mended, strict=True))}
    for name, labels in ways.items():
        trained(labels())
        for role, pairs in judged.items():
            gold = [pair.hard_label for pair in pairs]
            figures[f"{name}: F1 on {role}"] = f1_score(gold, student.score(pairs).predicted)
    return figures


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--only", choices=DATA, nargs="+", default=DATA)
    parser.add_argument("--labels", type=int, default=1000)
    given = parser.parse_args()
    for data in given.only:
        job, name, figures = Job(data, "features", given.labels), f"{data}-{given.labels}", defaultdict(list)
        folder = job.answered(given.data).workspace("contradictions", fresh=False)
        for seed in range(SEEDS):
            for key, value in kept(folder, f"{name}-{seed}", partial(measure, given.data, job, seed)).items():
                figures[key].append(value)
        record(folder, {key: [mean(each), min(each), max(each)] for key, each in figures.items()}, name)


if __name__ == "__main__":
    main()
