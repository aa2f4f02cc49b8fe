"""The losses of a bi-encoder, each with the training examples that it builds from the pairs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import torch
from sentence_transformers.sentence_transformer import losses
from torch.nn import functional

from pairwright.core.pair import Pair, has_grades, sides_of, texts_of
from pairwright.encoders.outputs import Prefixes

LossName = Literal["cosine", "triplet", "inbatch", "simcse", "cosent"]
Embed = Callable[[Sequence[str]], torch.Tensor]

MARGIN = 0.3


class Relations:
    """What labelled pairs say about each text: which others match it, and which do not."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._matches: dict[str, set[str]] = defaultdict(set)
        self._others: dict[str, dict[str, None]] = defaultdict(dict)  # Ordered, for seeded sampling.
        for pair in pairs:
            for text, partner in ((pair.text_a, pair.text_b), (pair.text_b, pair.text_a)):
                if pair.hard_label == 1:
                    self._matches[text].add(partner)
                else:
                    self._others[text][partner] = None

    def match(self, anchor: str, text: str) -> bool:
        """The same text, a labelled match, or a match of a match unless it is a labelled non-match."""
        if text == anchor or text in self._matches[anchor]:
            return True
        return text not in self._others[anchor] and not self._matches[anchor].isdisjoint(self._matches[text])

    def negatives(self, anchor: str) -> list[str]:
        return [text for text in self._others[anchor] if not self.match(anchor, text)]


class BiObjective:
    examples: list[Pair]

    def __init__(
        self, model: Any, pairs: Sequence[Pair], prefixes: Prefixes | None = None, margin: float = MARGIN
    ) -> None:
        self._model, self.prefixes, self._margin = model, prefixes or Prefixes(), margin
        self.examples = self._examples_of(pairs)

    def _examples_of(self, pairs: Sequence[Pair]) -> list[Pair]:
        return list(pairs)

    @property
    def texts(self) -> list[str]:
        """All that `loss` may ask to have embedded, with their prefixes."""
        return self.prefixes.texts(self.examples)

    def loss(self, batch: Sequence[Pair], embed: Embed) -> torch.Tensor:
        raise NotImplementedError

    def _prefixed(self, queries: Sequence[str], documents: Sequence[str]) -> list[str]:
        query, document = self.prefixes.query, self.prefixes.document
        return [query + text for text in queries] + [document + text for text in documents]

    def _both_sides(self, batch: Sequence[Pair], embed: Embed) -> list[torch.Tensor]:
        return list(embed(self._prefixed(*sides_of(batch))).chunk(2))


def _labels(batch: Sequence[Pair], device: torch.device) -> torch.Tensor:
    return torch.tensor([float(pair.label or 0) for pair in batch], device=device)


def _random_choice(texts: Sequence[str]) -> str:
    return texts[int(torch.randint(len(texts), ()))]


class Cosine(BiObjective):
    """Matches go to a cosine of 1, and others below the margin. A grade is itself the cosine to reach."""

    def loss(self, batch: Sequence[Pair], embed: Embed) -> torch.Tensor:
        first, second = self._both_sides(batch, embed)
        labels = _labels(batch, first.device)
        if has_grades(batch):
            return functional.mse_loss((first * second).sum(dim=1), labels)
        as_match, as_other = (
            functional.cosine_embedding_loss(
                first, second, torch.full_like(labels, sign), self._margin, reduction="none"
            )
            for sign in (1, -1)
        )
        return (labels * as_match + (1 - labels) * as_other).mean()


class Cosent(BiObjective):
    """Each pair's cosine must be above that of every pair in the batch with a lower label."""

    def loss(self, batch: Sequence[Pair], embed: Embed) -> torch.Tensor:
        vectors = self._both_sides(batch, embed)
        labels = _labels(batch, vectors[0].device)
        return losses.CoSENTLoss(self._model).compute_loss_from_embeddings(vectors, labels)


class Simcse(BiObjective):
    """Dropout makes two vectors of one text, which must be nearest to each other in the batch."""

    def _examples_of(self, pairs: Sequence[Pair]) -> list[Pair]:
        return [Pair(text, text) for text in texts_of(pairs)]

    def loss(self, batch: Sequence[Pair], embed: Embed) -> torch.Tensor:
        ranking = losses.MultipleNegativesRankingLoss(self._model)
        return ranking.compute_loss_from_embeddings(self._both_sides(batch, embed), None)


class _Anchored(BiObjective):
    """Each match is an example, with its first text as the anchor. The other pairs supply negatives."""

    def __init__(
        self, model: Any, pairs: Sequence[Pair], prefixes: Prefixes | None = None, margin: float = MARGIN
    ) -> None:
        super().__init__(model, [pair for pair in pairs if pair.hard_label == 1], prefixes, margin)
        self._relations = Relations(pairs)
        self._second_texts = [pair.text_b for pair in pairs]
        # Either text of a non-match may be drawn as a negative.
        others = [pair.text_a for pair in pairs if pair.hard_label != 1]
        anchors = [pair.text_a for pair in self.examples]
        self._texts = list(dict.fromkeys(self._prefixed(anchors, self._second_texts + others)))

    @property
    def texts(self) -> list[str]:
        return self._texts

    def loss(self, batch: Sequence[Pair], embed: Embed) -> torch.Tensor:
        anchors, candidates = [pair.text_a for pair in batch], [pair.text_b for pair in batch]
        labelled: dict[int, int] = {}
        for row, anchor in enumerate(anchors):
            if negatives := self._relations.negatives(anchor):
                labelled[row] = len(candidates)
                candidates.append(_random_choice(negatives))
        candidates.append(_random_choice(self._second_texts))  # A batch of one needs a negative too.
        vectors = embed(self._prefixed(anchors, candidates))
        allowed = [[not self._relations.match(anchor, text) for text in candidates] for anchor in anchors]
        return self._contrast(
            vectors[: len(batch)],
            vectors[len(batch) :],
            torch.tensor(allowed, device=vectors.device),
            labelled,
        )

    def _contrast(
        self, anchors: torch.Tensor, candidates: torch.Tensor, allowed: torch.Tensor, labelled: dict[int, int]
    ) -> torch.Tensor:
        """Candidate i is the match of anchor i. `allowed[i, j]` says whether j may serve as its negative.

        `labelled` gives the place of an anchor's labelled negative, where it has one.
        """
        raise NotImplementedError


class InBatch(_Anchored):
    def _contrast(
        self, anchors: torch.Tensor, candidates: torch.Tensor, allowed: torch.Tensor, labelled: dict[int, int]
    ) -> torch.Tensor:
        hidden = (~allowed).fill_diagonal_(False)
        ranking = losses.MultipleNegativesRankingLoss(
            self._model,
            similarity_fct=lambda rows, columns: (rows @ columns.T).masked_fill(hidden, -torch.inf),
        )
        parts = [anchors, candidates[: len(anchors)], candidates[len(anchors) :]]
        return ranking.compute_loss_from_embeddings(parts, None)


class Triplet(_Anchored):
    """A random negative comes from the batch, whose texts are embedded already."""

    def _contrast(
        self, anchors: torch.Tensor, candidates: torch.Tensor, allowed: torch.Tensor, labelled: dict[int, int]
    ) -> torch.Tensor:
        usable = allowed.any(dim=1)
        if not usable.any():
            return 0 * anchors.sum()
        preference = self._preference(anchors.detach() @ candidates.detach().T, labelled)
        negatives = candidates[preference.masked_fill(~allowed, -torch.inf).argmax(dim=1)]
        parts = [vectors[usable] for vectors in (anchors, candidates[: len(anchors)], negatives)]
        return losses.TripletLoss(self._model, triplet_margin=self._margin).compute_loss_from_embeddings(
            parts, None
        )

    def _preference(self, cosines: torch.Tensor, labelled: dict[int, int]) -> torch.Tensor:
        chances = torch.rand_like(cosines)
        chances[list(labelled), list(labelled.values())] = 2
        return chances


class HardTriplet(Triplet):
    """The negative is the text of the batch that the model now puts closest to the anchor."""

    def _preference(self, cosines: torch.Tensor, labelled: dict[int, int]) -> torch.Tensor:
        return cosines


OBJECTIVES: dict[LossName, type[BiObjective]] = {
    "cosine": Cosine,
    "triplet": Triplet,
    "inbatch": InBatch,
    "simcse": Simcse,
    "cosent": Cosent,
}
