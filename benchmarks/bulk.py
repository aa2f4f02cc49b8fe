"""`label` beside a plain script on LCQMC, and every bulk command on a small and a large input."""

import argparse
import logging
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import arguments, pairwright, read_jsonl, record, workspace, write_csv
from pairwright import api

SMALL, REPEATS = 100, 3
_READ = "import sys, pandas as pd\nrows = pd.read_csv(sys.argv[1])\n"
_WRITE = "rows['predicted'] = (rows.score >= 0.5).astype(int)\nrows.to_csv(sys.argv[2], index=False)"
SCRIPTS = {
    "levenshtein": """from rapidfuzz import distance, process
rows['score'] = process.cpdist(rows.text_a, rows.text_b, scorer=distance.Levenshtein.normalized_similarity)
""",
    "tfidf": """from sklearn.feature_extraction.text import TfidfVectorizer
vectors = TfidfVectorizer(analyzer='char', ngram_range=(1, 2)).fit_transform([*rows.text_a, *rows.text_b])
rows['score'] = vectors[: len(rows)].multiply(vectors[len(rows) :]).sum(axis=1).A1
""",
}


def seconds(work: Any) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peers(given: argparse.Namespace) -> dict[str, Any]:
    """The median of three runs, in which the command and the script take turns."""
    folder, rows = workspace("bulk", fresh=True), read_jsonl(given.data.file("lcqmc/train.jsonl.gz"))
    source, output, figures = write_csv(folder / "pairs.csv", rows), folder / "out.csv", {}
    for kind, script in SCRIPTS.items():
        peer = partial(subprocess.check_call, [sys.executable, "-c", _READ + script + _WRITE, source, output])
        runs = [
            (pairwright("label", kind, source, "-o", output).seconds, seconds(peer)) for _ in range(REPEATS)
        ]
        ours, theirs = map(median, zip(*runs, strict=True))
        figures[kind] = {"seconds": ours, "script": theirs, "ratio": ours / theirs}
    pairwright("train", "features", write_csv(folder / "train.csv", rows[:4000]), "-o", folder / "model")
    return figures | {"features": vars(pairwright("label", folder / "model", source, "-o", output))}


def commands(given: argparse.Namespace) -> dict[str, Any]:
    """On AFQMC, with matchers that need no download. In Python, the modules are imported already."""
    rows, figures = read_jsonl(given.data.file("afqmc/train.jsonl.gz")), {}
    logging.disable(logging.WARNING)
    for count in (SMALL, len(rows)):
        home = Path.cwd()
        os.chdir(workspace("bulk", fresh=True))
        write_csv(Path("pairs.csv"), rows[:count])
        for side in "ab":
            write_csv(Path(f"{side}.csv"), [{"text": row[f"text_{side}"]} for row in rows[:count]])
        bm25, rows_out = {"retriever": "bm25"}, {"output": "out.csv"}
        jobs: list[tuple[str, list[Any], dict[str, str]]] = [
            ("audit", [["pairs.csv"]], {}),
            ("train", ["features", "pairs.csv"], {"output": "model"}),
            *(("label", [kind, "pairs.csv"], rows_out) for kind in ("levenshtein", "tfidf", "bm25", "model")),
            ("compare", ["pairs.csv", ["tfidf"]], {"output": "report"}),
            ("link", ["a.csv", "b.csv"], rows_out),
            ("dedup", ["a.csv"], rows_out),
            ("mine", ["a.csv"], bm25 | rows_out),
            ("index", ["b.csv"], bm25 | {"output": "index"}),
            ("search", ["index", "a.csv"], rows_out),
        ]
        for name, words, keywords in jobs:
            flat = [word[0] if isinstance(word, list) else word for word in words]
            command = pairwright(
                name, *flat, *(f"--{key}={value}" for key, value in keywords.items()), quiet=True
            )
            call = partial(getattr(api, name), *words, **keywords)
            if count == SMALL:
                call()
            title = f"{name} {words[0]}" if name in ("label", "train") else name
            figures.setdefault(title, {})[count] = {"command": command.seconds, "python": seconds(call)}
        os.chdir(home)
    return figures


def main() -> None:
    parts = {each.__name__: each for each in (peers, commands)}
    parser = arguments(__doc__, data=True)
    parser.add_argument("what", choices=parts, nargs="+")
    given = parser.parse_args()
    for name in given.what:
        record(workspace("bulk-figures", fresh=False), parts[name](given), name)


if __name__ == "__main__":
    main()
