"""Getting a search's matchers ready: the bi-encoder that finds candidates, and the one that scores them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from pairwright.core.errors import InputError
from pairwright.core.installation import has_torch
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import Language, language_of
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Embedder, SearchEmbedder
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.tables.splits import SAMPLE_SIZE

_DEFAULTS = {
    "en": "bi:sentence-transformers/all-MiniLM-L12-v2",
    "zh": "bi:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
_FOR_PASSAGES = _DEFAULTS | {"en": "bi:intfloat/e5-small-v2,query_prefix=query:,document_prefix=passage:"}
_SAMPLE = 500


def choose_retriever(
    given: MatcherLike | None, texts: Sequence[str], *, for_passages: bool = False
) -> Matcher | None:
    """None for `bm25`, which uses no embeddings."""
    if given is None and not has_torch():
        log.info("The retriever is bm25, since torch is not installed. --retriever takes an export too.")
        return None
    if given is None:
        given = (_FOR_PASSAGES if for_passages else _DEFAULTS)[sampled_language(texts)]
        log.info(f"The retriever is {given}.")
    retriever = as_matcher(given)
    if retriever.spec.kind == "bm25":
        return None
    if not isinstance(retriever, Embedder):
        raise InputError(f"{retriever.name} cannot retrieve. Name a bi-encoder, or bm25 to use no model.")
    learn_statistics(retriever, texts)
    return retriever


def sampled_language(texts: Sequence[str]) -> Language:
    return language_of(texts[:: len(texts) // _SAMPLE + 1])


def retriever_for(matcher: Matcher, given: MatcherLike | None, texts: Sequence[str]) -> Matcher | None:
    """By default, a lexical matcher needs no retriever, and a bi-encoder is its own."""
    if given is None and matcher.capabilities.lexical:
        return None
    return choose_retriever(matcher if given is None and isinstance(matcher, Embedder) else given, texts)


def embed(
    retriever: Matcher, texts: Sequence[str], role: Literal["queries", "documents"] | None = None
) -> NDArray[np.float32]:
    """Some models need a prefix for each `role`."""
    assert isinstance(retriever, Embedder)
    if role and isinstance(retriever, SearchEmbedder):
        return retriever.embed_queries(texts) if role == "queries" else retriever.embed_documents(texts)
    return retriever.embed(texts)


def check_binary(matcher: Matcher, run: Run) -> None:
    matcher.prepare(run=run)
    if matcher.classes:
        raise InputError(f"{matcher.name} answers {', '.join(matcher.classes)}, not match or no match.")


def learn_statistics(matcher: Matcher, texts: Sequence[str]) -> None:
    """A matcher that weights rare terms learns from these texts which are rare."""
    matcher.prepare([Pair(text, text) for text in texts[:: len(texts) // SAMPLE_SIZE + 1]])
