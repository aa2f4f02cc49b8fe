"""Where each key of an earlier catalogue stands in the edited one. Examples and labels follow it there."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pairwright.core.text import canonical, fold
from pairwright.search.documents import Document, entries
from pairwright.tables.ids import unpadded_key

KeyTexts = Mapping[str, Sequence[str]]
"""The texts of each key's entries."""

_REMOVED = "(removed) "
_NUMBER = re.compile(r"\d+(\.\d+)*(e\+\d+)?")
_WORD_BREAK = re.compile(r"[\s_-]")


def texts_by_key(documents: Iterable[Document]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for entry in entries(documents):
        texts[entry.key].append(entry.text)
    return dict(texts)


def key_moves(before: KeyTexts, after: KeyTexts, *, by_id: bool = True) -> dict[str, str]:
    """The new key for each old one.

    A key goes where most of its texts are. If none is left, it was reworded and keeps its id, however that
    is now spelled, unless another key has moved there. Otherwise it was removed. It then gets a key that is
    not in `after`, so that a later entry with its id inherits nothing.
    """
    owners = defaultdict(list)
    for key, texts in after.items():
        for text in set(map(canonical, texts)):
            owners[text].append(key)
    moves = {}
    for key, texts in before.items():
        if votes := Counter(owner for text in texts for owner in owners.get(canonical(text), ())):
            moves[key] = _likeliest(key, texts, votes, after)
    taken, spellings = set(moves.values()), defaultdict(list)
    # An id that both catalogues have is no new spelling of another.
    for key in after.keys() - before.keys():
        spellings[_spelling(key)].append(key)
    for key in before.keys() - moves.keys():
        same = [key] if key in after else spellings.get(_spelling(key), [])
        is_reworded = by_id and len(same) == 1 and same[0] not in taken
        moves[key] = same[0] if is_reworded else _REMOVED + before[key][0]
    return moves


def _likeliest(key: str, texts: Sequence[str], votes: Counter[str], after: KeyTexts) -> str:
    """Among keys with as many of its texts, its own id wins, and then the very same wording."""

    def rank(owner: str) -> tuple[int, bool, bool, bool]:
        is_verbatim = not set(texts).isdisjoint(after[owner])
        return votes[owner], owner == key, _spelling(owner) == _spelling(key), is_verbatim

    return max(votes, key=rank)


def _spelling(key: str) -> str:
    """Each number in it follows the rule for ids. People also write `Lost card` for `lost_card`."""
    return _WORD_BREAK.sub("", _NUMBER.sub(lambda number: unpadded_key(number[0]), fold(key)))
