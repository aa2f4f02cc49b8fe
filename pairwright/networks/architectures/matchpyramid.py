"""MatchPyramid: Pang et al., "Text Matching as Image Recognition" (AAAI 2016).

The cosines between all tokens are an image. A 5×5 convolution, pooling to a fixed size whatever the texts'
lengths, a 3×3 convolution and more pooling lead to a perceptron.

Departures: of the paper's three kinds of image, only the cosine is built.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import cosines, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts

_POOLED = 10


def dynamic_pool(images: Tensor, mask_a: Tensor, mask_b: Tensor, side: int) -> Tensor:
    """Cuts the real part of each image into side × side cells, and keeps each cell's largest value."""
    # On Apple silicon, adaptive pooling is wrong for sizes that do not divide.
    source = images.cpu() if images.device.type == "mps" else images
    sizes = zip(source.unbind(), mask_a.sum(dim=1).tolist(), mask_b.sum(dim=1).tolist(), strict=True)
    pooled = [functional.adaptive_max_pool2d(each[:, :i, :j], (side, side)) for each, i, j in sizes]
    return torch.stack(pooled).to(images.device)


class MatchPyramid(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        self.embedding = embedding
        self.first, self.second = nn.Conv2d(1, 8, 5, padding=2), nn.Conv2d(8, 16, 3, padding=1)
        self.head = perceptron(16 * (_POOLED // 2) ** 2, options.hidden, outputs, dropout=options.dropout)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        image = cosines(self.embedding(a), self.embedding(b))  # Padding has no vector, and so a cosine of 0.
        pooled = dynamic_pool(self.first(image[:, None]).relu(), a.mask, b.mask, _POOLED)
        return self.head(functional.max_pool2d(self.second(pooled).relu(), 2).flatten(1))


class MatchPyramidMatcher(NetworkMatcher):
    _architecture = MatchPyramid
