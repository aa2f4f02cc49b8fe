"""Real vLLM, in process and as a server, beside `local:`. `make test-vllm` fails if they disagree."""

from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import arguments, pairwright, read_jsonl, record, workspace, write_jsonl
from benchmarks.launchers import vllm
from pairwright import api
from pairwright.demo.sample import write_sample
from pairwright.tables.reader import PairFile

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 512
MOST_DIFFERENCE, MOST_TOKEN_ERROR = 0.02, 0.05


def scores_in(path: Path) -> np.ndarray:
    return np.array([row["score"] for row in read_jsonl(path)], dtype=float)


def main() -> None:
    arguments(__doc__).parse_args()
    folder = workspace("vllm_agreement", fresh=True)
    rows = [{"text_a": p.text_a, "text_b": p.text_b} for p in islice(PairFile(write_sample(folder)[0]), 40)]
    examples = f"examples={folder / 'dev.csv'},shots=2"
    short = write_jsonl(folder / "short.jsonl", rows)
    pairs = write_jsonl(folder / "pairs.jsonl", [{"text_a": "too long " * CONTEXT, "text_b": "b"}, *rows])
    for name, options in {"local": "precision=fp32", "vllm": "dtype=float32,enforce_eager=true"}.items():
        spec = f"{name}:{MODEL},{examples},context={CONTEXT},{options}"
        pairwright("label", spec, pairs, "-o", folder / f"{name}.jsonl")
    with vllm(MODEL, "float32", context=CONTEXT, threads=2) as url:
        spec = f"openai:{MODEL},{examples},base_url={url},timeout=600"
        estimate = api.estimate(f"{spec},tokenizer={MODEL}", short)
        usage = api.label(spec, pairs, output=folder / "serve.jsonl").usage
    local, faults = scores_in(folder / "local.jsonl"), []
    figures: dict[str, object] = {"range of local scores": [np.nanmin(local), np.nanmax(local)]}
    for name in ("vllm", "serve"):
        scores = scores_in(folder / f"{name}.jsonl")
        difference = np.nanmax(np.abs(scores - local))
        figures[name] = {"answered": int((~np.isnan(scores)).sum()), "largest difference": difference}
        if not (np.isnan(scores[0]) and difference <= MOST_DIFFERENCE and np.isnan(scores).mean() < 0.5):
            faults.append(f"{name} disagrees with local:")
    tokens = {
        "input": [estimate.input_tokens, usage.input_tokens],
        "output": [estimate.output_tokens, usage.output_tokens],
    }
    estimated, reported = np.sum(list(tokens.values()), axis=0)
    record(
        folder, figures | {"tokens, estimated and reported": tokens, "token error": estimated / reported - 1}
    )
    if abs(estimated / reported - 1) > MOST_TOKEN_ERROR:
        faults.append("the dry run's tokens are off")
    if faults:
        raise SystemExit("; ".join(faults))


if __name__ == "__main__":
    main()
