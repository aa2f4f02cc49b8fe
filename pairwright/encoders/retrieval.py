"""What a bi-encoder learns from to search one corpus: judged queries, and phrases of the corpus itself."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch
from torch.nn import functional

from pairwright.core.pair import Pair
from pairwright.core.text import is_chinese, tokenize
from pairwright.encoders.losses import Embed
from pairwright.encoders.outputs import Prefixes

_SCALE = 20
_LONGEST_PHRASE = 5
_PHRASES_OF_A_TEXT = 3


class RetrievalObjective:
    """Each match must outscore every passage of its batch that is not known to match too.

    Where people search by keywords, a few hundred queries name few of the corpus's subjects. So a phrase of
    a passage, as long as such a query, is a query too. It matches each passage that has all its words.
    """

    def __init__(self, pairs: Sequence[Pair], texts: Sequence[str], prefixes: Prefixes) -> None:
        self._prefixes = prefixes
        self._matches: dict[str, set[str]] = defaultdict(set)
        self._negatives: dict[str, list[str]] = defaultdict(list)
        self.examples: list[tuple[str | None, str]] = []
        """A query with a match, or else a text to take phrases from."""
        for pair in pairs:
            if pair.hard_label == 1:
                self._matches[pair.text_a].add(pair.text_b)
                self.examples.append((pair.text_a, pair.text_b))
            else:
                self._negatives[pair.text_a].append(pair.text_b)
        lengths = [len(tokenize(query, "word")) for query in self._matches]
        self._lengths = [each for each in lengths if 0 < each <= _LONGEST_PHRASE]
        sampled = texts[: len(texts) * len(self._lengths) // len(lengths)]
        self._words = {text: tokenize(text, "word") for text in (*sampled, *(p.text_b for p in pairs))}
        counts = Counter(word for words in self._words.values() for word in set(words))
        self._rarity = {word: math.log((len(self._words) + 1) / count) for word, count in counts.items()}
        self.examples += [(None, text) for text in sampled]

    def _phrase(self, text: str, generator: random.Random) -> list[str]:
        """Around one of its rarer words."""
        words, length = self._words[text], generator.choice(self._lengths)
        (centre,) = generator.choices(range(len(words)), [self._rarity[word] ** 2 for word in words])
        start = max(centre - generator.randrange(length), 0)
        return words[start : start + length]

    def loss(self, batch: Sequence[int], embed: Embed) -> torch.Tensor:
        generator = random.Random(int(torch.randint(2**31, ())))
        examples = [self.examples[index] for index in batch]
        queries = list(dict.fromkeys(query for query, _ in examples if query))
        hard = [generator.choice(own) for query, _ in examples if (own := self._negatives.get(query or ""))]
        passages = list(dict.fromkeys([*(text for _, text in examples), *hard]))
        sources = [text for query, text in examples if not query] * _PHRASES_OF_A_TEXT
        phrases = {
            _joined(words): set(words) for words in (self._phrase(each, generator) for each in sources)
        }
        words = [set(self._words[text]) for text in passages]
        matches = [[text in self._matches[query] for text in passages] for query in queries]
        matches += [[own <= each for each in words] for own in phrases.values()]

        query, document = self._prefixes.query, self._prefixes.document
        vectors = embed([*(query + each for each in (*queries, *phrases)), *(document + t for t in passages)])
        scores = _SCALE * vectors[: len(matches)] @ vectors[len(matches) :].T
        is_match = torch.tensor(matches, device=scores.device)
        rivals = scores.masked_fill(is_match, -1e4).logsumexp(dim=1, keepdim=True)
        losses = (functional.softplus(rivals - scores) * is_match).sum(dim=1) / is_match.sum(dim=1)
        # The few real queries weigh as much as all the phrases.
        parts = losses.split([len(queries), len(phrases)])
        return torch.stack([part.mean() for part in parts if len(part)]).sum()


def _joined(words: Sequence[str]) -> str:
    return ("" if any(map(is_chinese, words)) else " ").join(words)
