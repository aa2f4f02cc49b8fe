"""From a catalogue's documents to an index."""

from collections.abc import Sequence

import numpy as np

from pairwright.core.matchers.base import Matcher
from pairwright.core.progress import log
from pairwright.search.catalogue import Document
from pairwright.search.index import Index
from pairwright.search.intents import MOST_DOCUMENTS, IntentModel, choose_recipe
from pairwright.search.judging import observe
from pairwright.search.retrieval import Retrieval
from pairwright.search.retriever import embed
from pairwright.search.settings import Settings
from pairwright.search.vectors import VectorIndex, Vectors


def build_index(
    documents: Sequence[Document],
    retriever: Matcher | None,
    *,
    has_intents: bool,
    known: Index | None = None,
    update: bool = False,
) -> Index:
    """`known` has the same retriever, and its embeddings are reused. With `update`, so is the rest."""
    earlier = known if update else None
    settings = earlier._settings.model_copy() if earlier else Settings()
    dense = VectorIndex(_vectors(documents, retriever, known)) if retriever else None
    retrieval = Retrieval(documents, dense)
    if has_intents and len(retrieval.numbers) > MOST_DOCUMENTS // 2:
        log.warning(f"More than {MOST_DOCUMENTS // 2:,} intents are too many to learn, so each is retrieved.")
    elif has_intents and len(retrieval.numbers) > 1:
        settings.recipe = settings.recipe or choose_recipe(retrieval.examples)
        retrieval.intents = IntentModel.solve(retrieval.examples, settings.recipe)
    if not retrieval.intents:
        settings.recipe = None
    if earlier is None or earlier._retrieval.sources != retrieval.sources:
        # The model of the intents has weighed terms and meaning already.
        counted = ["intents"] if retrieval.intents else retrieval.sources
        settings.weights = dict.fromkeys(counted, 1 / len(counted))
        if settings.threshold is not None and settings.score_from == "retrieval":
            settings.threshold = None
            log.warning(
                "Scores have another scale with intents than without. Give --dev for a new threshold."
            )
    return Index(retrieval, settings, retriever, earlier._reranker if earlier else None)


def add_reranker(index: Index, reranker: Matcher) -> None:
    """Until dev says otherwise it has the last word, and its own threshold if that means anything."""
    observe(reranker, [each.text for each in index._retrieval.documents])
    threshold = reranker.threshold if reranker.calibrated or reranker.capabilities.uses_prompts else None
    changes = {"reranker_weight": 1.0, "score_from": "reranker", "threshold": threshold}
    index._reranker, index._settings = reranker, index._settings.model_copy(update=changes)


def _vectors(documents: Sequence[Document], retriever: Matcher, earlier: Index | None) -> Vectors:
    known: dict[str, Vectors] = {}
    if earlier and (dense := earlier._retrieval.dense):
        known = dict(zip((each.text for each in earlier._retrieval.documents), dense.vectors, strict=True))
    new = list(dict.fromkeys(each.text for each in documents if each.text not in known))
    known.update(zip(new, embed(retriever, new, "documents"), strict=True))
    return np.stack([known[each.text] for each in documents])
