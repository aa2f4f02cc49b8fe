"""BiMPM: Wang, Hamza and Florian, "Bilateral Multi-Perspective Matching for Natural Language Sentences"
(IJCAI 2017).

A BiLSTM encodes. In each direction, every position of each text is matched against the other text in four
ways, each by several weighted cosines. A second BiLSTM sums up the matches for a perceptron.

Departures: a convolution, not an LSTM, reads a word's letters.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from pairwright.networks.embedding import Embedding, TokenFeatures
from pairwright.networks.layers import BiLstm, cosines, final_states, perceptron, zero_padding
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class BimpmOptions(NetworkOptions):
    perspectives: PositiveInt = 10


def perspective_cosines(a: Tensor, b: Tensor, weights: Tensor) -> Tensor:
    """[text, position, perspective]: the cosine of two states, once each feature is weighted."""
    squares = weights.square().T
    lengths = (a.square() @ squares) * (b.square() @ squares)
    return (a * b) @ squares * lengths.clamp(min=1e-12).rsqrt()


class Matching(nn.Module):
    """For one direction of the BiLSTM."""

    def __init__(self, size: int, perspectives: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(4, perspectives, size) / size**0.5)

    def forward(self, states: Tensor, other: Tensor, final: Tensor, mask: Tensor) -> Tensor:
        """`final` and `mask` are the other text's."""
        full, pooling, attentive, max_attentive = self.weights
        affinity = cosines(states, other)
        nearest = affinity.masked_fill(~mask[:, None], -2).argmax(dim=2)
        each = cosines(states[:, None] * pooling[:, None], other[:, None] * pooling[:, None])
        matches = [
            perspective_cosines(states, final[:, None], full),
            each.masked_fill(~mask[:, None, None], -2).max(dim=3).values.mT,
            # The paper divides this sum by the affinities' total, which could only flip a cosine's sign.
            perspective_cosines(states, affinity @ zero_padding(other, mask), attentive),
            perspective_cosines(states, other.gather(1, nearest[..., None].expand_as(states)), max_attentive),
        ]
        return torch.cat(matches, dim=2)


class Bimpm(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: BimpmOptions) -> None:
        super().__init__()
        hidden = options.hidden // 2
        self.features, self.dropout = TokenFeatures(embedding, exact_match=False), nn.Dropout(options.dropout)
        self.context = BiLstm(self.features.size, hidden)
        self.directions = nn.ModuleList(Matching(hidden, options.perspectives) for _ in range(2))
        self.aggregation = BiLstm(8 * options.perspectives, hidden)
        self.head = perceptron(4 * hidden, 2 * hidden, outputs, dropout=options.dropout, activation=nn.Tanh)

    def match(self, states: Tensor, other: Tensor, mask: Tensor, other_mask: Tensor) -> Tensor:
        halves = (whole.chunk(2, dim=-1) for whole in (states, other, final_states(other, other_mask)))
        matches = [way(*parts, other_mask) for way, *parts in zip(self.directions, *halves, strict=True)]
        return final_states(self.aggregation(torch.cat(matches, dim=2), mask), mask)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        x, y = (self.context(self.dropout(self.features(p, q)), p.mask) for p, q in ((a, b), (b, a)))
        return self.head(torch.cat([self.match(x, y, a.mask, b.mask), self.match(y, x, b.mask, a.mask)], 1))


class BimpmMatcher(NetworkMatcher):
    options_type = BimpmOptions
    _architecture = Bimpm
