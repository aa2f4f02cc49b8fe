"""The adapter of `benchmarks.lora` in real Ollama, llama.cpp and vLLM, beside `lora:` itself."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import harness, launchers
from benchmarks.harness import arguments, read_jsonl, read_pairs, record, workspace
from pairwright import Matcher, Pair, api, load
from pairwright.core.installation import usable_cores

WAYS = ("fp32", "lora", "ollama", "ollama-8", "llama.cpp", "vllm")
WARMING_PAIRS, TIMED_PAIRS = 10, 100


@contextmanager
def scoring(way: str, adapter: Path, exported: Path) -> Iterator[Matcher]:
    """Nothing but the address is given to a served matcher."""
    threads, (server, _, bits) = usable_cores(), way.partition("-")
    if server == "ollama":
        with launchers.ollama() as ollama:
            ollama.create(adapter.name, exported, *["--quantize", "q8_0"] * bool(bits), threads=threads)
            yield load(f"{adapter},base_url={ollama.url}")
    elif server == "llama.cpp":
        with launchers.llama_cpp(exported / f"{adapter.name}.gguf", threads=threads) as url:
            yield load(f"{adapter},base_url={url}")
    elif server == "vllm":
        with launchers.vllm(
            str(load(adapter).spec.model), "bfloat16", adapter=adapter, threads=threads
        ) as url:
            yield load(f"{adapter},base_url={url}")
    else:
        yield load(adapter, ledger=False, precision="fp32" if way == "fp32" else "auto")


def labelled(way: str, adapter: Path, exported: Path, test: Path) -> dict[str, list[Any]]:
    if not (path := exported.with_name(f"{way}.jsonl")).exists():
        with scoring(way, adapter, exported) as matcher:
            api.label(matcher, test, output=path)
    rows = read_jsonl(path)
    if error := next((row["error"] for row in rows if row["error"]), None):
        raise SystemExit(f"{path}: {error}")
    return {name: [row[name] for row in rows] for name in ("label", "score", "predicted")}


def speed_of(way: str, adapter: Path, exported: Path, dev: list[Pair]) -> float:
    with scoring(way, adapter, exported) as matcher:
        matcher.score(dev[:WARMING_PAIRS])
        started = time.perf_counter()
        scores = matcher.score(dev[WARMING_PAIRS:][:TIMED_PAIRS])
        assert not scores.usage.reused
        return int(scores.answered.sum()) / (time.perf_counter() - started)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=WAYS, default=WAYS, help="a rerun keeps earlier scores")
    parser.add_argument("--speed", action="store_true", help="time each way on dev pairs instead")
    given, source = parser.parse_args(), harness.OUT / "lora"
    if not (adapter := source / "adapter").exists():
        raise SystemExit("Run `python -m benchmarks.lora --data DIR` first.")
    if not (exported := workspace("lora/servers", fresh=False) / "exported").exists():
        api.export(adapter, to="ollama", output=exported)
    if given.speed:
        folder, dev = workspace("lora/speed", fresh=True), read_pairs(source / "dev.jsonl")
        record(folder, {way: speed_of(way, adapter, exported, dev) for way in given.only}, "pairs_a_second")
        return
    ways = dict.fromkeys(["fp32", *given.only])
    found = {way: labelled(way, adapter, exported, source / "test.jsonl") for way in ways}
    figures = {
        way: {
            "auc": roc_auc_score(each["label"], each["score"]),
            "accuracy": np.equal(each["label"], each["predicted"]).mean(),
            "largest difference": np.abs(np.subtract(each["score"], found["fp32"]["score"])).max(),
            "other verdicts": int(np.not_equal(each["predicted"], found["fp32"]["predicted"]).sum()),
        }
        for way, each in found.items()
    }
    record(exported.parent, figures)


if __name__ == "__main__":
    main()
