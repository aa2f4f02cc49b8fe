"""Jobs that buy answers, with each way to build a prompt. The first release ran them into `ledger.sql`."""

from pathlib import Path

from pairwright import Pair, api, load
from tests.support import write_pairs

ASKED = [
    Pair("cable 1.5 m", "cable 15 m", 0.0),
    Pair("learn C++", "a course in C#", 0.0),
    Pair("Where is my parcel?", "track my parcel", 1.0),
    Pair("花呗怎么还款 还款", "花呗如何还钱 还款", 1.0),
    Pair("零下 -18 度", "18 度以上", 0.0),
]
# Some differ from an asked pair in symbols alone. The first release leaves those out of its prompt.
EXAMPLES = [
    Pair("cable 15 m", "cable 1.5 m!", 0.0),
    Pair("cable 15m", "cable 15 m", 1.0),
    Pair("learn C#", "a course in C#", 1.0),
    Pair("where is my parcel", "Track my parcel.", 1.0),
    Pair("a red sofa", "a blue kettle", 0.0),
    Pair("my parcel is late", "cancel my order", 0.0),
    Pair("借呗的利息是多少", "今天天气很好", 0.0),
    Pair("花呗额度 提额", "如何提高花呗额度 提额", 1.0),
    Pair("零下 18 度", "18 度以上", 0.0),
    Pair("a long cable", "the longer cable", 1.0),
]
OPTIONS = [
    "",
    ",prompt=intent",
    ",prompt=same_product,swap=true",
    ",prompt=relevance,reason=true",
    ",pack=3",
    ",examples=examples.jsonl",
    ",examples=examples.jsonl,shots=9,seed=3",
    ",examples=examples.jsonl,shots=3,pick=nearest",
    ",examples=examples.jsonl,shots=2,pack=3",
    ",logprobs=false,max_tokens=8",
]


def run_jobs():
    """In the current folder. Returns each job's predictions."""
    write_pairs(Path("examples.jsonl"), EXAMPLES)
    write_pairs(Path("asked.jsonl"), ASKED)
    specs = [f"qwen:qwen-plus{options}" for options in OPTIONS] + ["openai:some-model"]
    results = {spec: load(spec).score(ASKED).predicted for spec in specs}
    # These take their examples from the training pairs, and withhold the dev and test pairs.
    for pick in ("fixed", "nearest"):
        spec = f"qwen:qwen-plus,prompt=intent,shots=4,pick={pick}"
        api.compare("asked.jsonl", [spec], train="examples.jsonl", output=pick)
        trained = api.train(f"{spec},seed=1", "examples.jsonl", dev="asked.jsonl", output=f"{pick}-saved")
        results[spec] = trained.score(ASKED).predicted
        api.compare("asked.jsonl", [f"{spec},seed=2,examples=examples.jsonl"], output=pick)
    return results
