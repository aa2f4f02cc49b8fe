"""An adapter beside its merged model, and both in real vLLM. `make test-vllm` fails if they disagree."""

from itertools import islice
from pathlib import Path

import numpy as np
from scipy.special import logit

from benchmarks.harness import arguments, pairwright, record, workspace, write_pairs
from benchmarks.vllm_agreement import CONTEXT, MODEL, scores_in
from pairwright import Pair, load
from pairwright.demo.sample import write_sample
from pairwright.tables.reader import PairFile

FP32_ROUNDING = 0.001  # In log-odds.


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--adapter", type=Path, help="a saved lora matcher; by default, one is trained")
    parser.add_argument("--pairs", type=Path, help="pairs like those that it was trained on")
    given, folder = parser.parse_args(), workspace("lora_agreement", fresh=True)
    adapter, source = given.adapter, given.pairs or write_sample(folder)[0]
    rows = [*islice(PairFile(source), 20), Pair("too long " * CONTEXT, "so it is cut")]
    pairs, merged = write_pairs(folder / "pairs.jsonl", rows), folder / "merged"
    if adapter is None:
        adapter = folder / "adapter"
        examples = PairFile(write_sample(folder)[1]).labelled()[:32]
        load(f"lora:{MODEL},epochs=1,max_length=160").fit(examples, dev=examples[:16]).save(adapter)
    load(adapter, merge=True, precision="fp32").save(merged)
    in_vllm = f"dtype=bfloat16,enforce_eager=true,context={CONTEXT}"
    ways = {
        "adapter": f"{adapter},precision=fp32",
        "merged": f"{merged},precision=fp32",
        "adapter in bf16": f"{adapter},precision=bf16",
        "adapter in vllm": f"vllm:{adapter},{in_vllm}",
        "merged in vllm": f"vllm:{merged},{in_vllm}",
    }
    differences = {}
    for name, spec in ways.items():
        pairwright("label", spec, pairs, "-o", folder / f"{name}.jsonl")
        expected = scores_in(folder / "adapter.jsonl")
        found = scores_in(folder / f"{name}.jsonl")
        differences[name] = {
            "score": np.abs(found - expected).max(),
            "log-odds": np.abs(logit(found) - logit(expected)).max(),
        }
    record(folder, {"range of scores": [expected.min(), expected.max()], "largest difference": differences})
    # transformers in bf16 shows what rounding does to this model. vLLM rounds merged weights once more.
    in_bf16 = 2 * differences["adapter in bf16"]["log-odds"]
    allowed = {"merged": FP32_ROUNDING, "adapter in vllm": in_bf16, "merged in vllm": in_bf16}
    if faults := [name for name, most in allowed.items() if not differences[name]["log-odds"] <= most]:
        raise SystemExit(f"These disagree with the adapter: {', '.join(faults)}")


if __name__ == "__main__":
    main()
