"""An exported BERT-base, whole and shrunk, beside `CrossEncoder.predict` on AFQMC. A rerun resumes."""

import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from sentence_transformers import CrossEncoder
from sklearn.metrics import roc_auc_score

from benchmarks.bi_losses import MULTILINGUAL
from benchmarks.harness import OUT, arguments, pairwright, read_pairs, record, workspace, write_pairs
from pairwright import load
from pairwright.encoders.exported import Exported, Runtime, onnxruntime
from pairwright.tables.splits import sample_and_count, without

Texts = Sequence[tuple[str, str]]

TURNS = 8


def race(scorers: dict[str, Callable[[Texts], Any]], texts: Texts) -> tuple[dict[str, Any], Counter[str]]:
    """They take turns on parts of the pairs, so a slow spell of the machine hits them all."""
    scores, seconds = {name: [] for name in scorers}, Counter()
    for score in scorers.values():
        score(texts[:32])
    for part in np.array_split(np.arange(len(texts)), TURNS):
        for name, score in scorers.items():
            started = time.perf_counter()
            scores[name].extend(score(texts[part[0] : part[-1] + 1]))
            seconds[name] += time.perf_counter() - started
    return scores, seconds


def profile(model: Path, texts: Texts) -> dict[str, Any]:
    """Each kind of node's share of the graph's time."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(model.parent / "profile")
    runtime = Runtime(Exported.read(model), 1, options)
    runtime.run(texts)
    trace, times = Path(runtime.session.end_profiling()), Counter()
    for event in json.loads(trace.read_bytes()):
        if event.get("cat") == "Node":
            times[event["args"]["op_name"]] += event["dur"]
    trace.unlink()
    return {name: round(spent / times.total(), 3) for name, spent in times.most_common(8)}


def int8_peak() -> float:
    """Operations a second in the best of many bare products, each as large as a feed-forward layer's."""
    generator, best = np.random.default_rng(0), 0.0
    weights = numpy_helper.from_array(generator.integers(-64, 64, (768, 3072), dtype=np.int8), "weights")
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["states", "weights"], ["product"])],
        "peak",
        [helper.make_tensor_value_info("states", TensorProto.UINT8, ["tokens", 768])],
        [helper.make_tensor_value_info("product", TensorProto.INT32, ["tokens", 3072])],
        [weights],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    for tokens in (256, 512, 2048):
        states = {"states": generator.integers(0, 256, (tokens, 768), dtype=np.uint8)}
        for _ in range(30):
            started = time.perf_counter()
            session.run(None, states)
            best = max(best, 2 * tokens * 768 * 3072 / (time.perf_counter() - started))
    return best


def operations(peer: CrossEncoder, texts: Texts) -> int:
    """In the int8 products of the unshrunk export, without padding. The last layer skips most tokens."""
    config, tokenizer = peer.model.config, peer.tokenizer
    tokens = sum(map(len, tokenizer(*map(list, zip(*texts, strict=True)), truncation=True)["input_ids"]))
    width, layers = config.hidden_size, config.num_hidden_layers
    before_attention, after = 3 * width**2, width**2 + 2 * width * config.intermediate_size
    return 2 * (tokens * (layers * before_attention + (layers - 1) * after) + len(texts) * after)


def word_table(folder: Path, dev: Path) -> dict[str, Any]:
    """The default export of the multilingual MiniLM."""
    if not (place := folder / "multilingual").exists():
        pairwright("export", f"bi:{MULTILINGUAL}", "--dev", dev, "-o", place)
    return {"megabytes": (place / "model.onnx").stat().st_size / 1e6, **load(place).trained_on["export"]}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--model", type=Path, required=True, help="the cross-encoder that `afqmc` trained")
    parser.add_argument("--layers", type=int, nargs="*", default=[4], help="no number: do not shrink")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--pool", type=int, metavar="N", help="shrink on N training pairs, and mined ones")
    given = parser.parse_args()
    folder, held_out = workspace(f"export/{given.model.name}", fresh=False), OUT / "afqmc" / "slice.jsonl"
    train, dev = (read_pairs(given.data.file(f"afqmc/{name}.jsonl.gz")) for name in ("train", "dev"))
    train = without(train, dev)
    train = sample_and_count(train, given.pool or len(train))[0]
    pool = write_pairs(folder / "pool.jsonl", train)
    ways: dict[str, tuple[object, ...]] = {"default": ()}
    for layers in given.layers:
        name = f"{layers} layers, {given.epochs} epochs, pool of {len(train)}"
        ways[name] = ("--layers", layers, "--epochs", given.epochs, "--pool", pool)
    for name, words in ways.items():
        if not (folder / name).exists():
            pairwright("export", given.model, "--dev", held_out, *words, "-o", folder / name)
    texts, peer = [(pair.text_a, pair.text_b) for pair in dev], CrossEncoder(str(given.model), device="cpu")
    ours = {name: load(folder / name) for name in ways}
    scorers = {
        name: lambda some, matcher=matcher: matcher.score(some).scores for name, matcher in ours.items()
    }
    scores, seconds = race({"peer": peer.predict, **scorers}, texts)
    figures: dict[str, Any] = {
        name: {
            "pairs_per_second": len(dev) / seconds[name],
            "ratio": seconds["peer"] / seconds[name],
            "auc": roc_auc_score([pair.label for pair in dev], scores[name]),
            "trained_on": ours[name].trained_on if name in ours else None,
        }
        for name in scores
    }
    alone = [ours["default"].score([pair]).scores[0] for pair in texts[:200]]
    moved = np.abs(np.array(alone) - scores["default"][:200])
    figures["moved_by_batch_mates"] = {"median": float(np.median(moved)), "most": float(moved.max())}
    peak, reached = int8_peak(), operations(peer, texts) / seconds["default"]
    figures["against_the_peak"] = {
        "peak_gops": peak / 1e9,
        "reached_gops": reached / 1e9,
        "share": reached / peak,
    }
    figures["profile"] = profile(folder / "default", texts[:256])
    record(folder, figures | {"multilingual": word_table(folder.parent, held_out)})


if __name__ == "__main__":
    main()
