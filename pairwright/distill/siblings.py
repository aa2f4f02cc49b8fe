"""Words that stand in the same places, such as 花呗 and 借呗, found in the pool's own texts."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice, pairwise

import numpy as np
from scipy import sparse

from pairwright.core.contrasts import NEGATION
from pairwright.core.rules import Rule, plain
from pairwright.core.scores import Floats
from pairwright.core.text import dictionary_words, is_chinese

_RUNS = re.compile(r"([\u3400-\u9fff]+)|((?:[^\W\u2e80-\U0010ffff]|['’])+(?:\+\+|#)?)")
_GRAMMAR = frozenset(
    """
    a an the this that these those some any my your our his her its their i you we he she it they me us them
    is are was were be been being am do does did have has had can could will would should may might must shall
    what which who why how when where of for with at by as and or but if so there about in to please
    from on just
    的 地 得 了 着 过 吗 呢 吧 啊 呀 啦 么 嘛 哦 我 你 他 她 它 我们 这 那 这个 那个 是 有 在 和 与 都
    也 就 又 要 会 能 可以 怎么 怎样 怎么样 如何 什么 为什么 为啥
    为何 咋 哪 哪里 哪个 哪些 请问 一下 里 个
    """.split()  # noqa: SIM905
)
_FEWEST_TEXTS = 6
_MOST_IN_A_PLACE = 40
_MOST_COMPARED = 1500
_MOST_SWAPS_OF_A_WORD = 8
_FEWEST_TO_JOIN, _SHARE_TO_JOIN = 5, 0.5
_MOST_WORDS = 60
"""Of a text."""


def find_siblings(pairs: Sequence[tuple[str, str]], count: int) -> list[tuple[Rule, float]]:
    """The likeliest to matter first, each with its merit.

    Two words rank high if they are common, have like neighbours and seldom share a text. A word that names a
    subject is mostly on both sides of a pair, and one that a paraphrase would replace is not, so that counts.
    """
    distinct = list(dict.fromkeys(text for pair in pairs for text in pair))
    texts = _with_new_words([_words(text) for text in distinct])
    holders = Counter(word for each in texts for word in dict.fromkeys(each))
    common = (word for word, found in holders.most_common() if found >= _FEWEST_TEXTS and _has_meaning(word))
    if len(words := sorted(islice(common, _MOST_COMPARED))) < 2:
        return []
    held = _counts(words, ((word, number) for number, each in enumerate(texts) for word in set(each)))
    sizes, words_of = held.sum(axis=1), dict(zip(distinct, map(set, texts), strict=True))
    apart = 1 - (held @ held.T).toarray() / np.minimum.outer(sizes, sizes)
    staying = _staying([(words_of[a], words_of[b]) for a, b in pairs])
    worth = sizes**0.25 * [staying[word] for word in words]
    merits = (_likeness(words, texts) * apart) ** 2 * np.sqrt(_shared_places(words, texts) + 0.2)
    merits = np.triu(merits * np.outer(worth, worth), 1).round(9)  # Rounding errors must not break ties.
    found, uses = list[tuple[Rule, float]](), Counter[str]()
    for place in np.argsort(-merits, axis=None, kind="stable")[: np.count_nonzero(merits)]:
        swap = words[place // len(words)], words[place % len(words)]
        if max(uses[word] for word in swap) < _MOST_SWAPS_OF_A_WORD and not _are_one_word(*swap):
            found.append((swap, float(merits.flat[place])))
            uses.update(swap)
            if len(found) == count:
                break
    return found


def _are_one_word(first: str, second: str) -> bool:
    """As in note and notes, or 还 and 还款."""
    short, long = sorted((first, second), key=len)
    return short in long if len(short) == 1 else long.removeprefix(short) in ("s", "es", "d", "ed", "ing")


def _words(text: str) -> list[str]:
    runs = _RUNS.findall(plain(text))
    return [word for han, other in runs for word in (dictionary_words(han) if han else [other])][:_MOST_WORDS]


def _has_meaning(word: str) -> bool:
    """Numbers and negations have edits of their own."""
    is_short = len(word) < 2 and not is_chinese(word)
    return not (word in _GRAMMAR or is_short or NEGATION.search(word) or re.search(r"^\d|['’]", word))


def _with_new_words(texts: list[list[str]]) -> list[list[str]]:
    """Joins the characters that nearly always come together: the dictionary lacks names such as 花呗."""
    for longest in (1, 2):
        singles = Counter(word for words in texts for word in words)
        joined = {
            (first, second)
            for (first, second), count in Counter(two for words in texts for two in pairwise(words)).items()
            if count >= max(_FEWEST_TO_JOIN, _SHARE_TO_JOIN * min(singles[first], singles[second]))
            and len(first + second) == longest + 1
            and (longest == 1 or count >= _SHARE_TO_JOIN * max(singles[first], singles[second]))
            and all(is_chinese(word) and _has_meaning(word) for word in (first, second))
        }
        texts = [_joining(words, joined) for words in texts] if joined else texts
    return texts


def _joining(words: list[str], joined: set[tuple[str, str]]) -> list[str]:
    result: list[str] = []
    for word in words:
        if result and (result[-1], word) in joined:
            result[-1] += word
        else:
            result.append(word)
    return result


def _counts(words: list[str], found: Iterable[tuple[str, Hashable]]) -> sparse.csr_array:
    """How often each of the words is found with each context."""
    rows, columns = {word: row for row, word in enumerate(words)}, dict[Hashable, int]()
    cells = [
        (rows[word], columns.setdefault(context, len(columns))) for word, context in found if word in rows
    ]
    return sparse.csr_array((np.ones(len(cells)), tuple(np.array(cells).T)), (len(words), len(columns)))


def _windows(texts: list[list[str]]) -> Iterator[list[str]]:
    """Each word, in the middle of five."""
    for words in texts:
        padded = ["", "", *words, "", ""]
        yield from (padded[at : at + 5] for at in range(len(words)))


def _likeness(words: list[str], texts: list[list[str]]) -> Floats:
    """The cosine of two words' neighbours, against that of each one's nearest: some are near to many."""
    contexts = (
        (word, context)
        for far, before, word, after, beyond in _windows(texts)
        for context in enumerate((before, after, (before, after), (far, before), (after, beyond)))
    )
    counts = _counts(words, contexts)
    fitting = np.bincount(counts.indices)[counts.indices]
    counts.data = (1 + np.log(counts.data)) * np.log((len(words) + 1) / fitting) * (fitting > 1)
    products = (counts @ counts.T).toarray()
    cosines = _scaled(products, products.diagonal())
    np.fill_diagonal(cosines, 0)
    return _scaled(cosines, cosines.max(axis=1))


def _scaled(table: Floats, sizes: Floats) -> Floats:
    return np.asarray(table / np.sqrt(np.outer(sizes, sizes) + 1e-12))


def _shared_places(words: list[str], texts: list[list[str]]) -> Floats:
    """A place is two neighbours. One that many words fit says little about any two of them."""
    places = _counts(words, ((word, (before, after)) for _, before, word, after, _ in _windows(texts)))
    fitting = np.bincount(places.indices)[places.indices]
    places.data = (fitting <= _MOST_IN_A_PLACE) / np.maximum(fitting - 1, 1) ** 0.25
    return np.asarray((places @ places.T).toarray())


def _staying(pairs: list[tuple[set[str], set[str]]]) -> dict[str, float]:
    """For each word, the share of its pairs that have it on both sides. It is never 0."""
    either = Counter(word for ours, theirs in pairs for word in ours | theirs)
    both = Counter(word for ours, theirs in pairs for word in ours & theirs)
    return {word: 0.1 + (both[word] + 1) / (count + 4) for word, count in either.items()}
