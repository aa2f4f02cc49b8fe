"""DSSM: Huang et al., "Learning Deep Structured Semantic Models for Web Search" (CIKM 2013).

A bag of letter trigrams goes through three tanh layers, and the score is the cosine of the texts' vectors.

Departures: trigrams are hashed, and the bag also holds each token, so that characters and pretrained vectors
work; the bag is scaled by its size; both texts share the layers; the loss is on labels, not on clicks.
"""

from torch import Tensor, nn

from pairwright.networks.embedding import Embedding, WordHashing
from pairwright.networks.layers import CosineHead, masked_mean, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class Dssm(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        self.hashing = WordHashing(embedding)
        sizes = embedding.size, options.hidden, options.hidden
        self.layers = perceptron(*sizes, dropout=0, activation=nn.Tanh)
        self.head = CosineHead(options.hidden, outputs)
        for layer in self.layers:
            if isinstance(layer, nn.Linear):
                nn.init.orthogonal_(layer.weight)

    def encode(self, texts: Texts) -> Tensor:
        # The sum of a bag's vectors is the first layer's product with its counts.
        bag = masked_mean(self.hashing(texts), texts.mask) * texts.mask.sum(dim=1, keepdim=True).sqrt()
        return self.layers(bag.tanh()).tanh()

    def forward(self, a: Texts, b: Texts) -> Tensor:
        return self.head(self.encode(a), self.encode(b))


class DssmMatcher(NetworkMatcher):
    _architecture = Dssm
