"""How fast a task trains here, from a few steps that change no weight."""

import random
import time
from statistics import median

from pairwright.training.batching import training_batches
from pairwright.training.loop import TO_SAVE_MEMORY, Task
from pairwright.training.memory import enough_memory, reusing_freed_memory

_MOST_BATCHES = 5
_ENOUGH_SECONDS = 15


def seconds_per_token(task: Task, batch_size: int) -> float:
    rates, started = [], time.perf_counter()
    task.model.train()
    with reusing_freed_memory(), enough_memory("training", TO_SAVE_MEMORY):
        for batch in training_batches(task.lengths, batch_size, random.Random(0))[:_MOST_BATCHES]:
            before = time.perf_counter()
            for part in task.parts(batch, batch_size):
                task.loss(part).backward()
            gradient = next(weight.grad for weight in task.model.parameters() if weight.grad is not None)
            gradient.sum().item()  # Waits for a GPU to finish.
            task.model.zero_grad()
            rates.append((time.perf_counter() - before) / sum(task.lengths[index] for index in batch))
            if len(rates) > 1 and time.perf_counter() - started > _ENOUGH_SECONDS:
                break
    task.model.eval()
    return median(rates[1:] or rates)  # The first step also reads the weights from disk.
