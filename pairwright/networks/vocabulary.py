"""From texts to the tensors that every network reads.

Saved weights rely on the hashes here, and on `units_in_order`, staying as they are.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from zlib import crc32

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pairwright.core.pair import Pair, sides_of, texts_of
from pairwright.core.text import TokenUnit, fold, units_in_order
from pairwright.matchers.coverage import Alphabet

RANDOM_ROWS = 512
LETTER_ROWS = 4096
TRIGRAM_ROWS = 8192
_MAX_LETTERS = 16
_MIN_COUNT = 2
_MAX_LEARNED = 50_000


class Vocabulary(BaseModel):
    """No token is unknown: one that is in neither list has the random vector that its hash picks."""

    unit: TokenUnit
    pretrained: list[str] = []
    learned: list[str] = []
    """The tokens whose vectors are trained."""
    letters: str = ""
    """Those of every training token, however rare."""

    def counts(self, texts: Iterable[str]) -> Counter[str]:
        return Counter(token for text in texts for token in units_in_order(text, self.unit))

    def extended(self, counts: Counter[str]) -> "Vocabulary":
        known, room = set(self.learned), _MAX_LEARNED - len(self.learned)
        new = [token for token, count in counts.most_common() if count >= _MIN_COUNT and token not in known]
        letters = "".join(sorted(set(self.letters).union(*counts)))
        learned = [*self.learned, *new[:room]]
        return Vocabulary(unit=self.unit, pretrained=self.pretrained, learned=learned, letters=letters)

    @cached_property
    def _token_rows(self) -> tuple[dict[str, int], dict[str, int]]:
        pretrained = {token: row for row, token in enumerate(self.pretrained, 1 + 2 * RANDOM_ROWS)}
        return pretrained, {token: row for row, token in enumerate(self.learned, 1)}

    @cached_property
    def alphabet(self) -> Alphabet:
        """A new word of known letters is normal. One of other letters means another language."""
        known = set("".join([*self.pretrained, *self.learned, self.letters]))
        return Alphabet(lambda piece: known.issuperset(fold(piece)))

    def rows(self, token: str) -> tuple[int, int, int]:
        """Two rows of the fixed table and one of the learned table. Row 0 of each is all zeros."""
        pretrained, learned = self._token_rows
        if token in pretrained:
            return pretrained[token], 0, learned.get(token, 0)
        high, low = divmod(_hash(token) % RANDOM_ROWS**2, RANDOM_ROWS)
        return 1 + low, 1 + RANDOM_ROWS + high, learned.get(token, 0)


def _hash(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _letters(token: str) -> list[int]:
    return [1 + ord(letter) % (LETTER_ROWS - 1) for letter in token]


def _trigrams(token: str) -> list[int]:
    return [1 + _hash(f"#{token}#"[start : start + 3]) % (TRIGRAM_ROWS - 1) for start in range(len(token))]


class EncodedPairs:
    """Numbers each distinct token from 1, and holds its embedding rows, letters and trigrams."""

    def __init__(
        self, pairs: Sequence[Pair], vocabulary: Vocabulary, max_length: int, device: torch.device
    ) -> None:
        numbers, self.device = {"": 0}, device
        whole = {text: units_in_order(text, vocabulary.unit) for text in texts_of(pairs)}
        encoded = {
            text: torch.tensor([numbers.setdefault(token, len(numbers)) for token in tokens[:max_length]])
            for text, tokens in whole.items()
        }
        self._tokens = list(numbers)
        self._sides = [[encoded[text] for text in side] for side in sides_of(pairs)]
        self.truncated = sum(len(tokens) > max_length for tokens in whole.values())
        self.cut_pairs = sum(max(len(whole[p.text_a]), len(whole[p.text_b])) > max_length for p in pairs)
        self.lengths = [len(a) + len(b) for a, b in zip(*self._sides, strict=True)]
        self.rows = torch.tensor([(0, 0, 0), *map(vocabulary.rows, self._tokens[1:])], device=device)

    @cached_property
    def letters(self) -> Tensor:
        return self._spelled(_letters)

    @cached_property
    def trigrams(self) -> Tensor:
        return self._spelled(_trigrams)

    def _spelled(self, spell: Callable[[str], list[int]]) -> Tensor:
        spellings = [spell(token[:_MAX_LETTERS]) for token in self._tokens]
        padded = [spelling + [0] * (_MAX_LETTERS - len(spelling)) for spelling in spellings]
        return torch.tensor(padded, device=self.device)

    def batch(self, places: Sequence[int]) -> tuple["Texts", "Texts"]:
        a, b = (pad_sequence([side[i] for i in places], batch_first=True) for side in self._sides)
        return Texts(a.to(self.device), self), Texts(b.to(self.device), self)


@dataclass(frozen=True)
class Texts:
    """One side of a batch."""

    tokens: Tensor
    """[text, position], padded with 0."""
    source: EncodedPairs

    @cached_property
    def mask(self) -> Tensor:
        return self.tokens > 0

    def also_in(self, other: "Texts") -> Tensor:
        """[text, position, 1]: 1 where the paired text has the same token."""
        same = (self.tokens[:, :, None] == other.tokens[:, None, :]).any(dim=2)
        return (same & self.mask)[..., None].float()
