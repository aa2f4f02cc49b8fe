"""CDSSM: Shen et al., "A Latent Semantic Model with Convolutional-Pooling Structure" (CIKM 2014).

Each window of three hashed words is projected, the strongest windows are pooled, and a semantic layer gives
the vector for a cosine.

Departures: as for DSSM. The convolution reads trigrams' vectors, not their counts.
"""

from torch import Tensor, nn

from pairwright.networks.embedding import Embedding, WordHashing
from pairwright.networks.layers import Convolution, CosineHead, masked_max
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class Cdssm(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        self.hashing = WordHashing(embedding)
        self.convolution = Convolution(embedding.size, 2 * options.hidden, 3)
        self.semantic = nn.Linear(2 * options.hidden, options.hidden)
        self.head = CosineHead(options.hidden, outputs)

    def encode(self, texts: Texts) -> Tensor:
        windows = self.convolution(self.hashing(texts), texts.mask).tanh()
        return self.semantic(masked_max(windows, texts.mask)).tanh()

    def forward(self, a: Texts, b: Texts) -> Tensor:
        return self.head(self.encode(a), self.encode(b))


class CdssmMatcher(NetworkMatcher):
    _architecture = Cdssm
