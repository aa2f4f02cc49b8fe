"""The folder of a catalogue's index."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from pairwright.core.progress import log
from pairwright.matchers.manifest import read_array, read_json
from pairwright.search import folder as files
from pairwright.search.documents import Document
from pairwright.search.ranker import Ranker, Settings
from pairwright.search.retrieval import IntentModel, Retrieval
from pairwright.search.unanswerable import Unanswerable
from pairwright.storage.migrations import write_record
from pairwright.storage.outputs import replacing_folder
from pairwright.tables.formats.writer import write_rows

_DOCUMENTS, _INTENT_ROWS, _INTENT_WEIGHTS = "documents.jsonl", "intent_rows.npy", "intent_weights.npy"
_UNANSWERABLE, _UNANSWERABLE_VECTORS = "unanswerable.jsonl", "unanswerable.npy"
_RETIRED = "retired.jsonl"


class _Text(BaseModel):
    text: str


def save_ranker(ranker: Ranker, folder: Path) -> None:
    retrieval = ranker.retrieval
    with replacing_folder(folder, files.SETTINGS) as draft:
        _write_documents(draft / _DOCUMENTS, retrieval.documents)
        if ranker.retired:
            _write_documents(draft / _RETIRED, ranker.retired)
        if intents := retrieval.intents:
            np.save(draft / _INTENT_ROWS, intents.rows)
            np.save(draft / _INTENT_WEIGHTS, intents.weights)
        if known := ranker.unanswerable:
            write_rows(draft / _UNANSWERABLE, ["text"], ({"text": text} for text in known.texts))
            if known.vectors is not None:
                np.save(draft / _UNANSWERABLE_VECTORS, known.vectors)
        files.write_models(draft, retrieval.dense, ranker.retriever, ranker.reranker)
        contents = {"documents": len(retrieval.documents), "parts": sorted(p.name for p in draft.iterdir())}
        write_record(draft / files.SETTINGS, ranker.settings.model_copy(update=contents))


def _write_documents(path: Path, documents: Iterable[Document]) -> None:
    write_rows(path, list(Document.model_fields), (each.model_dump(mode="json") for each in documents))


def saved_documents(folder: Path) -> list[Document]:
    """With the retired ones. It reads no other part, so a damaged index does not lose its examples."""
    documents: list[Document] = []
    for path in filter(Path.is_file, (folder / _DOCUMENTS, folder / _RETIRED)):
        try:
            documents += read_json(path, Document, lines=True)
        except ValueError:
            log.warning(f"{path} is damaged, so any examples that it held are not kept.")
    return documents


def load_ranker(folder: Path) -> Ranker:
    with files.reading(folder, "catalogue", Settings) as settings:
        return _read(folder, settings)


def _read(folder: Path, settings: Settings) -> Ranker:
    parts = _check_parts(folder, settings)
    documents = read_json(folder / _DOCUMENTS, Document, lines=True)
    if not documents or settings.documents != len(documents):
        raise ValueError(f"{_DOCUMENTS} does not hold the number of rows that were saved.")
    dense, retriever, reranker = files.read_models(folder, parts)
    if dense and len(dense.vectors) != len(documents):
        raise ValueError(f"{_DOCUMENTS}, {files.VECTORS} and the retriever do not fit each other.")
    retrieval = Retrieval(documents, dense)
    if settings.recipe:
        rows, weights = read_array(folder / _INTENT_ROWS, 1), read_array(folder / _INTENT_WEIGHTS, 2)
        if weights.shape != (len(rows), len(retrieval.numbers)) or rows.max() >= len(documents):
            raise ValueError(f"{_DOCUMENTS}, {_INTENT_ROWS} and {_INTENT_WEIGHTS} do not fit each other.")
        retrieval.intents = IntentModel(settings.recipe, retrieval.examples.texts, rows, weights)
    unanswerable = _read_unanswerable(folder, retrieval) if _UNANSWERABLE in parts else None
    retired = read_json(folder / _RETIRED, Document, lines=True) if _RETIRED in parts else []
    return Ranker(retrieval, settings, retriever, reranker, unanswerable=unanswerable, retired=retired)


def _read_unanswerable(folder: Path, retrieval: Retrieval) -> Unanswerable:
    texts = [each.text for each in read_json(folder / _UNANSWERABLE, _Text, lines=True)]
    if not texts:
        raise ValueError(f"{_UNANSWERABLE} is empty.")
    if not retrieval.dense:
        return Unanswerable(texts, None, retrieval)
    vectors = read_array(folder / _UNANSWERABLE_VECTORS, 2)
    if vectors.shape != (len(texts), retrieval.dense.vectors.shape[1]):
        raise ValueError(f"{_UNANSWERABLE} and {_UNANSWERABLE_VECTORS} do not fit each other.")
    return Unanswerable(texts, vectors, retrieval)


def _check_parts(folder: Path, settings: Settings) -> set[str]:
    """Returns the names of the parts. Anything else in the folder is the user's."""
    if not settings.weights:
        raise ValueError(f"{files.SETTINGS} has no weights.")
    parts = set(settings.parts)
    if settings.reranker_weight:
        parts.add(files.RERANKER)
    by_meaning = "dense" in settings.weights or (settings.recipe and settings.recipe.meaning_share)
    if by_meaning or parts & {files.VECTORS, files.RETRIEVER}:
        parts |= {files.VECTORS, files.RETRIEVER}
    files.check_present(folder, parts)
    return parts
