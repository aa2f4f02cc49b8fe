"""RE2: Yang et al., "Simple and Effective Text Matching with Richer Alignment Features" (ACL 2019).

Each block encodes by convolution, aligns the texts on its input and its encoding together, and fuses each
position with what it aligned with in three ways. A later block reads the embeddings beside the sum of the two
blocks before it.

Departures: no weight normalisation.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import Convolution, align, compared, masked_max, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class Re2Options(NetworkOptions):
    blocks: PositiveInt = 2


def dense(inputs: int, outputs: int) -> nn.Sequential:
    linear = nn.Linear(inputs, outputs)
    nn.init.kaiming_normal_(linear.weight)
    return nn.Sequential(linear, nn.GELU())


class Fusion(nn.Module):
    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.views = nn.ModuleList(dense(2 * inputs, hidden) for _ in range(3))
        self.joint = nn.Sequential(nn.Dropout(dropout), dense(3 * hidden, hidden))

    def forward(self, states: Tensor, aligned: Tensor) -> Tensor:
        others = zip(self.views, (aligned, states - aligned, states * aligned), strict=True)
        return self.joint(torch.cat([view(torch.cat([states, other], dim=2)) for view, other in others], 2))


class Re2Block(nn.Module):
    def __init__(self, inputs: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList([Convolution(inputs, hidden, 3), Convolution(hidden, hidden, 3)])
        self.projection = dense(inputs + hidden, hidden)
        self.temperature = nn.Parameter(torch.tensor(hidden**-0.5))
        self.fusion = Fusion(inputs + hidden, hidden, dropout)

    def encode(self, states: Tensor, mask: Tensor) -> Tensor:
        encoded = states
        for convolution in self.convolutions:
            encoded = functional.gelu(convolution(encoded, mask))
        return torch.cat([states, encoded], dim=2)

    def forward(self, x: Tensor, y: Tensor, mask_x: Tensor, mask_y: Tensor) -> list[Tensor]:
        x, y = self.encode(x, mask_x), self.encode(y, mask_y)
        affinity = self.projection(x) @ self.projection(y).mT * self.temperature
        return list(map(self.fusion, (x, y), align(affinity, x, y, mask_x, mask_y)))


def augmented_residual(embedded: Tensor, outputs: list[Tensor]) -> Tensor:
    """A block's input, given the outputs of those before it."""
    recent = outputs[-2:]
    return torch.cat([embedded, sum(recent[1:], recent[0]) / len(recent) ** 0.5], 2) if recent else embedded


class Re2(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: Re2Options) -> None:
        super().__init__()
        hidden, dropout = options.hidden, options.dropout
        self.embedding, self.dropout = embedding, nn.Dropout(dropout)
        sizes = [embedding.size + hidden * bool(number) for number in range(options.blocks)]
        self.blocks = nn.ModuleList(Re2Block(size, hidden, dropout) for size in sizes)
        self.head = perceptron(4 * hidden, hidden, outputs, dropout=dropout, activation=nn.GELU)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        x, y = (self.dropout(self.embedding(texts)) for texts in (a, b))
        xs: list[Tensor] = []
        ys: list[Tensor] = []
        for block in self.blocks:
            p, q = block(augmented_residual(x, xs), augmented_residual(y, ys), a.mask, b.mask)
            xs, ys = [*xs, p], [*ys, q]
        return self.head(compared(masked_max(xs[-1], a.mask), masked_max(ys[-1], b.mask)))


class Re2Matcher(NetworkMatcher):
    options_type = Re2Options
    _architecture = Re2
