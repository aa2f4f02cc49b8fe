"""DecAtt: Parikh et al., "A Decomposable Attention Model for Natural Language Inference" (EMNLP 2016).

Attend: attention aligns each token with the other text. Compare: a perceptron reads each token beside its
alignment. Aggregate: each text's comparisons are summed, and a perceptron reads both sums.

Departures: token vectors are trained, and there is no NULL token. The optional intra-sentence attention is
not built, so word order has no effect.
"""

import torch
from torch import Tensor, nn

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import align, perceptron, zero_padding
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class DecAtt(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        hidden, dropout = options.hidden, options.dropout
        self.embedding, self.projection = embedding, nn.Linear(embedding.size, hidden, bias=False)
        self.attend = perceptron(hidden, hidden, hidden, dropout=dropout).append(nn.ReLU())
        self.compare = perceptron(2 * hidden, hidden, hidden, dropout=dropout).append(nn.ReLU())
        self.head = perceptron(2 * hidden, hidden, hidden, outputs, dropout=dropout)

    def aggregate(self, states: Tensor, aligned: Tensor, mask: Tensor) -> Tensor:
        return zero_padding(self.compare(torch.cat([states, aligned], dim=2)), mask).sum(dim=1)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        x, y = (self.projection(self.embedding(texts)) for texts in (a, b))
        for_x, for_y = align(self.attend(x) @ self.attend(y).mT, x, y, a.mask, b.mask)
        sums = [self.aggregate(x, for_x, a.mask), self.aggregate(y, for_y, b.mask)]
        return self.head(torch.cat(sums, dim=1))


class DecAttMatcher(NetworkMatcher):
    _architecture = DecAtt
