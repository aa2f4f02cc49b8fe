"""ARC-I: Hu et al., "Convolutional Neural Network Architectures for Matching Sentences" (NIPS 2014).

Convolution and pooling by twos alternate until each text is a vector. A perceptron reads both vectors. As in
the paper, a gate keeps padding at zero.

Departures: both texts share the convolutions; what is left after two rounds is pooled whole, not laid out to
a fixed length; the perceptron starts out reading the vectors' difference, or little data teaches it nothing.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import Convolution, masked_max, perceptron, zero_padding
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


def pool_by_twos(states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """For states that are never negative."""
    return functional.max_pool1d(zero_padding(states, mask).mT, 2, ceil_mode=True).mT, mask[:, ::2]


class Arc1(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        self.embedding, size = embedding, 2 * options.hidden
        self.convolutions = nn.ModuleList([Convolution(embedding.size, size, 3), Convolution(size, size, 3)])
        self.joint = nn.Linear(2 * size, size)
        self.head = perceptron(size, outputs, dropout=options.dropout)
        with torch.no_grad():
            self.joint.weight[:, size:] = -self.joint.weight[:, :size]

    def encode(self, texts: Texts) -> Tensor:
        states, mask = self.embedding(texts), texts.mask
        for convolution in self.convolutions:
            states, mask = pool_by_twos(convolution(states, mask).relu(), mask)
        return masked_max(states, mask)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        return self.head(self.joint(torch.cat([self.encode(a), self.encode(b)], dim=1)).relu())


class Arc1Matcher(NetworkMatcher):
    _architecture = Arc1
