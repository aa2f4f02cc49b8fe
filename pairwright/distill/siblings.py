"""Words that stand in the same places, such as 花呗 and 借呗, found in the pool's own texts."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise

from pairwright.core.contrasts import NEGATION
from pairwright.core.rules import Rule, plain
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
_MOST_SWAPS_OF_A_WORD = 5
_FEWEST_TO_JOIN, _SHARE_TO_JOIN = 5, 0.5
_MOST_WORDS = 60
"""Of a text."""


def find_siblings(pairs: Sequence[tuple[str, str]], count: int) -> list[tuple[Rule, float]]:
    """The likeliest to matter first, each with its merit.

    Two words rank high if they share many places and seldom share a text. A word that names a subject is
    mostly on both sides of a pair, and one that a paraphrase would replace is not, so that counts too.
    """
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    words_of = dict(zip(texts, _with_new_words([_words(text) for text in texts]), strict=True))
    holders: dict[str, set[int]] = defaultdict(set)
    for number, words in enumerate(words_of.values()):
        for word in words:
            holders[word].add(number)
    usable = {word for word, found in holders.items() if len(found) >= _FEWEST_TEXTS and _has_meaning(word)}
    staying = _staying([(set(words_of[a]), set(words_of[b])) for a, b in pairs])
    merits = {}
    for (first, second), places in _shared_places(list(words_of.values()), usable).items():
        fewer = min(len(holders[first]), len(holders[second]))
        apart = 1 - len(holders[first] & holders[second]) / fewer
        merits[first, second] = places * apart**2 * staying[first] * staying[second]
    found, uses = list[tuple[Rule, float]](), Counter[str]()
    for swap in sorted(merits, key=lambda swap: (-merits[swap], swap)):
        if len(found) < count and merits[swap] and max(uses[word] for word in swap) < _MOST_SWAPS_OF_A_WORD:
            found.append((swap, merits[swap]))
            uses.update(swap)
    return found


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


def _shared_places(texts: list[list[str]], usable: set[str]) -> dict[Rule, float]:
    """A place is two neighbours. One that many words fit says little about any two of them."""
    places: dict[tuple[str, str], set[str]] = defaultdict(set)
    for words in texts:
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
            if word in usable and (before or after):
                places[before, after].add(word)
    shared: dict[Rule, float] = defaultdict(float)
    for fitting in places.values():
        for swap in combinations(sorted(fitting), 2) if len(fitting) <= _MOST_IN_A_PLACE else ():
            shared[swap] += 1 / math.sqrt(len(fitting) - 1)
    return shared


def _staying(pairs: list[tuple[set[str], set[str]]]) -> dict[str, float]:
    """For each word, the share of its pairs that have it on both sides. It is never 0."""
    either = Counter(word for ours, theirs in pairs for word in ours | theirs)
    both = Counter(word for ours, theirs in pairs for word in ours & theirs)
    return {word: 0.1 + (both[word] + 1) / (count + 4) for word, count in either.items()}
