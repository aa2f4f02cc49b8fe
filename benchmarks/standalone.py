"""An export's `score.py` in a fresh environment, and one pair through pairwright beside bare ONNX Runtime."""

import json
import subprocess
import time
import venv
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from benchmarks.bi_losses import MULTILINGUAL
from benchmarks.harness import Data, arguments, read_jsonl, record, sample, workspace, write_jsonl
from pairwright import Matcher, api, load
from pairwright.core.rules import Rules
from pairwright.encoders.exported import onnxruntime, open_session
from pairwright.ensembles.leaderboard import Leaderboard
from pairwright.ensembles.stacking import Stacker, logits_of

CROSS = "cross:cross-encoder/ms-marco-MiniLM-L6-v2"
E5 = "bi:intfloat/e5-small-v2,query_prefix=query:,document_prefix=passage:"
PAIRS, DEV = 500, 100
TIMED = ("cross int8", "cross fp32", "bi with prefixes")
TURNS, PAIRS_A_TURN = 10, 50

Rows = list[dict[str, Any]]


def labelled(rows: Rows) -> list[tuple[Any, Any, int]]:
    return [(row["text_a"], row["text_b"], row["label"]) for row in rows]


def blend_of(members: list[Matcher], dev: list[Any]) -> Matcher:
    """As `auto` would save them, had it chosen them all and left out `features`."""
    blend, logits = load("auto"), [logits_of(each, each.score(dev)) for each in members]
    stacker = Stacker.fit(logits, np.array([label for *_, label in dev]))
    blend.members = {f"saved-{number}": each for number, each in enumerate(members, 1)}
    blend.leaderboard = Leaderboard(
        metric="", dev_pairs=len(dev), trials=[], notes=[], members=list(blend.members), stacker=stacker
    )
    return blend.calibrate(dev)


def exports(folder: Path, data: Data) -> dict[str, Rows]:
    """Each export's name, with its test rows. Those that an earlier run made are kept."""
    quora, afqmc = (sample(data.file(f"{name}/dev.jsonl.gz"), PAIRS + DEV) for name in ("quora", "afqmc"))
    products = [
        {
            "text_a": {name: row[f"{name}_left"] for name in ("name", "price")},
            "text_b": {name: row[f"{name}_right"] for name in ("name", "price")},
            "label": row["label"],
        }
        for row in sample(data.file("abt_buy/records/dev.jsonl.gz"), PAIRS + 2 * DEV)
    ]

    def with_rules() -> Matcher:
        matcher = load(f"bi:{MULTILINGUAL}")
        matcher.never_match = Rules([("花呗", "借唄")], [("开通", "关闭"), ("还款", "付款")])
        return matcher

    def blend() -> Matcher:
        members = [load(folder / name) for name in ("cross int8", "bi with prefixes")]
        return blend_of(members, labelled(quora[-DEV:]))

    recipes: dict[str, tuple[Callable[[], Any], Any, Rows]] = {
        **{f"cross {each}": (lambda: CROSS, each, quora) for each in ("int8", "blockwise", "fp32")},
        "bi with prefixes": (lambda: E5, "int8", quora),
        "bi with rules": (with_rules, "int8", afqmc),
        "records": (lambda: load(CROSS, epochs=1).fit(labelled(products[PAIRS:-DEV])), "int8", products),
        "blend": (blend, None, quora),
    }
    for name, (original, precision, rows) in recipes.items():
        if not (folder / name).exists():
            dev = labelled(rows[-DEV:])
            api.export(original(), dev=dev, precision=precision, tolerance=1, output=folder / name)
    return {name: rows[:PAIRS] for name, (*_, rows) in recipes.items()}


def agreement(python: Path, export: Path, rows: Rows) -> dict[str, Any]:
    """pairwright scores the pairs in batches, and score.py one by one."""
    pairs = write_jsonl(export.parent / "pairs.jsonl", rows)
    lines = subprocess.check_output([python, "-I", export / "score.py", pairs]).splitlines()
    ours, theirs = load(export).score(labelled(rows)), list(map(json.loads, lines))
    scores = np.array([row["score"] for row in theirs], dtype=float)
    return {
        "lines_of_script": len((export / "score.py").read_bytes().splitlines()),
        "pairs": len(theirs),
        "under_a_rule": int((scores == 0).sum()),
        "other_verdicts": sum(
            row["predicted"] != each for row, each in zip(theirs, ours.predicted, strict=True)
        ),
        "largest_difference": float(np.nanmax(np.abs(scores - ours.scores))),
        "examples": len(read_jsonl(export / "examples.jsonl")),
    }


def in_a_fresh_environment(folder: Path, rows: dict[str, Rows]) -> dict[str, Any]:
    with TemporaryDirectory() as fresh:
        venv.create(fresh, symlinks=True, with_pip=True)
        python, needs = Path(fresh, "bin", "python"), folder / TIMED[0] / "requirements.txt"
        subprocess.run([python, "-I", "-m", "pip", "install", "--quiet", "-r", needs], check=True)
        figures = {name: agreement(python, folder / name, each) for name, each in rows.items()}
        return {
            "megabytes": round(sum(path.lstat().st_size for path in Path(fresh).rglob("*")) / 1e6)
        } | figures


def bare_scorer(export: Path, threads: int | None) -> Callable[[str, str], Any]:
    """The tokenizer and the network alone, with the settings that pairwright gives ONNX Runtime."""
    options, tokenizer = onnxruntime.SessionOptions(), Tokenizer.from_file(str(export / "tokenizer.json"))
    options.intra_op_num_threads = threads or 0
    session = open_session((export / "model.onnx").read_bytes(), options)
    prefixes, is_cross = json.loads((export / "prefixes.json").read_bytes()), export.name.startswith("cross")
    if not is_cross:
        tokenizer.enable_padding()

    def score(a: str, b: str) -> Any:
        texts = [prefixes["query"] + a, prefixes["document"] + b]
        encodings = [tokenizer.encode(a, b)] if is_cross else tokenizer.encode_batch(texts)
        inputs = {
            "input_ids": np.array([each.ids for each in encodings]),
            "attention_mask": np.array([each.attention_mask for each in encodings]),
            "token_type_ids": np.array([each.type_ids for each in encodings]),
        }
        return session.run(None, inputs)

    return score


def latency(export: Path, rows: Rows, threads: int | None) -> dict[str, float]:
    """They take turns on the same pairs, so a slow spell of the machine hits both."""
    matcher = load(export, threads=threads)
    scorers = {"pairwright": lambda a, b: matcher.score([(a, b)]), "bare": bare_scorer(export, threads)}
    times: dict[str, list[float]] = {name: [] for name in scorers}
    for turn in range(TURNS):
        for name, score in scorers.items():
            time.sleep(0.2)  # The other's threads spin for a while.
            score("warm", "up")
            for a, b, _ in labelled(rows[turn * PAIRS_A_TURN :][:PAIRS_A_TURN]):
                started = time.perf_counter()
                score(a, b)
                times[name].append(time.perf_counter() - started)
    ours, bare = (1000 * float(np.median(each)) for each in times.values())
    return {"milliseconds": round(ours, 3), "bare": round(bare, 3), "ratio": round(ours / bare, 3)}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--only", choices=["agreement", "latency"])
    given, folder = parser.parse_args(), workspace("standalone", fresh=False)
    rows = exports(folder, given.data)
    if given.only != "latency":
        record(folder, in_a_fresh_environment(folder, rows), "agreement")
    if given.only != "agreement":
        figures = {
            f"{name}, {threads or 'default'} threads": latency(folder / name, rows[name], threads)
            for name in TIMED
            for threads in (1, None)
        }
        record(folder, figures, "latency")


if __name__ == "__main__":
    main()
