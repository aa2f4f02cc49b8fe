"""Graded similarity on STS-B in Chinese, from the files as they are saved. A rerun keeps the model."""

import json

from scipy import stats

from benchmarks.harness import arguments, pairwright, record, rows_of_report, workspace
from pairwright import load

MINILM = "bi:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    given = arguments(__doc__, data=True).parse_args()
    folder = workspace("stsb", fresh=False)
    train, dev, test = (given.data / "stsb_zh" / f"{name}.txt" for name in ("train", "dev", "test"))
    trained, report = folder / "trained", folder / "report"
    if not trained.exists():
        pairwright("train", MINILM, train, "--dev", dev, "--scale", "0:5", "-o", trained)
    systems = {"tfidf": "tfidf", "untrained": MINILM, "trained": trained}
    pairwright("compare", test, *systems.values(), "--scale", "0:5", "-o", report)

    # The check reads the file by itself, so that it also checks how the grades were read.
    rows = [line.split("\t") for line in test.read_text(encoding="utf-8").splitlines()]
    pairs, grades = [(a, b) for a, b, _ in rows], [float(grade) for *_, grade in rows]
    figures = {"training": json.loads((trained / "matcher.json").read_bytes())["trained_on"]}
    for (name, spec), row in zip(systems.items(), rows_of_report(report), strict=False):
        matcher = load(spec)
        matcher.prepare(pairs)
        scores = matcher.score(pairs).scores
        figures[name] = {
            "spearman": row["metrics"]["spearman"],
            "interval": row["intervals"]["spearman"],
            "pearson": row["metrics"]["pearson"],
            "scipy": [stats.spearmanr(grades, scores).statistic, stats.pearsonr(grades, scores).statistic],
        }
    record(folder, figures)


if __name__ == "__main__":
    main()
