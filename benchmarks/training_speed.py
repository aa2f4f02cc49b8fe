"""Training BERT-base on AFQMC: pairwright's loop beside a plain one, in fp32 with random batches."""

import random
import time
from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.harness import arguments, record, sample, workspace
from pairwright import Pair
from pairwright.encoders.cross import CrossMatcher
from pairwright.matchers.batching import training_batches
from pairwright.matchers.spec import parse_spec
from pairwright.training.loop import Schedule, Task, train

MODEL = "google-bert/bert-base-chinese"
BATCH = 16


class TimedCross(CrossMatcher):
    def task(self, pairs: Sequence[Pair]) -> Task:
        """What `fit` would train, so that a few of its batches can be timed."""
        return self._task(pairs)


def plain_rate(pairs: Sequence[Pair]) -> float:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, dtype=torch.float32).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-5)
    for start in range(0, len(pairs), BATCH):
        if start == BATCH:  # The first step allocates memory.
            started = time.perf_counter()
        batch = pairs[start : start + BATCH]
        texts = [pair.text_a for pair in batch], [pair.text_b for pair in batch]
        inputs = tokenizer(*texts, padding=True, truncation=True, max_length=96, return_tensors="pt")
        model(**inputs, labels=torch.tensor([pair.hard_label for pair in batch])).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    return (len(pairs) - BATCH) / (time.perf_counter() - started)


def our_rate(pairs: Sequence[Pair], steps: int) -> tuple[float, str]:
    """Times `steps` of an epoch's batches, taken evenly from the shortest to the longest."""
    matcher = TimedCross(parse_spec(f"cross:{MODEL},device=cpu"))
    task = matcher.task(pairs)
    epoch = sorted(training_batches(task.lengths, BATCH, random.Random(0)), key=lambda b: task.lengths[b[-1]])
    batches = iter([epoch[0], *(epoch[(2 * step + 1) * len(epoch) // (2 * steps)] for step in range(steps))])
    moments = []

    def loss(_: list[int]) -> torch.Tensor:
        moments.append(time.perf_counter())
        return task.loss(next(batches))

    def stop_the_clock() -> tuple[str, float]:
        moments.append(time.perf_counter())
        return "nothing", 0.0

    train(Task(task.model, [1] * BATCH * (steps + 1), loss), Schedule(1, 3e-5, BATCH, 0), stop_the_clock)
    return BATCH * steps / (moments[-1] - moments[1]), str(matcher.dtype)


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--steps", type=int, default=10)
    given = parser.parse_args()
    rows = sample(given.data.file("afqmc/train.jsonl.gz"), 8000)
    pairs = [Pair(row["text_a"], row["text_b"], float(row["label"])) for row in rows]
    (ours, dtype), plain = our_rate(pairs, given.steps), plain_rate(pairs[: BATCH * (given.steps + 1)])
    figures = {"pairwright": ours, "plain": plain, "ratio": ours / plain, "dtype": dtype}
    record(workspace("training_speed", fresh=True), figures)


if __name__ == "__main__":
    main()
