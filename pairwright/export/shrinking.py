"""Distilling an encoder into a shallower copy of itself, on pairs without labels."""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pairwright.candidates.generators import TextCandidates
from pairwright.candidates.ranking import rank_within
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, sides_of, texts_of
from pairwright.core.progress import log
from pairwright.core.usage import counted, duration
from pairwright.encoders.base import EncoderMatcher, Encodings, config_for_layers, lengths_of
from pairwright.encoders.outputs import CosineMatcher
from pairwright.export.merging import merge_layers, tokens_merged
from pairwright.tables.splits import without
from pairwright.training.checkpoint import Checkpoint
from pairwright.training.device import autocast
from pairwright.training.loop import Schedule, Task, seconds_per_token, train

_BATCH_SIZE = 32
_USUAL_LENGTH = 96
_LEARNING_RATE = 1e-4
_OUTPUT_SHARE = 0.1
"""A pair has one output and thousands of states. With a larger share, the output's noisier gradient rules."""
_VARIANCE_SAMPLE = 64

_ENOUGH_PAIRS = 30_000
_NEIGHBOURS = 3


def check_shrinkable(original: EncoderMatcher, layers: int) -> None:
    if not 1 <= layers < (depth := len(_layers_of(original))):
        raise InputError(f"--layers must be at least 1, and under the {depth} that {original.name} has.")


def shrink(
    original: EncoderMatcher, layers: int, pool: Sequence[Pair], epochs: int, held_out: Sequence[Pair],
    most_seconds: float | None = None,
) -> tuple[EncoderMatcher, float]:  # fmt: skip
    """The copy, and the seconds that it took. Each layer learns to stand for a run of the original's."""
    started, depth = time.perf_counter(), len(_layers_of(original))
    runs = list(starmap(range, pairwise(round(depth * number / layers) for number in range(layers + 1))))
    # A bi-encoder reads texts, and mined pairs hold no new ones.
    if not isinstance(original, CosineMatcher) and (mined := mined_pairs(pool, held_out)):
        log.info(f"The pool is small, so {counted(len(mined), 'pair')} of its own similar texts are added.")
        pool = [*pool, *mined]
    shallow, encodings = cut(original, layers), original.inputs(pool)
    lengths = lengths_of(encodings)
    loss = _Loss(original, shallow, runs, encodings)
    task = Task(shallow.network, lengths, loss, recipe=f"merged {runs} {epochs}", usual_length=_USUAL_LENGTH)
    checkpoint = Checkpoint(shallow.fingerprint(task, pool), original.options.checkpoint_minutes)
    needed = seconds_per_token(task, _BATCH_SIZE) * (epochs * sum(lengths) + tokens_merged(encodings))
    seconds = duration(min(needed, most_seconds or needed))
    log.info(
        f"Shrinking to {counted(layers, 'layer')} on {len(pool):,} pairs will take about {seconds} here."
    )
    merge_layers(original, shallow, runs, encodings)
    schedule = Schedule(epochs=epochs, lr=_LEARNING_RATE, batch_size=_BATCH_SIZE, seed=original.options.seed)
    preparing = time.perf_counter() - started
    curves = train(task, schedule, None, checkpoint, most_seconds and max(most_seconds - preparing, 1))
    checkpoint.remove()
    return shallow, preparing + curves.seconds


class _Loss:
    """The squared errors of each layer's states and of the outputs, as shares of the original's variances."""

    def __init__(
        self, original: EncoderMatcher, shallow: EncoderMatcher, runs: Sequence[range], encodings: Encodings
    ) -> None:
        self._original, self._shallow, self._encodings = original, shallow, encodings
        self._teacher_layers = [_layers_of(original)[run[-1]] for run in runs]
        sample = self._targets(range(min(_VARIANCE_SAMPLE, len(encodings["input_ids"]))))
        # The floor is for a pool so small or so uniform that nothing varies.
        variances = [each.var(dim=0, correction=0).mean() + 1e-4 * each.square().mean() for each in sample]
        shares = [1 / len(runs)] * len(runs) + [_OUTPUT_SHARE]
        self._weights = [share / variance for share, variance in zip(shares, variances, strict=True)]

    def __call__(self, batch: list[int]) -> torch.Tensor:
        wanted = self._targets(batch)
        found = self._states(self._shallow, list(_layers_of(self._shallow)), batch)
        errors = zip(self._weights, found, wanted, strict=True)
        return torch.stack([weight * functional.mse_loss(a, b) for weight, a, b in errors]).sum()

    def _targets(self, batch: Sequence[int]) -> list[torch.Tensor]:
        with torch.no_grad():
            return self._states(self._original, self._teacher_layers, batch)

    def _states(
        self, encoder: EncoderMatcher, layers: Sequence[torch.nn.Module], batch: Sequence[int]
    ) -> list[torch.Tensor]:
        """For each of the layers a row for each real token, and then the outputs."""
        inputs = encoder.padded(self._encodings, batch)
        with _outputs_of(layers) as states, autocast(encoder.device, encoder.dtype):
            outputs = encoder.forward(dict(inputs))
        # A cross-encoder's last layer computes its first token alone.
        real = inputs["attention_mask"].bool()
        return [*(each[real[:, : each.shape[1]]].float() for each in states), outputs]


def _layers_of(encoder: EncoderMatcher) -> torch.nn.ModuleList:
    model = encoder.transformer()[0]
    for module in model.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return module
    raise InputError(f"Cannot shrink {encoder.name}: its layers share their weights.")


def cut(original: EncoderMatcher, layers: int) -> EncoderMatcher:
    """A copy that keeps evenly spaced layers, and always the last."""
    shallow = copy.deepcopy(original)
    stack, model = _layers_of(shallow), shallow.transformer()[0]
    kept = sorted(np.linspace(len(stack) - 1, 0, layers).round().astype(int).tolist())
    for index in reversed(range(len(stack))):
        if index not in kept:
            del stack[index]
    model.config.update(config_for_layers(model.config, kept))
    model.get_input_embeddings().weight.requires_grad_(False)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):  # The targets are exact, so there is no noise to overfit.
            module.p = 0.0
    return shallow


@contextmanager
def _outputs_of(layers: Sequence[torch.nn.Module]) -> Iterator[list[torch.Tensor]]:
    states: list[torch.Tensor] = []

    def keep(layer: torch.nn.Module, inputs: Any, output: Any) -> None:
        states.append(output[0] if isinstance(output, tuple) else output)

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(keep))
        yield states


def mined_pairs(pool: Sequence[Pair], held_out: Sequence[Pair]) -> list[Pair]:
    """Each first text with the second texts that are most like it, nearest first, until there are enough.

    The sides stay apart, since a model of queries and documents never meets two queries.
    """
    if len(pool) >= _ENOUGH_PAIRS:
        return []
    texts = texts_of(pool)
    place = {text: index for index, text in enumerate(texts)}
    firsts, seconds = (np.unique([place[text] for text in side]) for side in sides_of(pool))
    found = TextCandidates(texts, None).neighbours(firsts, seconds, _NEIGHBOURS, skip_self=True)
    rank = rank_within(found[:, 0])
    pairs = [Pair(texts[a], texts[b]) for a, b in found[np.argsort(rank, kind="stable")].tolist()]
    return without(pairs, [*pool, *held_out])[: _ENOUGH_PAIRS - len(pool)]
