"""Distilling an encoder into a shallower copy of itself, on pairs without labels."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.encoders.base import EncoderMatcher, config_for_layers, lengths_of
from pairwright.encoders.outputs import CosineMatcher
from pairwright.training.checkpoint import Checkpoint
from pairwright.training.device import autocast
from pairwright.training.loop import Schedule, Task, train

_BATCH_SIZE = 32
_LEARNING_RATE = 2e-4


def check_shrinkable(original: EncoderMatcher, layers: int) -> None:
    if not 1 <= layers < (depth := len(_layers_of(original))):
        raise InputError(f"--layers must be at least 1, and under the {depth} that {original.name} has.")


def shrink(
    original: EncoderMatcher, layers: int, pool: Sequence[Pair], epochs: int
) -> tuple[EncoderMatcher, float]:
    """The copy, and the seconds that it trained. Each layer learns the output of a layer of the original."""
    depth = len(_layers_of(original))
    teacher_layers = [round(depth * (number + 1) / layers) - 1 for number in range(layers)]
    shallow = _cut(original, layers)
    encodings = original.inputs(pool)

    def loss(batch: list[int]) -> torch.Tensor:
        inputs = original.padded(encodings, batch)
        with (
            _outputs_of([_layers_of(original)[index] for index in teacher_layers]) as teacher_states,
            _outputs_of(list(_layers_of(shallow))) as states,
            autocast(original.device, original.dtype),
        ):
            with torch.no_grad():
                wanted = original.forward(dict(inputs))
            found = shallow.forward(dict(inputs))
        mask = inputs["attention_mask"].bool()
        losses = [_hidden_state_loss(*both, mask) for both in zip(states, teacher_states, strict=True)]
        return torch.stack(losses).mean() + _output_loss(original, found, wanted)

    schedule = Schedule(epochs=epochs, lr=_LEARNING_RATE, batch_size=_BATCH_SIZE, seed=original.options.seed)
    task = Task(shallow.network, lengths_of(encodings), loss, recipe=f"shrink {teacher_layers} {schedule}")
    checkpoint = Checkpoint(shallow.fingerprint(task, pool), original.options.checkpoint_minutes)
    history = train(task, schedule, None, checkpoint)
    checkpoint.remove()
    return shallow, history.seconds


def _layers_of(encoder: EncoderMatcher) -> torch.nn.ModuleList:
    model = encoder.transformer()[0]
    for module in model.modules():
        if isinstance(module, torch.nn.ModuleList) and len(module) == model.config.num_hidden_layers:
            return module
    raise InputError(f"Cannot shrink {encoder.name}: its layers share their weights.")


def _cut(original: EncoderMatcher, layers: int) -> EncoderMatcher:
    """A copy that keeps evenly spaced layers, from the first to the last."""
    shallow = copy.deepcopy(original)
    stack, model = _layers_of(shallow), shallow.transformer()[0]
    kept = np.linspace(0, len(stack) - 1, layers).round().astype(int).tolist()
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


def _hidden_state_loss(found: torch.Tensor, wanted: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    tokens = wanted.shape[1]  # A cross-encoder's last layer computes its first token alone.
    real = mask[:, :tokens]
    found, wanted = found[:, :tokens][real].float(), wanted[real].float()
    return functional.mse_loss(found, wanted) / wanted.square().mean()


def _output_loss(original: EncoderMatcher, found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    if isinstance(original, CosineMatcher):
        return (found - wanted).square().sum(dim=1).mean()
    if not original.classes:
        found, wanted = functional.pad(found, (1, 0)), functional.pad(wanted, (1, 0))
    return functional.kl_div(found.log_softmax(dim=1), wanted.softmax(dim=1), reduction="batchmean")
