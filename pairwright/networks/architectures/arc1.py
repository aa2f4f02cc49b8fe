"""ARC-I: Hu et al., "Convolutional Neural Network Architectures for Matching Sentences" (NIPS 2014).

Convolution and pooling by twos alternate until each text is a vector. A perceptron reads both vectors. As in
the paper, a gate keeps padding at zero.

Departures: both texts share the convolutions; what is left after two rounds is pooled whole and standardised,
not laid out to a fixed length; the perceptron's first weights make it measure the distance between the two
vectors, which it does not discover from tens of thousands of pairs.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import Convolution, masked_max, zero_padding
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
        self.joint, self.output = nn.Linear(2 * size, 2 * size), nn.Linear(2 * size, outputs)
        with torch.no_grad():
            differences = torch.kron(torch.tensor([[1.0, -1], [-1, 1]]), torch.eye(size))
            self.joint.weight.copy_(differences * size**0.5)
            self.output.weight[0] = -4 / size
            self.output.bias[0] = 2

    def encode(self, texts: Texts) -> Tensor:
        states, mask = self.embedding(texts), texts.mask
        for convolution in self.convolutions:
            states, mask = pool_by_twos(convolution(states, mask).relu(), mask)
        pooled = masked_max(states, mask)
        return functional.normalize(pooled - pooled.mean(dim=1, keepdim=True))

    def forward(self, a: Texts, b: Texts) -> Tensor:
        return self.output(self.joint(torch.cat([self.encode(a), self.encode(b)], dim=1)).relu())


class Arc1Matcher(NetworkMatcher):
    _architecture = Arc1
