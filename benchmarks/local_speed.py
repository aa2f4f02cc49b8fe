"""`local:` beside a loop that calls `generate` on each pair, with the same prompts, weights and precision."""

import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import arguments, record, sample, workspace
from pairwright import Pair, api, load
from pairwright.training.device import pick_device, scoring_dtype

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLY_TOKENS = 2  # The least that such a loop can ask for: a word and its end.


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--pairs", type=int, default=128)
    given = parser.parse_args()
    examples = given.data.file("quora/train_part.jsonl.gz")
    folder = workspace("local_speed", fresh=True)
    pairs = [
        Pair(row["text_a"], row["text_b"])
        for row in sample(given.data.file("quora/dev.jsonl.gz"), given.pairs)
    ]
    device, tokenizer = pick_device(None), AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=scoring_dtype(device, "auto")).to(device)
    with torch.inference_mode():  # The first pass reads the weights from disk.
        model(**tokenizer("a", return_tensors="pt").to(device))
    figures = {}
    for name, options in {
        "zero-shot": "",
        "4 shots": f",examples={examples}",
    }.items():
        matcher = load(f"local:{MODEL},ledger=false{options}")
        matcher.score(pairs[:2])
        started = time.perf_counter()
        matcher.score(pairs)
        ours = len(pairs) / (time.perf_counter() - started)

        some = pairs[: len(pairs) // 4]
        started = time.perf_counter()
        for pair in some:
            (prompt,) = api.render_prompt(matcher, pair.text_a, pair.text_b)
            with torch.inference_mode():
                inputs = tokenizer(prompt, return_tensors="pt").to(model.device)
                model.generate(**inputs, max_new_tokens=REPLY_TOKENS, do_sample=False)
        loop = len(some) / (time.perf_counter() - started)
        figures[name] = {
            "local": ours,
            "generate loop": loop,
            "ratio": ours / loop,
            "dtype": str(model.dtype),
        }
    record(folder, figures)


if __name__ == "__main__":
    main()
