"""An adapter beside its merged model, and both in real vLLM. `make test-vllm` fails if they disagree."""

from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, pairwright, record, workspace, write_pairs
from benchmarks.vllm_agreement import CONTEXT, MODEL, scores_in
from pairwright import Pair, load
from pairwright.data.reader import PairFile
from pairwright.data.sample import write_sample

FP32_ROUNDING, BF16_ROUNDING = 0.001, 0.05


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--adapter", type=Path, help="a saved lora matcher; by default, one is trained")
    folder, adapter = workspace("lora_agreement", fresh=True), parser.parse_args().adapter
    rows = [*islice(PairFile(write_sample(folder)[0]), 30), Pair("too long " * CONTEXT, "so it is cut")]
    pairs, merged = write_pairs(folder / "pairs.jsonl", rows), folder / "merged"
    if adapter is None:
        adapter = folder / "adapter"
        pairwright("train", f"lora:{MODEL},epochs=1,max_length=160", folder / "dev.csv", "-o", adapter)
    load(adapter, merge=True, precision="fp32").save(merged)
    in_vllm = f"dtype=bfloat16,enforce_eager=true,context={CONTEXT}"
    ways = {
        "adapter": (f"{adapter},precision=fp32", 0),
        "merged": (f"{merged},precision=fp32", FP32_ROUNDING),
        "adapter in bf16": (f"{adapter},precision=bf16", BF16_ROUNDING),
        "adapter in vllm": (f"vllm:{adapter},{in_vllm}", BF16_ROUNDING),
        "merged in vllm": (f"vllm:{merged},{in_vllm}", BF16_ROUNDING),
    }
    differences = {}
    for name, (spec, _) in ways.items():
        pairwright("label", spec, pairs, "-o", folder / f"{name}.jsonl")
        expected = scores_in(folder / "adapter.jsonl")
        differences[name] = np.abs(scores_in(folder / f"{name}.jsonl") - expected).max()
    record(folder, {"range of scores": [expected.min(), expected.max()], "largest difference": differences})
    if faults := [name for name, (_, allowed) in ways.items() if not differences[name] <= allowed]:
        raise SystemExit(f"These disagree with the adapter: {', '.join(faults)}")


if __name__ == "__main__":
    main()
