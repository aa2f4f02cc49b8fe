"""Layers that several networks use. States are [text, position, feature], and a mask is False at padding.

Padding never affects the output at a real position. The output at a padded position is undefined.
"""

from itertools import pairwise
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from pairwright.core.errors import first_line

_MASKED = -1e9


def zero_padding(states: Tensor, mask: Tensor) -> Tensor:
    return states * mask[..., None]


def masked_max(states: Tensor, mask: Tensor) -> Tensor:
    return states.masked_fill(~mask[..., None], _MASKED).max(dim=1).values


def masked_mean(states: Tensor, mask: Tensor) -> Tensor:
    return zero_padding(states, mask).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def masked_softmax(affinity: Tensor, mask: Tensor) -> Tensor:
    """Over the last axis of [text, position, position]."""
    return affinity.masked_fill(~mask[:, None], _MASKED).softmax(dim=2)


def cosines(a: Tensor, b: Tensor) -> Tensor:
    """Between every position of one text and every position of the other."""
    return functional.normalize(a, dim=-1) @ functional.normalize(b, dim=-1).mT


def align(affinity: Tensor, a: Tensor, b: Tensor, mask_a: Tensor, mask_b: Tensor) -> tuple[Tensor, Tensor]:
    """Co-attention: for each position of a text, the mean of the other text, weighted by affinity."""
    return masked_softmax(affinity, mask_b) @ b, masked_softmax(affinity.mT, mask_a) @ a


def compared(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat([a, b, a - b, a * b], dim=-1)


def perceptron(*sizes: int, dropout: float, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """The last layer is linear."""
    layers = [(nn.Dropout(dropout), nn.Linear(*shape), activation()) for shape in pairwise(sizes)]
    return nn.Sequential(*[part for layer in layers for part in layer][:-1])


class Convolution(nn.Module):
    """A 1D convolution whose output has as many positions as its input."""

    def __init__(self, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.filters = nn.Linear(width * inputs, outputs)  # Faster than Conv1d where shapes keep changing.

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        padded = functional.pad(zero_padding(states, mask), (0, 0, (self.width - 1) // 2, self.width // 2))
        return self.filters(torch.cat([padded.narrow(1, i, mask.shape[1]) for i in range(self.width)], dim=2))


class BiLstm(nn.Module):
    """Two one-way LSTMs, since torch's packed sequences miss the fast kernels on a CPU."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(inputs, hidden, batch_first=True)
        self.backwards = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        positions = torch.arange(mask.shape[1], device=mask.device)
        mirrored = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - positions, positions)[..., None]
        with torch.autocast(states.device.type, enabled=False):  # Few CPUs have an LSTM in bf16.
            backwards = self.backwards(states.float().gather(1, mirrored.expand_as(states)))[0]
            forwards = self.forwards(states.float())[0]
        return torch.cat([forwards, backwards.gather(1, mirrored.expand_as(backwards))], dim=2)


def final_states(states: Tensor, mask: Tensor) -> Tensor:
    """The last state of each direction of a `BiLstm`."""
    forwards, backwards = states.chunk(2, dim=2)
    last = forwards[torch.arange(len(states), device=mask.device), mask.sum(dim=1) - 1]
    return torch.cat([last, backwards[:, 0]], dim=1)


class CosineHead(nn.Module):
    """Log-odds from a cosine. Named classes need more than one number, so they use both vectors."""

    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        self.classes = nn.Linear(4 * size, outputs) if outputs > 1 else None
        if self.classes is None:
            self.slope, self.midpoint = nn.Parameter(torch.tensor(10.0)), nn.Parameter(torch.tensor(0.7))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        if self.classes is not None:
            return self.classes(compared(a, b))
        return self.slope * (functional.cosine_similarity(a, b)[:, None] - self.midpoint)


class TensorInteraction(nn.Module):
    """relu(uᵀMv/√size + W[u; v] + b) for each slice of M and two positions, then each slice's k largest."""

    def __init__(self, size: int, slices: int, k: int) -> None:
        super().__init__()
        self.k = k
        # Each slice starts near a dot product, which already measures similarity.
        self.tensor = nn.Parameter(torch.eye(size) + torch.randn(slices, size, size) / size**0.5)
        self.linear_a, self.linear_b = nn.Linear(size, slices), nn.Linear(size, slices, bias=False)

    def forward(self, a: Tensor, b: Tensor, mask_a: Tensor, mask_b: Tensor) -> Tensor:
        # Adam moves every entry by about the same step, so without the square root a wide M would overshoot.
        bilinear = torch.einsum("nid,sde->nsie", a / a.shape[2] ** 0.5, self.tensor) @ b[:, None].mT
        interactions = bilinear + self.linear_a(a).mT[..., None] + self.linear_b(b).mT[:, :, None]
        real = (mask_a[:, :, None] & mask_b[:, None, :])[:, None]
        # No value is below 0, so texts too short for k values are filled with 0.
        values = functional.pad((interactions.relu() * real).flatten(2), (0, self.k))
        return values.topk(self.k, dim=2).values.flatten(1)


def write_weights(path: Path, module: nn.Module) -> None:
    save_file({name: weight.contiguous() for name, weight in module.state_dict().items()}, path)


def read_weights(path: Path, module: nn.Module) -> None:
    try:
        module.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"{path.name} cannot be read: {first_line(error)}") from error
