"""The training loop: AdamW with warm-up and linear decay, keeping the weights that score best on dev."""

import ctypes
import math
import platform
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from pairwright.core.errors import InputError
from pairwright.core.progress import log, progress
from pairwright.matchers.batching import scoring_batches, training_batches
from pairwright.matchers.pretrained import enough_memory
from pairwright.training.checkpoint import Checkpoint, State
from pairwright.training.curves import Curves
from pairwright.training.device import within_memory
from pairwright.training.passes import Passes

_FASTER_WHEN_FRESH = 10
_HAVE_FUSED_ADAMW = ("cpu", "cuda", "mps", "xpu")
_TO_SAVE_MEMORY = "Lower batch_size= and raise accumulate=, lower max_length=, or choose a smaller model."

Validator = Callable[[], tuple[str, float]]
"""Scores dev, and gives the validation metric's name and value."""
Step = list[list[int]]
"""The batches whose gradients add up to one update."""
_Timing = tuple[float, int]
"""A step's seconds and tokens."""

_TIMED_QUANTILES = (0.9, 0.5, 0.3, 0.7, 0.1, 0.9)
_ENOUGH_SECONDS = 15

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_HEAP_BLOCK = 32 << 20


@dataclass(frozen=True)
class Task:
    """A model and its training examples."""

    model: torch.nn.Module
    lengths: Sequence[int]
    loss: Callable[[list[int]], torch.Tensor]
    """The mean loss of the examples at these indices. Any chance in it must come from torch."""
    truncated: int = 0
    """How many texts were cut to fit."""
    recipe: str = ""
    """Stands for whatever decides the examples besides the pairs and the options, such as a prompt."""
    fresh: Sequence[torch.nn.Parameter] = ()
    """Weights that start from nothing on top of pretrained ones, and so learn at a higher rate."""
    usual_length: int | None = None
    """Given where the loss is a plain mean. A batch of longer examples is then computed in parts."""
    passes: Passes = field(default_factory=Passes)

    def parts(self, batch: list[int], size: int) -> list[list[int]]:
        """None has more tokens than `size` examples of the usual length, unless it is a single example."""
        lengths = [self.lengths[index] for index in batch]
        if self.usual_length is None or max(lengths) * len(batch) <= size * self.usual_length:
            return self.passes.split(batch)
        return [[batch[i] for i in part] for part in scoring_batches(lengths, size * self.usual_length)]


@dataclass(frozen=True)
class Schedule:
    epochs: int
    lr: float
    batch_size: int
    seed: int
    accumulate: int = 1
    warmup: float = 0.1
    clip: float = 1.0
    checks: int = 1
    patience: int | None = None

    def steps(self, lengths: Sequence[int]) -> list[Step]:
        generator, size = random.Random(self.seed), self.batch_size
        return [
            [examples[start : start + size] for start in range(0, len(examples), size)]
            for _ in range(self.epochs)
            for examples in training_batches(lengths, size * self.accumulate, generator)
        ]

    def rate(self, step: float, total: int) -> float:
        rising = math.ceil(self.warmup * total)
        return self.lr * min((step + 1) / max(rising, 1), (total - step) / max(total - rising, 1))

    def is_check(self, done: int, per_epoch: int) -> bool:
        return done * self.checks // per_epoch > (done - 1) * self.checks // per_epoch


def train(
    task: Task,
    schedule: Schedule,
    validate: Validator | None,
    checkpoint: Checkpoint | None = None,
    seconds: float | None = None,
) -> Curves:
    """Keeps the weights that did best on dev. A resumed run ends exactly as an unbroken one would."""
    with _training(task):
        return _Training(task, schedule, validate, checkpoint, seconds).run()


@contextmanager
def _training(task: Task) -> Iterator[None]:
    with _reusing_freed_memory(), enough_memory("training", _TO_SAVE_MEMORY):
        task.model.train()
        try:
            yield
        finally:
            task.model.zero_grad()
            task.model.eval()


def _gradients(task: Task, step: Step, batch_size: int, optimizer: torch.optim.Optimizer, seed: int) -> float:
    """Leaves them in the weights, and returns the mean loss."""

    def part_loss(part: list[int]) -> torch.Tensor:
        loss = task.loss(part) * len(part) / sum(map(len, step))
        loss.backward()
        return loss.detach()

    def compute() -> float:
        torch.manual_seed(seed)
        optimizer.zero_grad()
        return sum(part_loss(part).item() for batch in step for part in task.parts(batch, batch_size))

    return within_memory(compute, task.passes.use_less_memory)


class _Training:
    def __init__(
        self,
        task: Task,
        schedule: Schedule,
        validate: Validator | None,
        checkpoint: Checkpoint | None,
        seconds: float | None,
    ) -> None:
        self._seconds = seconds
        self._task, self._schedule, self._validate, self._checkpoint = task, schedule, validate, checkpoint
        self._steps = schedule.steps(task.lengths)
        fresh = set(task.fresh)
        usual = [weight for weight in task.model.parameters() if weight.requires_grad and weight not in fresh]
        weights = [*usual, *task.fresh]
        optimizer = _adamw([group for group in (usual, list(task.fresh)) if group])
        self._state = State(weights, optimizer, Curves(steps_per_epoch=len(self._steps) // schedule.epochs))
        self._half_updated = False
        self._clock = time.perf_counter()
        self._timed: list[_Timing] = []

    @property
    def _done(self) -> int:
        return len(self._state.curves.losses)

    @property
    def _time_used(self) -> float:
        """As a share of the limit; 0 without one."""
        seconds = self._state.curves.seconds + time.perf_counter() - self._clock
        return seconds / self._seconds if self._seconds else 0.0

    def run(self) -> Curves:
        if self._checkpoint:
            self._checkpoint.restore(self._state)
        if self._done:
            log.info(f"Resuming from a checkpoint, after step {self._done:,} of {len(self._steps):,}.")
        try:
            self._take_steps()
        except BaseException as error:
            if self._checkpoint and self._done and not (self._half_updated or isinstance(error, InputError)):
                self._save()
            raise
        with torch.no_grad():
            for weight, kept in zip(self._state.weights, self._state.best, strict=False):
                weight.copy_(kept)
        self._count_time()
        if later := self._timed[len(self._timed) // 2 :]:
            self._state.curves.epoch_seconds = _per_token(later) * sum(self._task.lengths)
        return self._state.curves

    def _take_steps(self) -> None:
        left, patience = self._steps[self._done :], self._schedule.patience
        self._check_dev()  # The interruption may have come during a check.
        examples = sum(len(batch) for step in left for batch in step)
        limit = self._seconds * (1 - self._time_used) if self._seconds else math.inf
        with progress("Training", examples, time_limit=limit) as advance:
            for step in left:
                if patience and self._state.curves.checks_without_gain >= patience:
                    log.info(f"Stopping early: dev has not improved in the last {patience} check(s).")
                    return
                self._update(step)
                advance(sum(map(len, step)))
                if self._time_used >= 1:
                    if self._done < len(self._steps):
                        log.info(f"The time is up, after step {self._done:,} of {len(self._steps):,}.")
                    self._check_dev(due=True)
                    return
                self._check_dev()
                if self._checkpoint and self._checkpoint.due:
                    self._save()

    def _update(self, step: Step) -> None:
        state, schedule, started = self._state, self._schedule, time.perf_counter()
        # Seeding each step spares a checkpoint the random state of every device.
        seed = random.Random(f"{schedule.seed} {self._done}").getrandbits(63)
        total = _gradients(self._task, step, schedule.batch_size, state.optimizer, seed)
        if not torch.nn.utils.clip_grad_norm_(state.weights, schedule.clip).isfinite():
            raise InputError(f"Training diverged at step {self._done + 1:,}. Try less than lr={schedule.lr}.")
        total_steps = len(self._steps)
        position = min(max(self._done, self._time_used * total_steps), total_steps - 1)
        for group, factor in zip(state.optimizer.param_groups, (1, _FASTER_WHEN_FRESH), strict=False):
            group["lr"] = factor * schedule.rate(position, total_steps)
        self._half_updated = True
        state.optimizer.step()
        state.curves.losses.append(total)
        self._half_updated = False
        tokens = sum(self._task.lengths[index] for batch in step for index in batch)
        self._timed.append((time.perf_counter() - started, tokens))

    def _check_dev(self, *, due: bool = False) -> None:
        state, curves, done = self._state, self._state.curves, self._done
        due = due or (done > 0 and self._schedule.is_check(done, curves.steps_per_epoch))
        if not (self._validate and due) or done in curves.dev_steps:
            return
        self._task.model.eval()
        curves.dev_metric, rating = self._validate()
        self._task.model.train()
        self._half_updated = True
        curves.dev_steps.append(done)
        curves.dev_ratings.append(rating)
        if curves.best_step == done:
            state.best = [weight.detach().to("cpu", copy=True) for weight in state.weights]
        self._half_updated = False
        epoch = round(done / curves.steps_per_epoch, 2)
        log.info(f"Epoch {epoch:g} of {self._schedule.epochs}: {curves.dev_metric} on dev {rating:.3f}")

    def _count_time(self) -> None:
        last, self._clock = self._clock, time.perf_counter()
        self._state.curves.seconds += self._clock - last

    def _save(self) -> None:
        assert self._checkpoint
        self._count_time()
        self._checkpoint.write(self._state)


def seconds_per_token(task: Task, batch_size: int) -> float:
    """Of whole steps, on batches from short to long. At a rate of 0 they change no weight."""
    batches = training_batches(task.lengths, batch_size, random.Random(0))
    batches.sort(key=lambda batch: sum(task.lengths[index] for index in batch))
    weights = [weight for weight in task.model.parameters() if weight.requires_grad]
    optimizer, timed, started = _adamw([weights]), [], time.perf_counter()
    with _training(task):
        for quantile in _TIMED_QUANTILES[: len(batches) + 1]:
            batch = batches[int(quantile * len(batches))]
            before = time.perf_counter()
            _gradients(task, [batch], batch_size, optimizer, 0)
            if torch.nn.utils.clip_grad_norm_(weights, 1).isfinite():  # It also waits for a GPU to finish.
                optimizer.step()
            timed.append((time.perf_counter() - before, sum(task.lengths[index] for index in batch)))
            if len(timed) > 1 and time.perf_counter() - started > _ENOUGH_SECONDS:
                break
    # The first step also reads the weights from disk, and makes room for their moments.
    return _per_token(timed[1:])


def _per_token(timed: Sequence[_Timing]) -> float:
    return sum(seconds for seconds, _ in timed) / max(sum(tokens for _, tokens in timed), 1)


def _adamw(groups: list[list[torch.nn.Parameter]]) -> torch.optim.AdamW:
    """Its rate is 0 until it is set."""
    fused = groups[0][0].device.type in _HAVE_FUSED_ADAMW
    return torch.optim.AdamW([{"params": g} for g in groups], lr=0, weight_decay=0.01, fused=fused or None)


@contextmanager
def _reusing_freed_memory() -> Iterator[None]:
    """Each step frees and allocates the same large tensors, which glibc would request from the OS again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_HEAP_BLOCK)  # Where glibc's own tuning ends up.
        libc.malloc_trim(0)
