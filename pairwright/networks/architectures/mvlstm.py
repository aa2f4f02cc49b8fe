"""MV-LSTM: Wan et al., "A Deep Architecture for Semantic Matching with Multiple Positional Sentence
Representations" (AAAI 2016).

A BiLSTM represents the text at each position. A tensor layer compares every two positions, and a
perceptron reads the k largest values of each slice.

Departures: of the paper's three comparisons, only the tensor layer is built. k is twice its 5, as
texts that differ in one word agree in their five largest values.
"""

from pydantic import PositiveInt
from torch import Tensor, nn

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import BiLstm, TensorInteraction, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class MvLstmOptions(NetworkOptions):
    slices: PositiveInt = 5
    k: PositiveInt = 10


class MvLstm(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: MvLstmOptions) -> None:
        super().__init__()
        self.embedding, self.dropout = embedding, nn.Dropout(options.dropout)
        self.lstm = BiLstm(embedding.size, options.hidden // 2)
        self.interaction = TensorInteraction(options.hidden // 2 * 2, options.slices, options.k)
        self.head = perceptron(options.slices * options.k, options.hidden, outputs, dropout=0)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        views = [self.lstm(self.dropout(self.embedding(texts)), texts.mask) for texts in (a, b)]
        return self.head(self.interaction(*views, a.mask, b.mask))


class MvLstmMatcher(NetworkMatcher):
    options_type = MvLstmOptions
    _architecture = MvLstm
