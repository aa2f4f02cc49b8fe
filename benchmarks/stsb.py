"""Graded similarity on STS-B in Chinese, from the files as they are saved. A rerun keeps the model."""

import json
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.harness import arguments, pairwright, record, rows_of_report, workspace
from pairwright import Pair, load
from pairwright.tables.splits import pair_key

MINILM = "bi:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def read(path: Path) -> list[Pair]:
    """Without pairwright's reader, so that scipy's figures also check how the grades were read."""
    rows = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines())
    return [Pair(a, b, float(grade)) for a, b, grade in rows]


def main() -> None:
    given = arguments(__doc__, data=True).parse_args()
    folder = workspace("stsb", fresh=False)
    train, dev, test = (given.data.file(f"stsb_zh/{name}.txt") for name in ("train", "dev", "test"))
    trained, report = folder / "trained", folder / "report"
    if not trained.exists():
        pairwright("train", MINILM, train, "--dev", dev, "--scale", "0:5", "-o", trained)
    systems = {"tfidf": "tfidf", "untrained": MINILM, "trained": trained}
    pairwright("compare", test, *systems.values(), "--scale", "0:5", "-o", report)

    pairs, seen = read(test), set(map(pair_key, read(train)))
    grades = np.array([pair.label for pair in pairs])
    unseen = np.array([pair_key(pair) not in seen for pair in pairs])
    figures = {
        "training": json.loads((trained / "matcher.json").read_bytes())["trained_on"],
        "test pairs that are also in train": int((~unseen).sum()),
    }
    for (name, spec), row in zip(systems.items(), rows_of_report(report), strict=False):
        matcher = load(spec)
        matcher.prepare(pairs)
        scores = matcher.score(pairs).scores
        figures[name] = {
            "spearman": row["metrics"]["spearman"],
            "interval": row["intervals"]["spearman"],
            "pearson": row["metrics"]["pearson"],
            "scipy": [stats.spearmanr(grades, scores).statistic, stats.pearsonr(grades, scores).statistic],
            "spearman without the pairs in train": stats.spearmanr(grades[unseen], scores[unseen]).statistic,
        }
    record(folder, figures)


if __name__ == "__main__":
    main()
