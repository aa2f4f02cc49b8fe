"""Writes the samples of the release that is on PYTHONPATH. README.md has the command."""

import inspect
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import httpx
import openpyxl
from release_jobs import DISTILL, ENCODER, IN_TORCH, NEXT_WEEK, PAIRS, QUERIES, RECORDS, TEACHER
from sentence_transformers import SentenceTransformer
from torch.optim.optimizer import register_optimizer_step_pre_hook

from pairwright import api, load
from tests.loopback.server import Provider

IS_FIRST = "update" not in inspect.signature(api.distill).parameters
INPUTS = Path(__file__).resolve().parent / "inputs"


def move_to_hub_cache(name):
    """An adapter names a local folder by its absolute path, but a hub's model by its name."""
    repository, commit = Path(os.environ["HF_HUB_CACHE"], f"models--{name}"), "0" * 40
    shutil.move(name, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)


def write_matchers():
    def train(spec, output):
        api.train(spec, "train.jsonl", dev="dev.jsonl", output=output)

    SentenceTransformer("tiny-bert", prompts={"query": "a red ", "document": "the "}).save("with-prefixes")
    train("bi:with-prefixes,epochs=1,precision=fp32", "bi")
    shutil.rmtree("with-prefixes")
    api.export("bi", precision="fp32", output="export")
    train("esim,dimensions=4,hidden=4,epochs=1", "network")
    move_to_hub_cache("tiny-qwen")
    train("lora:tiny-qwen,rank=1,epochs=1,lr=0.03,max_length=1024,precision=fp32,ledger=false", "lora")
    train("tfidf", "tfidf")
    api.cascade("tfidf", TEACHER, "train.jsonl", target=0.8, output="cascade")
    api.tune_prompt(TEACHER, "train.jsonl", prompts=["intent"], shots=[0], output="tuned")
    api.index("faq.jsonl", retriever="export", reranker="tfidf", dev="queries.jsonl", output="index")


def write_checkpoint():
    """Ctrl-C before the third step."""
    steps = count(1)

    def interrupt(*_):
        if next(steps) == 3:
            raise KeyboardInterrupt

    with register_optimizer_step_pre_hook(interrupt), suppress(KeyboardInterrupt):
        api.train(f"{ENCODER},checkpoint_minutes=0", "train.jsonl", dev="dev.jsonl", output="interrupted")


def write_record_matchers():
    columns = api.Columns(fields=["name", "price"])
    specs = {"features": "features", "auto": "auto,bi=none,cross=none,base=none", "bm25": "bm25"}
    for name, spec in specs.items():
        api.train(spec, "products.jsonl", columns=columns, output=f"records-{name}")
    by_name = api.Columns(fields=["price", "name"])  # The teacher goes by the last word.
    api.link(
        "ours.jsonl", "theirs.jsonl", teacher=TEACHER, columns=by_name, save="linker", output="taught.csv"
    )
    api.link("ours.jsonl", "theirs.jsonl", matcher="linker", output="joined.jsonl")


def write_serve_log():
    command = [
        sys.executable,
        "-m",
        "pairwright",
        "serve",
        "faq/index",
        "--port",
        "0",
        "--log",
        "served.jsonl",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            httpx.post(f"{url}/search", json={"query": "velvet my sofa"}, timeout=60).raise_for_status()
            feedback = {"query": "水开了不断电", "match": "faq-kettle"}
            httpx.post(f"{url}/feedback", json=feedback, timeout=60).raise_for_status()
        finally:
            process.kill()


def write_annotations():
    api.annotate("pool.jsonl", sample=8, excel="Li", page=False, output="labelled")
    book = openpyxl.load_workbook("labelled/sheet-Li.xlsx")
    header, *rows = book["labels"].iter_rows()
    names = [cell.value for cell in header]
    for cells in rows:
        row = dict(zip(names, cells, strict=True))
        is_match = row["text_a"].value.split()[-1] == row["text_b"].value.split()[-1]
        row["label"].value = "yes" if is_match else "no"
    book.save("labelled/sheet-Li.xlsx")
    api.annotate("pool.jsonl", sheets="labelled/sheet-Li.xlsx", page=False, output="labelled")


def write_answers():
    """What the release itself answers with each folder."""
    answers = {"matchers": {}, "indexes": {}}
    for folder in [*sorted(path.parent for path in Path().glob("*/matcher.json")), Path("pairs/student")]:
        if folder.name.startswith(("records-", "linker")):
            found = [api.match(folder, *records)["score"] for records in RECORDS]
        else:
            found = load(folder, **IN_TORCH.get(str(folder), {})).score(PAIRS).scores.tolist()
        answers["matchers"][str(folder)] = {"scores": found, "threshold": load(folder).threshold}
    for folder in ("index", "faq/index"):
        found = api.load_index(folder).search(QUERIES)
        answers["indexes"][folder] = [
            {"key": each.hits[0].key, "score": each.hits[0].score} for each in found
        ]
    Path("answers.json").write_text(json.dumps(answers, indent=1) + "\n")


def keep(target):
    """A database is kept as SQL, which can be read and compared."""
    for path in list(Path().rglob("*.sqlite")):
        with closing(sqlite3.connect(path)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            lines = [*db.iterdump(), f"PRAGMA user_version = {version};\n"]
        path.with_suffix(".sql").write_text("\n".join(lines), encoding="utf-8")
    left_out = {*(path.name for path in INPUTS.iterdir()), "sample"}
    ignore = shutil.ignore_patterns("*.sqlite", "*.sqlite-*", "locks", "curves.svg")
    target.mkdir()
    for path in Path().iterdir():
        if path.name in left_out:
            continue
        if path.is_dir():
            shutil.copytree(path, target / path.name, ignore=ignore)
        else:
            shutil.copy(path, target)


def main(target):
    with tempfile.TemporaryDirectory() as work, Provider() as provider:
        os.chdir(shutil.copytree(INPUTS, Path(work, "work")))
        os.environ.update(OPENAI_BASE_URL=provider.url, OPENAI_API_KEY="sk-test", PAIRWRIGHT_HOME="home")
        load(TEACHER)
        # The loopback's port changes, and a key in the ledger holds the address.
        for name, module in list(sys.modules.items()):
            if name.startswith("pairwright.") and hasattr(module, "shared_identity"):
                module.shared_identity = lambda url: "loopback"
        for output, job in DISTILL.items():
            api.distill(**job, output=output)
        write_matchers()
        write_checkpoint()
        if not IS_FIRST:
            api.distill("week2.jsonl", **NEXT_WEEK)
            write_serve_log()
            write_record_matchers()
            write_annotations()
        write_answers()
        keep(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
