"""ARC-II: Hu et al., "Convolutional Neural Network Architectures for Matching Sentences" (NIPS 2014).

The first layer reads a window of each text together, for every two windows. Pooling by two-by-twos and 2D
convolution then alternate over that grid, and a perceptron reads what is left. A gate keeps padding at zero.

Departures: the first layer starts with the same weights for both texts and a low bias, so that it
is active where their tokens agree. The second starts as a sum of those filters. A random start learns less.
"""

import math

from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.embedding import Embedding
from pairwright.networks.layers import Convolution, perceptron
from pairwright.networks.matcher import Network, NetworkMatcher, NetworkOptions
from pairwright.networks.vocabulary import Texts

_ROUNDS = 3
_INITIAL_STD = 3.0
_FEW_FILTERS = 64
_LEAST_LENGTH = 64


class Arc2(Network):
    def __init__(self, embedding: Embedding, outputs: int, options: NetworkOptions) -> None:
        super().__init__()
        self.embedding, wide, narrow = embedding, options.hidden, options.hidden // 4
        self.window_a, self.window_b = (Convolution(embedding.size, wide, 3) for _ in range(2))
        centre = self.window_a.filters.weight.unflatten(1, (3, -1))[:, 1]
        nn.init.normal_(centre, std=_INITIAL_STD / embedding.size**0.5)
        nn.init.constant_(self.window_a.filters.bias, -1.5 * _INITIAL_STD)
        # On a small vocabulary, most filters with that bias are never active, and so get no gradient.
        # A wide layer has enough left, and is more accurate when sparse. A narrow one needs some without it.
        if wide < _FEW_FILTERS:
            nn.init.zeros_(self.window_a.filters.bias[: wide // 4])
        self.window_b.load_state_dict(self.window_a.state_dict())
        second, third = (nn.Conv2d(size, narrow, 3, padding=1) for size in (wide, narrow))
        nn.init.uniform_(second.weight[:, :, 1, 1], 0, 2 / wide)
        self.convolutions = nn.ModuleList([second, third])
        self.side = math.ceil((options.max_length or _LEAST_LENGTH) / 2**_ROUNDS)
        self.head = perceptron(narrow * self.side**2, wide, outputs, dropout=options.dropout)

    def forward(self, a: Texts, b: Texts) -> Tensor:
        # One filter over two windows side by side is the sum of a filter over each.
        rows, columns = self.window_a(self.embedding(a), a.mask), self.window_b(self.embedding(b), b.mask)
        grid = (rows[:, :, None] + columns[:, None]).permute(0, 3, 1, 2)
        real = (a.mask[:, :, None] & b.mask[:, None, :])[:, None]
        for convolution in (nn.Identity(), *self.convolutions):
            grid = functional.max_pool2d(convolution(grid) * real, 2, ceil_mode=True).relu()
            real = real[..., ::2, ::2]
        missing_rows, missing_columns = (self.side - size for size in grid.shape[2:])
        return self.head(functional.pad(grid, (0, missing_columns, 0, missing_rows)).flatten(1))


class Arc2Matcher(NetworkMatcher):
    _architecture = Arc2
    _length_range = (_LEAST_LENGTH, 512)  # Its perceptron has weights for each cell of the largest grid.
