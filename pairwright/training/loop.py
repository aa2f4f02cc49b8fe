"""The training loop: AdamW with warm-up and linear decay, keeping the epoch that dev likes best."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from pairwright.core.errors import InputError
from pairwright.core.progress import log, progress
from pairwright.training.batching import training_batches

_WARM_UP_SHARE = 0.1


@dataclass(frozen=True)
class Task:
    """A model and its training examples."""

    model: torch.nn.Module
    lengths: Sequence[int]
    loss: Callable[[list[int]], torch.Tensor]
    """The mean loss of the examples at these indices."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    lr: float
    batch_size: int
    seed: int


def train(task: Task, schedule: Schedule, judge: Callable[[], float]) -> list[float]:
    """Leaves the model at the epoch that `judge` rates highest, and returns each epoch's rating."""
    generator = random.Random(schedule.seed)
    weights = [weight for weight in task.model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=schedule.lr, weight_decay=0.01, fused=True)
    epochs = [training_batches(task.lengths, schedule.batch_size, generator) for _ in range(schedule.epochs)]
    steps = sum(map(len, epochs))
    warm_up = math.ceil(_WARM_UP_SHARE * steps)
    decay = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm_up, (steps - step) / max(steps - warm_up, 1))
    )
    ratings: list[float] = []
    best: list[torch.Tensor] = []
    with progress("Training", schedule.epochs * len(task.lengths)) as advance:
        for epoch, batches in enumerate(epochs, 1):
            task.model.train()
            for batch in batches:
                task.loss(batch).backward()
                if not torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True).isfinite():
                    raise InputError(f"Training diverged in epoch {epoch}. Try less than lr={schedule.lr}.")
                optimizer.step()
                decay.step()
                optimizer.zero_grad()
                advance(len(batch))
            task.model.eval()
            ratings.append(judge())
            log.info(f"Epoch {epoch} of {schedule.epochs}: dev rating {ratings[-1]:.3f}")
            if ratings[-1] == max(ratings):
                best = [weight.detach().to("cpu", copy=True) for weight in weights]
    with torch.no_grad():
        for weight, kept in zip(weights, best, strict=True):
            weight.copy_(kept)
    return ratings
