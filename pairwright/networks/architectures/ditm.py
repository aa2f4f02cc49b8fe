"""DITM: the deep interaction text matching model of Yu, Xue and Jiang (基于深度交互的文本匹配模型研究).

Word, letter and exact-match features pass several times through a block of convolution with self-attention,
co-attention and gated fusion. Convolutions of several widths are then pooled for a perceptron.

Departures: half the paper's widths by default; the affinity is a scaled dot product; a later block reads the
token features beside the block before; a ranking score is not squashed by tanh, so that it stays log-odds.
"""

from typing import Self

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding, TokenFeatures
from pairwright.networks.layers import Convolution, align, compared, masked_max, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class DitmOptions(NetworkOptions):
    hidden: int = Field(default=64, ge=4)
    """Filters of a convolution. Self-attention is twice as wide."""
    blocks: PositiveInt = 2
    heads: NonNegativeInt = 4
    widths: NonNegativeInt = 3
    spelling: bool = True
    exact_match: bool = True

    @model_validator(mode="after")
    def _check_heads_divide_width(self) -> Self:
        if self.heads and 2 * self.hidden % self.heads:
            raise ValueError(f"heads={self.heads} must divide twice hidden, which is {2 * self.hidden}")
        return self


class Encoder(nn.Module):
    """With heads=0, the convolution is wider, so that the output has the same size."""

    def __init__(self, inputs: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.convolution = Convolution(inputs, hidden if heads else 3 * hidden, 3)
        if heads:
            self.projections = nn.Linear(hidden + inputs, 6 * hidden)
            self.mix = nn.Linear(2 * hidden, 2 * hidden)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        local = self.convolution(states, mask).relu()
        if not self.heads:
            return local
        projected = self.projections(torch.cat([local, states], dim=2)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        return torch.cat([local, self.mix(attended.transpose(1, 2).flatten(2))], dim=2)


class GatedFusion(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(3 * size, 3 * size)

    def forward(self, states: Tensor, aligned: Tensor) -> Tensor:
        joined = torch.cat([states, aligned, states * aligned], dim=2)
        fused, state_gate, fusion_gate = self.linear(joined).chunk(3, dim=2)
        return state_gate.sigmoid() * states + fusion_gate.sigmoid() * fused.tanh()


class DitmBlock(nn.Module):
    def __init__(self, inputs: int, options: DitmOptions) -> None:
        super().__init__()
        self.encoder = Encoder(inputs, options.hidden, options.heads)
        self.fusion = GatedFusion(3 * options.hidden)

    def forward(self, x: Tensor, y: Tensor, mask_x: Tensor, mask_y: Tensor) -> list[Tensor]:
        x, y = self.encoder(x, mask_x), self.encoder(y, mask_y)
        return list(map(self.fusion, (x, y), align(x @ y.mT / x.shape[2] ** 0.5, x, y, mask_x, mask_y)))


class Ditm(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: DitmOptions) -> None:
        super().__init__()
        hidden, self.dropout = options.hidden, nn.Dropout(options.dropout)
        self.features = TokenFeatures(embedding, spelling=options.spelling, exact_match=options.exact_match)
        sizes = [self.features.size + 3 * hidden * bool(number) for number in range(options.blocks)]
        self.blocks = nn.ModuleList(DitmBlock(size, options) for size in sizes)
        self.views = nn.ModuleList(
            Convolution(3 * hidden, hidden, 1 + each) for each in range(options.widths)
        )
        self.head = perceptron(
            4 * hidden * (options.widths or 3), 2 * hidden, outputs, dropout=options.dropout
        )

    def pool(self, states: Tensor, mask: Tensor) -> Tensor:
        views = [view(states, mask).relu() for view in self.views] or [states]
        return masked_max(torch.cat(views, dim=2), mask)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        first_x, first_y = self.dropout(self.features(a, b)), self.dropout(self.features(b, a))
        x, y = first_x[..., :0], first_y[..., :0]
        for block in self.blocks:
            x, y = block(torch.cat([first_x, x], dim=2), torch.cat([first_y, y], dim=2), a.mask, b.mask)
        return self.head(compared(self.pool(x, a.mask), self.pool(y, b.mask)))


class DitmMatcher(NetworkMatcher):
    options_type = DitmOptions
    _architecture = Ditm
