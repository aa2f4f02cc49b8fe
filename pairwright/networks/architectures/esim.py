"""ESIM: Chen et al., "Enhanced LSTM for Natural Language Inference" (ACL 2017).

A BiLSTM encodes, attention aligns the texts, and each position is compared with its alignment. A second
BiLSTM composes those comparisons, whose mean and maximum go to a perceptron.

Departures: none from the sequential model. The paper's tree-LSTM variant, which needs a parser, is not built.
"""

import torch
from torch import Tensor, nn

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import BiLstm, align, compared, masked_max, masked_mean, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class Esim(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        hidden, dropout = options.hidden, options.dropout
        self.embedding, self.dropout = embedding, nn.Dropout(dropout)
        self.encoder, self.composer = BiLstm(embedding.size, hidden), BiLstm(hidden, hidden)
        self.projection = nn.Sequential(nn.Linear(8 * hidden, hidden), nn.ReLU(), nn.Dropout(dropout))
        self.head = perceptron(8 * hidden, hidden, outputs, dropout=dropout, activation=nn.Tanh)

    def compose(self, states: Tensor, aligned: Tensor, mask: Tensor) -> Tensor:
        composed = self.composer(self.projection(compared(states, aligned)), mask)
        return torch.cat([masked_mean(composed, mask), masked_max(composed, mask)], dim=1)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        x, y = (self.encoder(self.dropout(self.embedding(texts)), texts.mask) for texts in (a, b))
        for_x, for_y = align(x @ y.mT, x, y, a.mask, b.mask)
        return self.head(torch.cat([self.compose(x, for_x, a.mask), self.compose(y, for_y, b.mask)], dim=1))


class EsimMatcher(NetworkMatcher):
    _architecture = Esim
