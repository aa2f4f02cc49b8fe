"""CUDA graphs. On short texts a GPU waits for Python, unless whole passes are recorded and replayed."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Inputs = dict[str, Tensor]
Forward = Callable[[Inputs], Tensor]

_RECORDABLE = ("bert", "roberta", "xlm-roberta", "llama", "qwen2", "qwen3")
"""A recorded pass must never wait for a value from the GPU. `benchmarks.gpu` checks these."""
_MOST_GRAPHS = 48
_USES_TO_RECORD = 2


def is_recordable(model: Any) -> bool:
    rope = (getattr(model.config, "rope_parameters", None) or {}).get("rope_type", "default")
    is_fixed = rope not in ("dynamic", "longrope")  # These look at the highest position in each pass.
    return model.device.type == "cuda" and model.config.model_type in _RECORDABLE and is_fixed


def rounded_up(size: int, least: int) -> int:
    """To a multiple of `least`, or by at most a quarter, so that few shapes need a graph."""
    step = max(least, 1 << max(size.bit_length() - 3, 0))
    return -(-size // step) * step


class Graphs:
    """One pair of graphs for each shape of the inputs.

    They share their memory, so only the first pass after a backward pass can use one. They add to the
    weights' gradients in place, so these must be zeroed and never replaced.
    """

    def __init__(self) -> None:
        self._recorded: dict[tuple[torch.Size, ...], _Recording] = {}
        self._uses: Counter[tuple[torch.Size, ...]] = Counter()
        self._awaits_backward = False

    def run(self, forward: Forward, model: torch.nn.Module, inputs: Inputs) -> Tensor:
        if self._awaits_backward or not torch.is_grad_enabled():
            return forward(inputs)
        output = self._replayed(forward, model, inputs)
        self._awaits_backward = True
        output.register_hook(lambda _: setattr(self, "_awaits_backward", False))
        return output

    def _replayed(self, forward: Forward, model: torch.nn.Module, inputs: Inputs) -> Tensor:
        shapes = tuple(each.shape for each in inputs.values())
        self._uses[shapes] += 1
        if shapes not in self._recorded:
            if self._uses[shapes] < _USES_TO_RECORD or len(self._recorded) >= _MOST_GRAPHS:
                return forward(inputs)
            self._recorded[shapes] = _Recording(
                forward, model, inputs, next(iter(self._recorded.values()), None)
            )
        return _Replay.apply(torch.empty(0, requires_grad=True), self._recorded[shapes], inputs)


class _Recording:
    def __init__(
        self, forward: Forward, model: torch.nn.Module, inputs: Inputs, other: "_Recording | None"
    ) -> None:
        # The pass that was run before has given a gradient to each weight that it uses.
        weights = [weight for weight in model.parameters() if weight.grad is not None]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        self.inputs = {name: each.clone() for name, each in inputs.items()}
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.device(weights[0].device):
            self.stream: torch.cuda.Stream = other.stream if other else torch.cuda.Stream()
            if not other:  # cuBLAS sets up each stream on its first use, which cannot be recorded.
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream), torch.random.fork_rng([weights[0].device]):
                    torch.autograd.grad(forward(self.inputs).sum(), weights)
            with torch.cuda.graph(self.forward, other.forward.pool() if other else None, self.stream):
                output = forward(self.inputs)
            self.output, self.gradient = output.detach(), torch.empty_like(output)
            with torch.cuda.graph(self.backward, self.forward.pool(), self.stream):
                found = torch.autograd.grad(output, weights, self.gradient)
                torch._foreach_add_(gradients, found)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, _needs_gradient: Tensor, recording: _Recording, inputs: Inputs) -> Tensor:
        context.recording = recording
        for name, each in inputs.items():
            recording.inputs[name].copy_(each)
        recording.forward.replay()
        return recording.output.clone()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, None]:
        context.recording.gradient.copy_(gradient)
        context.recording.backward.replay()
        return None, None, None
