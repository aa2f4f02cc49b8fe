"""DRCN: Kim, Kang and Kwak, "Semantic Sentence Matching with Densely-connected Recurrent and Co-attentive
Information" (AAAI 2019).

Each BiLSTM layer reads all that came before it: token features, earlier states, and what those aligned with
in the other text. After every second layer an autoencoder compresses this, and adds its error to the loss.

Departures: three layers by default, not five; one word vector, not a fixed and a trained one side by side;
no batch normalisation.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding, TokenFeatures
from pairwright.networks.layers import BiLstm, align, cosines, masked_max, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts


class DrcnOptions(NetworkOptions):
    blocks: PositiveInt = 3


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.lstm, self.size = BiLstm(inputs, hidden), inputs + 4 * hidden

    def forward(self, x: Tensor, y: Tensor, mask_x: Tensor, mask_y: Tensor) -> tuple[Tensor, Tensor]:
        p, q = self.lstm(x, mask_x), self.lstm(y, mask_y)
        for_p, for_q = align(cosines(p, q), p, q, mask_x, mask_y)
        return torch.cat([x, p, for_p], dim=2), torch.cat([y, q, for_q], dim=2)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.encoder, self.decoder = nn.Linear(inputs, size), nn.Linear(size, inputs)
        self.errors: list[Tensor] = []

    def forward(self, x: Tensor, y: Tensor, mask_x: Tensor, mask_y: Tensor) -> tuple[Tensor, Tensor]:
        return self.narrow(x, mask_x), self.narrow(y, mask_y)

    def narrow(self, states: Tensor, mask: Tensor) -> Tensor:
        code = self.encoder(states)
        if self.training:
            self.errors.append(functional.mse_loss(self.decoder(code[mask]), states[mask].detach()))
        return code


class Drcn(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: DrcnOptions) -> None:
        super().__init__()
        self.features, self.dropout = TokenFeatures(embedding, exact_match=True), nn.Dropout(options.dropout)
        self.layers, size = nn.ModuleList(), self.features.size
        for number in range(options.blocks):
            if number and number % 2 == 0:
                self.layers.append(Bottleneck(size, size := options.hidden))
            self.layers.append(layer := DenseLayer(size, options.hidden // 2))
            size = layer.size
        self.head = perceptron(5 * size, options.hidden, options.hidden, outputs, dropout=options.dropout)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        x, y = self.dropout(self.features(a, b)), self.dropout(self.features(b, a))
        for layer in self.layers:
            x, y = layer(x, y, a.mask, b.mask)
        p, q = masked_max(x, a.mask), masked_max(y, b.mask)
        return self.head(torch.cat([p, q, p + q, p - q, (p - q).abs()], dim=1))

    def pop_auxiliary_loss(self) -> Tensor | float:
        bottlenecks = [layer for layer in self.layers if isinstance(layer, Bottleneck)]
        errors = [layer.errors.pop() for layer in bottlenecks for _ in range(len(layer.errors))]
        return torch.stack(errors).mean() if errors else 0.0


class DrcnMatcher(NetworkMatcher):
    options_type = DrcnOptions
    _architecture = Drcn
