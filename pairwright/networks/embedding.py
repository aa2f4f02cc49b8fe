"""Token embeddings, with optional letter and exact-match features."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pairwright.networks.layers import Convolution, masked_max
from pairwright.networks.vocabulary import LETTER_ROWS, RANDOM_ROWS, TRIGRAM_ROWS, Texts, Vocabulary

_LETTER_SIZE = 16
_SPELLING_SIZE = 32


class Embedding(nn.Module):
    """A fixed vector, pretrained or random, plus what training has added to it.

    So a word that was not in the training texts has a usual vector, the same in both texts.
    """

    fixed: Tensor

    def __init__(self, vocabulary: Vocabulary, size: int) -> None:
        super().__init__()
        self.size, self.reads_words = size, vocabulary.unit == "word"
        random_halves = torch.randn(2 * RANDOM_ROWS, size) * 0.5**0.5
        self.register_buffer("fixed", functional.pad(random_halves, (0, 0, 1, len(vocabulary.pretrained))))
        self.learned = nn.Parameter(torch.zeros(1 + len(vocabulary.learned), size))

    def set_pretrained(self, vectors: NDArray[np.float32]) -> None:
        """Rescales them like the random vectors, since the later layers expect that scale."""
        scale = float(np.sqrt(np.mean(vectors**2))) or 1.0
        self.fixed[-len(vectors) :] = torch.from_numpy(vectors / scale)

    def resize(self, vocabulary: Vocabulary) -> None:
        if missing := 1 + len(vocabulary.learned) - len(self.learned):
            self.learned = nn.Parameter(functional.pad(self.learned.detach(), (0, 0, 0, missing)))

    def forward(self, texts: Texts) -> Tensor:
        rows = texts.source.rows[texts.tokens]
        return self.fixed[rows[..., :2]].sum(dim=2) + functional.embedding(rows[..., 2], self.learned, 0)


class WordHashing(nn.Module):
    """A token's vector, plus those of a word's letter trigrams."""

    def __init__(self, embedding: Embedding) -> None:
        super().__init__()
        self.embedding = embedding
        rows = TRIGRAM_ROWS if embedding.reads_words else 0
        self.trigrams = nn.EmbeddingBag(rows, embedding.size, mode="sum", padding_idx=0) if rows else None

    def forward(self, texts: Texts) -> Tensor:
        vectors = self.embedding(texts)
        if self.trigrams is None:
            return vectors
        trigrams = texts.source.trigrams[texts.tokens].flatten(0, 1)
        parts = 1 + (trigrams > 0).sum(dim=1, keepdim=True)
        return ((vectors.flatten(0, 1) + self.trigrams(trigrams)) / parts.sqrt()).view_as(vectors)


class TokenFeatures(nn.Module):
    """A token's vector, a convolution over a word's letters, and whether the other text has the token."""

    def __init__(self, embedding: Embedding, *, spelling: bool = True, exact_match: bool) -> None:
        super().__init__()
        self.embedding, self.exact_match = embedding, exact_match
        self.spells = spelling and embedding.reads_words
        if self.spells:
            self.letters = nn.Embedding(LETTER_ROWS, _LETTER_SIZE, padding_idx=0)
            self.convolution = Convolution(_LETTER_SIZE, _SPELLING_SIZE, 3)
        self.size = embedding.size + _SPELLING_SIZE * self.spells + exact_match

    def forward(self, texts: Texts, other: Texts) -> Tensor:
        features = [self.embedding(texts)]
        if self.spells:
            distinct, places = texts.tokens.unique(return_inverse=True)
            letters = texts.source.letters[distinct]
            filtered = self.convolution(self.letters(letters), letters > 0)
            features.append(functional.embedding(places, masked_max(filtered, letters > 0).relu()))
        if self.exact_match:
            # Scaled up, since one feature among a hundred would be learned slowly.
            features.append(texts.also_in(other) * self.embedding.size**0.5)
        return torch.cat(features, dim=2)
