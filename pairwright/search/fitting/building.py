"""From a catalogue's documents to the parts of an index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairwright.candidates.retriever import embed
from pairwright.candidates.vectors import VectorIndex, Vectors
from pairwright.core.progress import log
from pairwright.matchers.base import Matcher
from pairwright.search.documents import Document, entries, has_similar_questions
from pairwright.search.fitting.doubt import estimate_doubt_threshold
from pairwright.search.fitting.examples import carry_examples
from pairwright.search.ranker import Ranker
from pairwright.search.ranking.intents import MOST_DOCUMENTS, IntentModel, choose_params
from pairwright.search.ranking.retrieval import Retrieval
from pairwright.search.ranking.settings import Settings
from pairwright.search.ranking.unanswerable import Unanswerable

_HITS_THAT_MAY_ANSWER = 3


def build_ranker(
    documents: Sequence[Document], retriever: Matcher | None, has_intents: bool, old: Ranker | None,
    *, update: bool = False,
) -> Ranker:  # fmt: skip
    """The embeddings of `old` are reused. With `update`, so are its settings and its reranker."""
    earlier = old if update else None
    settings = earlier.settings.model_copy() if earlier else Settings()
    retrieval = Retrieval(documents, VectorIndex(_vectors(documents, retriever, old)) if retriever else None)
    if has_intents and len(retrieval.numbers) > MOST_DOCUMENTS // 2:
        log.warning(f"There are over {MOST_DOCUMENTS // 2:,} intents, so no intent classifier is trained.")
    elif has_intents and len(retrieval.numbers) > 1:
        settings.recipe = settings.recipe or choose_params(retrieval.examples)
        retrieval.intents = IntentModel.solve(retrieval.examples, settings.recipe)
    if not retrieval.intents:
        settings.recipe = None
    if earlier is None or earlier.retrieval.sources != retrieval.sources:
        # The intent classifier already combines terms and embeddings.
        used = ["intents"] if retrieval.intents else retrieval.sources
        settings.weights = dict.fromkeys(used, 1 / len(used))
        if settings.threshold is not None and settings.score_from == "retrieval":
            settings.threshold = None
            log.warning("Adding or removing intents changes the scores. Give --dev to set a new threshold.")
    ranker = Ranker(retrieval, settings, retriever, earlier.reranker if earlier else None)
    settings.doubt_threshold = estimate_doubt_threshold(ranker)
    if earlier:
        ranker.unanswerable = _still_unanswerable(earlier, ranker)
    if not ranker.unanswerable:
        settings.unanswerable_margin = None
    return ranker


def update_ranker(old: Ranker, documents: Sequence[Document], has_intents: bool) -> Ranker:
    """The examples that a teacher labelled follow their entries."""
    before, after = ({(d.key, d.text) for d in entries(ds)} for ds in (old.retrieval.documents, documents))
    log.info(f"Entries added or changed: {len(after - before):,}. Gone or changed: {len(before - after):,}.")
    examples, retired = carry_examples([*old.retrieval.documents, *old.retired], documents)
    has_intents = old.settings.learns and bool(has_intents or examples or has_similar_questions(documents))
    ranker = build_ranker([*documents, *examples], old.retriever, has_intents, old, update=True)
    return replace(ranker, retired=retired)


def _still_unanswerable(old: Ranker, new: Ranker) -> Unanswerable | None:
    """Without the queries that a new or changed entry may now answer."""
    if not (known := old.unanswerable):
        return None
    before = {each.text for each in entries(old.retrieval.documents)}
    changed = {each.key for each in entries(new.retrieval.documents) if each.text not in before}
    kept = [
        row
        for row, query in enumerate(new.retrieval.retrieve(known.texts, known.vectors, _HITS_THAT_MAY_ANSWER))
        if changed.isdisjoint(each.key for each in new.shortlist(query, _HITS_THAT_MAY_ANSWER).entries)
    ]
    vectors = None if known.vectors is None else known.vectors[kept]
    return Unanswerable([known.texts[row] for row in kept], vectors, new.retrieval) if kept else None


def _vectors(documents: Sequence[Document], retriever: Matcher, old: Ranker | None) -> Vectors:
    known: dict[str, Vectors] = {}
    if old and (dense := old.retrieval.dense):
        known = dict(zip((each.text for each in old.retrieval.documents), dense.vectors, strict=True))
    new = list(dict.fromkeys(each.text for each in documents if each.text not in known))
    known.update(zip(new, embed(retriever, new, "documents"), strict=True))
    return np.stack([known[each.text] for each in documents])
