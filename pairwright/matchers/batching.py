"""How much of each text a model reads, and batches of similar length, which need little padding."""

import random
from collections.abc import Iterator, Sequence

import numpy as np

_BATCHES_SORTED_TOGETHER = 50

LEAST_LIMIT = 512
_ROOM_FOR_LONGER = 2


def training_batches(lengths: Sequence[int], size: int, generator: random.Random) -> list[list[int]]:
    """Sorting within random blocks gives each epoch different batches."""
    order = generator.sample(range(len(lengths)), len(lengths))
    block = size * _BATCHES_SORTED_TOGETHER
    batches = []
    for start in range(0, len(order), block):
        alike = sorted(order[start : start + block], key=lengths.__getitem__)
        batches += [alike[i : i + size] for i in range(0, len(alike), size)]
    generator.shuffle(batches)
    return batches


def scoring_batches(lengths: Sequence[int], most_tokens: int) -> Iterator[list[int]]:
    """Indices from short to long, in batches of at most `most_tokens` once padded."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > most_tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def tokens_per_batch(device_type: str) -> int:
    """Small batches stay in a CPU's cache; a GPU needs large ones to be busy."""
    return 1024 if device_type == "cpu" else 16_384


def length_groups(lengths: Sequence[int], cost_of_a_pass: int) -> list[list[int]]:
    """One batch's indices, split wherever that saves more padding than another pass costs, in tokens."""

    def split(order: list[int]) -> list[list[int]]:
        savings = [count * (lengths[order[-1]] - lengths[index]) for count, index in enumerate(order, 1)]
        if max(savings) <= cost_of_a_pass:
            return [order]
        cut = savings.index(max(savings)) + 1
        return split(order[:cut]) + split(order[cut:])

    return split(sorted(range(len(lengths)), key=lengths.__getitem__))


def fitting_length(lengths: Sequence[int], most: int, least: int = LEAST_LIMIT) -> int:
    """Twice what 99% of the texts need. A stray text of many times that could use up the memory."""
    return min(most, max(least, _ROOM_FOR_LONGER * int(np.quantile(lengths, 0.99, method="higher"))))
