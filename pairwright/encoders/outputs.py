"""What encoders do around their network, in torch or ONNX: prefixes before it, and scores after it.

Nothing here imports torch.
"""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.scores import Scores, plain_scores
from pairwright.core.usage import counted
from pairwright.matchers.calibration import probabilities_of
from pairwright.matchers.coverage import Coverage, CutScores, TokenizingMatcher, quoted
from pairwright.matchers.spec import Options
from pairwright.storage.migrations import read_record, write_record

UNPOOLED = "unpooled_tokens"
"""The input that tells a network how many tokens to leave out of each text's pooling."""
_FILE = "prefixes.json"

Vectors = NDArray[np.float32]

_MOST_TEXTS_KEPT = 100_000
_TEXTS_AT_ONCE = 2048


class PrefixOptions(Options):
    prefix: str | None = None
    """For every text, unless one of the next two replaces it."""
    query_prefix: str | None = None
    document_prefix: str | None = None


class Prefixes(BaseModel):
    """What a bi-encoder puts before each text."""

    default: str = ""
    query: str = ""
    document: str = ""
    unpooled: dict[str, int] = {}
    """For a model whose pooling leaves the prefix out: how many tokens each prefix takes."""

    @classmethod
    def of_model(cls, prompts: Mapping[str, str], default_name: str | None) -> Self:
        """From the prompts of a sentence-transformers model."""
        default = prompts.get(default_name or "", "")
        document = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), default)
        return cls(default=default, query=prompts.get("query") or default, document=document)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return read_record(folder / _FILE, cls)

    def write(self, folder: Path) -> None:
        write_record(folder / _FILE, self)

    def overridden(self, options: PrefixOptions) -> Self:
        given = {"default": None, "query": options.query_prefix, "document": options.document_prefix}
        chosen = {role: options.prefix if own is None else own for role, own in given.items()}
        return self.model_copy(
            update={role: _spaced(text) for role, text in chosen.items() if text is not None}
        )

    def sides(self, pair: Pair) -> tuple[str, str]:
        """The first text is the query, and the second the document."""
        return self.query + pair.text_a, self.document + pair.text_b

    def texts(self, pairs: Sequence[Pair]) -> list[str]:
        """Each distinct text once, with its prefix."""
        return list(dict.fromkeys(text for pair in pairs for text in self.sides(pair)))

    def unpooled_tokens(self, text: str) -> int:
        return unpooled_tokens(text, self.unpooled)


def unpooled_tokens(text: str, by_prefix: Mapping[str, int]) -> int:
    return max((count for prefix, count in by_prefix.items() if text.startswith(prefix)), default=0)


def _spaced(prefix: str) -> str:
    """A spec drops the space at the end of `query: `. Chinese needs none."""
    return f"{prefix} " if prefix[-1:].strip() and prefix[-1].isascii() else prefix


def scores_of_logits(logits: NDArray[Any]) -> Scores:
    """A single column is the log-odds of a match. Several are the logits of named classes."""
    probabilities = probabilities_of(logits.astype(np.float64))
    if logits.shape[1] == 1:
        return plain_scores(probabilities[:, 0])
    return Scores(scores=probabilities[:, 0], errors=[None] * len(logits), probabilities=probabilities)


class CosineMatcher(TokenizingMatcher):
    """Within one stream, a text that recurs is embedded once."""

    @property
    def prefixes(self) -> Prefixes:
        raise NotImplementedError

    def vectors(self, texts: Sequence[str]) -> tuple[Vectors, list[bool]]:
        """Of texts that have their prefixes already, and whether each was cut."""
        raise NotImplementedError

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text, read with the model's default prefix.

        A text that is mostly outside the vocabulary gets zeros, and so is like no other.
        """
        return self._embed(texts, self.prefixes.default, "text")

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """As it reads the first text of a pair."""
        return self._embed(texts, self.prefixes.query, "search text")

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        """As it reads the second text of a pair."""
        return self._embed(texts, self.prefixes.document, "document")

    @cached_property
    def _embedded(self) -> dict[str, Coverage]:
        return {}

    @cached_property
    def _unread(self) -> set[str]:
        return set()

    def _embed(self, texts: Sequence[str], prefix: str, noun: str) -> Vectors:
        """Warns about cut and unknown texts only once, since a service calls this for each request."""
        parts, cut, is_long = [], 0, len(texts) > _TEXTS_AT_ONCE
        with progress("Embedding", len(texts)) if is_long else nullcontext(int) as advance:
            for start in range(0, len(texts) or 1, _TEXTS_AT_ONCE):
                vectors, flags = self.vectors([prefix + t for t in texts[start : start + _TEXTS_AT_ONCE]])
                parts.append(vectors)
                cut += sum(flags)
                advance(len(flags))
        coverage = self._embedded.setdefault(noun, Coverage(self.name))
        announced = coverage.cut
        self._count_coverage(coverage, len(texts), cut)
        if not announced:
            coverage.announce(noun)
        found = np.concatenate(parts)
        if unknown := self.unknown_texts(texts):
            found[[text in unknown for text in texts]] = 0
            if noun not in self._unread:
                self._unread.add(noun)
                log.warning(
                    f"{self.name} gives no meaning to {counted(len(unknown), noun)} mostly outside its "
                    f"vocabulary, such as {quoted(min(unknown))}."
                )
        return found

    def score_batch(self, pairs: list[Pair]) -> Scores:
        return self._cosines(OrderedDict(), pairs)

    def _batch_scorer(self) -> Callable[[list[Pair]], Scores]:
        return partial(self._cosines, OrderedDict())

    def _cosines(self, known: OrderedDict[str, tuple[Vectors, bool]], pairs: list[Pair]) -> Scores:
        texts = self.prefixes.texts(pairs)
        new = [text for text in texts if text not in known]
        vectors, cut = self.vectors(new)
        # A copy, since a view would keep its whole chunk in memory.
        known.update(zip(new, zip(map(np.copy, vectors), cut, strict=True), strict=True))
        rows = [(known[a], known[b]) for a, b in map(self.prefixes.sides, pairs)]
        scores = CutScores.of(
            plain_scores([float(a @ b) for (a, _), (b, _) in rows]), sum(a or b for (_, a), (_, b) in rows)
        )
        for text in texts:
            known.move_to_end(text)
        while len(known) > _MOST_TEXTS_KEPT:
            known.popitem(last=False)
        return scores
