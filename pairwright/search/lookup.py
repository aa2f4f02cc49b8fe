"""Finding an entry that a person has in mind, by its id or by words of its question or its answer."""

from pairwright.core.text import fold
from pairwright.search.documents import Document, entries
from pairwright.search.ranker import Ranker


def look_up(ranker: Ranker, text: str, count: int) -> list[Document]:
    """One entry for each key. Those that hold every word, or else the index's hits. Nothing is reranked."""
    words, catalogue = fold(text).split(), entries(ranker.retrieval.documents)

    def holds_words(entry: Document) -> bool:
        cells = (str(cell) for cell in entry.fields.values() if cell is not None)
        whole = fold(" ".join([entry.key, entry.text, *cells]))
        return all(word in whole for word in words)

    hits = ranker.shortlist(next(ranker.retrieve([text], count)), count).entries
    by_id = [each for each in catalogue if fold(each.key) == fold(text)]
    found: dict[str, Document] = {}
    for entry in [*by_id, *filter(holds_words, (*hits, *catalogue))] or hits:
        found.setdefault(entry.key, entry)
    return list(found.values())[:count]
