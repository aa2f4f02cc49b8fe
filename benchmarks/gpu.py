"""Checks every kind that can use a GPU, at the real sizes of Qwen2-0.5B and BERT-base, and times training.

It needs no network: the weights are random, and the pairs follow a planted rule. Without a GPU, the same
checks run on tiny models.
"""

import json
import logging
import os
import re
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.harness import OUT, arguments, workspace
from benchmarks.planted import BERT_BASE, QWEN2_05B, TINY, planted_pairs, write_bert
from benchmarks.trainers import auc, beside_peer
from pairwright import Matcher, Pair, api, load
from pairwright.core.installation import usable_cores
from pairwright.core.progress import log
from tests.support import NETWORKS
from tests.tiny_models import write_qwen

Figures = dict[str, Any]

ON_GPU = torch.cuda.is_available()
FOLDER = OUT.resolve() / "gpu"
QWEN, BERT = FOLDER / "qwen", FOLDER / "bert"
LORA, CROSS, BI = (
    f"{kind}:{model},lr={lr if ON_GPU else 2e-3}"
    for kind, model, lr in (("lora", QWEN, 3e-4), ("cross", BERT, 3e-5), ("bi", BERT, 2e-5))
)
TRAIN, DEV, TEST = planted_pairs(1600 if ON_GPU else 480, 0), planted_pairs(100, 1), planted_pairs(200, 2)
TIMED = planted_pairs(4000 if ON_GPU else 200, 3)
FEW = TEST[:32]
"""These are also scored on the CPU."""

LEARNED = 0.95
SAME_IN_FP32, SAME_IN_16_BITS = 0.002, 0.05
_CORES_EACH, _BYTES_EACH = 2, 8e9


def require(holds: object, figures: Figures) -> Figures:
    if not holds:
        raise AssertionError(figures)
    return figures


def gap(first: Matcher, second: Matcher) -> float:
    return float(np.abs(np.subtract(first.score(FEW).scores, second.score(FEW).scores)).max())


@contextmanager
def messages() -> Iterator[list[str]]:
    said: list[str] = []
    handler = logging.Handler()
    handler.emit = lambda each: said.append(each.getMessage())
    log.addHandler(handler)
    try:
        yield said
    finally:
        log.removeHandler(handler)


def agrees_with_the_cpu(spec: object) -> Figures:
    on_cpu = load(spec, device="cpu", precision="fp32")
    figures = {"gap in fp32": gap(load(spec, precision="fp32"), on_cpu), "gap": gap(load(spec), on_cpu)}
    return require(figures["gap in fp32"] <= SAME_IN_FP32 and figures["gap"] <= SAME_IN_16_BITS, figures)


def learns(spec: str) -> Figures:
    matcher = load(spec).fit(TRAIN, dev=DEV)
    matcher.save("saved")
    figures = {"device": str(matcher.device), "auc": auc(matcher, TEST)}
    require(figures["auc"] >= LEARNED and (matcher.device.type == "cuda") == ON_GPU, figures)
    matcher.release()
    figures["gap after release"] = gap(matcher, load("saved"))
    return require(figures["gap after release"] <= SAME_IN_FP32, figures) | agrees_with_the_cpu("saved")


def tunes(spec: str) -> Figures:
    """Then it is merged, and goes on to learn the opposite rule."""
    figures = learns(spec)
    load("saved", merge=True).save("merged")
    figures["gap when merged"] = gap(load("local:merged"), load("saved"))
    train, dev, test = ([replace(p, label=1 - p.label) for p in each] for each in (TRAIN, DEV, TEST))
    figures["auc on new labels"] = auc(load("saved").fit(train, dev=dev), test)
    return require(
        figures["gap when merged"] <= SAME_IN_16_BITS and figures["auc on new labels"] >= LEARNED, figures
    )


def asks() -> Figures:
    spec = f"local:{QWEN}"
    figures = agrees_with_the_cpu(spec)
    figures["gap in fp16"] = gap(load(spec, precision="fp16"), load(spec, precision="fp32"))
    figures["failed with reasons"] = sum(map(bool, load(spec, reason=True).score(FEW[:4]).errors))
    return require(figures["gap in fp16"] <= SAME_IN_16_BITS and not figures["failed with reasons"], figures)


def steps_as_on_the_cpu(model_type: str, *specs: str) -> Figures:
    """Small models without dropout must have the same loss at each step."""
    if specs[0].startswith("lora"):
        write_qwen(Path("model"), model_type=model_type, head_dim=16, initializer_range=0.1)
    else:
        write_bert(Path("model"), model_type, **TINY, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    figures = {}
    for spec in specs:
        kind, _, options = spec.partition(",")
        pairs, losses = TRAIN[:210], []
        if options == "classes":
            pairs, options = [replace(p, label="abc"[row % 3]) for row, p in enumerate(pairs)], ""
        for device in ("cuda" if ON_GPU else "cpu", "cpu"):
            whole = f"{kind}:model,epochs=1,lr=3e-4,precision=fp32,device={device},{options}".rstrip(",")
            load(whole).fit(pairs, dev=pairs[:50]).save("saved")
            losses.append(json.loads(Path("saved/curves.json").read_bytes())["losses"])
        figures[spec] = float(np.abs(np.subtract(*losses)).max())
    return require(max(figures.values()) <= SAME_IN_FP32, figures)


def resumes(spec: str) -> Figures:
    def stop(*_: object, **__: object) -> None:
        raise KeyboardInterrupt

    stopped, train = load(spec), TRAIN[:400]
    stopped.score = stop  # Dev is first scored halfway.
    with suppress(KeyboardInterrupt):
        stopped.fit(train, dev=DEV)
    with messages() as said:
        resumed = load(spec).fit(train, dev=DEV)
    figures = {
        "resumed": any(each.startswith("Resuming") for each in said),
        "gap to an unbroken run": gap(resumed, load(spec).fit(train, dev=DEV)),
    }
    return require(figures["resumed"] and figures["gap to an unbroken run"] <= SAME_IN_16_BITS, figures)


def exports(spec: str) -> Figures:
    matcher = load(spec).fit(TRAIN, dev=DEV)
    exact = api.export(matcher, dev=DEV, precision="fp32", output="exact")
    pool = [Pair(pair.text_a, pair.text_b) for pair in TRAIN[:400]]
    shallow = api.export(matcher, dev=DEV, layers=2 if ON_GPU else 1, pool=pool, output="shallow")
    figures = {"gap": gap(exact, matcher), "auc with fewer layers": auc(shallow, TEST)}
    return require(figures["gap"] <= SAME_IN_16_BITS and figures["auc with fewer layers"] >= LEARNED, figures)


def searches() -> Figures:
    matcher = load("auto", bi=str(BERT), cross=str(BERT), base="none", time=120).fit(TRAIN, dev=DEV)
    matcher.save("saved")
    board = matcher.leaderboard
    figures = {"auc": auc(load("saved"), TEST), "tried": [each.name for each in (*board.trials, *board.plan)]}
    trained = {name.partition(":")[0] for name in figures["tried"] if "untrained" not in name}
    return require(figures["auc"] >= LEARNED and {"bi", "cross"} <= trained, figures | {"notes": board.notes})


def memory(options: str, longest: int) -> Figures:
    """What it says before training, and the most that torch then holds."""
    with messages() as said:
        load(f"{LORA},epochs=1{options}").fit(planted_pairs(160, 0, longest), dev=DEV)
    announced = float(next(filter(None, map(re.compile(r"about ([\d.]+) GB").search, said)))[1])
    figures = {"GB said": announced, "GB used": torch.cuda.max_memory_allocated() / 1e9}
    figures["GB reserved"] = torch.cuda.max_memory_reserved() / 1e9
    return require(0.6 * announced <= figures["GB used"] <= 1.25 * announced, figures)


def outlasts_memory(spec: str, longest: int, gigabytes: float) -> Figures:
    """This process may take only so much of the GPU, which the plan of the passes cannot see."""
    torch.cuda.set_per_process_memory_fraction(gigabytes * 1e9 / torch.cuda.mem_get_info()[1])
    with messages() as said:
        matcher = load(f"{spec},epochs=1").fit(planted_pairs(96, 0, longest), dev=DEV)
    figures = {"said": [each for each in said if each.startswith("Memory ran out")]}
    return require(figures["said"] and not any(matcher.score(TEST).errors), figures)


def times(spec: str) -> Figures:
    return beside_peer(spec, TIMED, DEV, TEST, Path("peer").resolve())


_BI_FORMS = ("bi", "bi,pool=cls", "bi,pool=max,loss=cosine", "bi,loss=inbatch")
CHECKS: dict[str, Callable[[], Figures]] = {
    "auto": searches,
    "lora": partial(tunes, LORA),
    "qlora": partial(tunes, f"{LORA},qlora=true"),
    "export-cross": partial(exports, CROSS),
    "export-bi": partial(exports, BI),
    "local": asks,
    "cross": partial(learns, CROSS),
    "bi": partial(learns, BI),
    "resume-lora": partial(resumes, LORA),
    "resume-cross": partial(resumes, CROSS),
    **{kind: partial(learns, CROSS.replace("cross", kind, 1)) for kind in ("bert-mvlstm", "bertgat")},
    **{kind: partial(learns, f"{kind},epochs=3") for kind in NETWORKS},
    **{
        f"steps-{name}": partial(steps_as_on_the_cpu, name, "cross", "cross,classes", *_BI_FORMS)
        for name in ("bert", "roberta", "xlm-roberta")
    },
    **{
        f"steps-{name}": partial(steps_as_on_the_cpu, name, "lora", "lora,accumulate=2")
        for name in ("llama", "qwen2", "qwen3")
    },
}
if ON_GPU:
    _SAVERS = {"": "", "-qlora": ",qlora=true", "-checkpointing": ",gradient_checkpointing=true"}
    _SAVERS["-both"] = "".join(_SAVERS.values())
    for _texts, _longest in (("short", 30), ("long", 500)):
        CHECKS |= {
            f"memory-{_texts}{name}": partial(memory, each, _longest) for name, each in _SAVERS.items()
        }
    CHECKS["full-lora"] = partial(outlasts_memory, LORA, 500, 2.2)
    CHECKS["full-cross"] = partial(outlasts_memory, CROSS, 250, 2.6)
TIMINGS = {f"time-{spec.partition(':')[0]}": partial(times, spec) for spec in (f"{LORA},epochs=1", CROSS, BI)}


def run(name: str) -> Figures:
    """In a folder of its own, which also gets its output."""
    (folder := FOLDER / "checks" / name).mkdir(parents=True)
    os.chdir(folder)
    os.environ["PAIRWRIGHT_HOME"] = str(folder / "home")
    log.setLevel(logging.INFO)
    started = time.perf_counter()
    with Path("log.txt").open("w", encoding="utf-8") as out, redirect_stdout(out), redirect_stderr(out):
        try:
            figures = (CHECKS | TIMINGS)[name]()
        except Exception as error:
            traceback.print_exc()
            figures = {"FAILED": f"{type(error).__name__}: {error}"[:600]}
    return figures | {"seconds": round(time.perf_counter() - started)}


def run_all(names: list[str], workers: int) -> Iterator[tuple[str, Figures]]:
    """On a GPU each has a process to itself, so that its memory can be measured and limited."""
    os.environ["OMP_NUM_THREADS"] = str(max(torch.get_num_threads() // workers, 1))
    context = get_context("forkserver" if ON_GPU else "spawn")
    if ON_GPU:
        context.set_forkserver_preload(["peft", "sentence_transformers"])
    with ProcessPoolExecutor(workers, context, max_tasks_per_child=1 if ON_GPU else None) as pool:
        running = {pool.submit(run, name): name for name in names}
        yield from ((running[each], each.result()) for each in as_completed(running))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names of the checks")
    only = re.compile(parser.parse_args().only)
    started = time.perf_counter()
    os.environ["HF_HUB_OFFLINE"] = "1"
    folder = workspace("gpu", fresh=True)
    write_qwen(QWEN, **(QWEN2_05B if ON_GPU else TINY))
    write_bert(BERT, **(BERT_BASE if ON_GPU else TINY))
    found: Figures = {
        name: version(name) for name in ("torch", "transformers", "trl", "sentence-transformers")
    }
    found["device"] = torch.cuda.get_device_name() if ON_GPU else "a CPU, with tiny models"
    print(json.dumps(found))
    room = int(torch.cuda.mem_get_info()[0] / _BYTES_EACH) if ON_GPU else 1
    for jobs, workers in ((TIMINGS, 1), (CHECKS, max(min(usable_cores() // _CORES_EACH, room), 1))):
        for name, figures in run_all(list(filter(only.search, jobs)), workers):
            found[name] = json.loads(json.dumps(figures), parse_float=lambda each: round(float(each), 4))
            print(name, json.dumps(found[name], ensure_ascii=False), flush=True)
    found["seconds"] = round(time.perf_counter() - started)
    (folder / "figures.json").write_text(json.dumps(found, indent=2, ensure_ascii=False), encoding="utf-8")
    if failed := [name for name in CHECKS | TIMINGS if "FAILED" in found.get(name, {})]:
        raise SystemExit(f"Failed: {', '.join(failed)}. Each has a log.txt under {folder / 'checks'}.")
    print(f"All passed, in {found['seconds']} seconds.")


if __name__ == "__main__":
    main()
