"""Learning to rank: within a group, each match must outscore each non-match by a margin."""

import random
from collections import defaultdict
from collections.abc import Sequence

import torch

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair

MARGIN = 1.0
_MAX_NEGATIVES = 7


def ranking_groups(pairs: Sequence[Pair], seed: int) -> list[list[int]]:
    """Each is the index of a match, and then of some non-matches of its group, or else of its first text."""
    groups: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for index, pair in enumerate(pairs):
        groups[pair.group or pair.text_a][pair.hard_label == 1].append(index)
    generator, found = random.Random(seed), []
    for others, matches in groups.values():
        if matches and others:
            generator.shuffle(others)
            chunks = [
                others[start : start + _MAX_NEGATIVES] for start in range(0, len(others), _MAX_NEGATIVES)
            ]
            turns = range(max(len(matches), len(chunks)))
            found += [[matches[turn % len(matches)], *chunks[turn % len(chunks)]] for turn in turns]
    if not found:
        raise InputError("loss=hinge needs groups that hold both a match and a non-match. Give --group.")
    return found


def hinge_loss(scores: torch.Tensor, sizes: Sequence[int], weights: Sequence[float]) -> torch.Tensor:
    """`scores` holds the ranking groups one after another."""
    losses = [(MARGIN - each[0] + each[1:]).relu().mean() for each in scores.split(list(sizes))]
    return (torch.stack(losses) * scores.new_tensor(weights)).mean()
