"""Shortening a pair's texts until its prompt fits, so that the instructions and the answer stay whole."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace

from pairwright.core.pair import Pair

_MOST_CHARACTERS_IN_A_TOKEN = 32


def cut_to_fit(pair: Pair, prompt_length: Callable[[Pair], int], room: int) -> Pair:
    """The longer text loses its end first. A pair that no cut would fit is left as it is."""

    def capped(characters: int) -> Pair:
        return replace(pair, text_a=pair.text_a[:characters], text_b=pair.text_b[:characters])

    longest = min(max(len(pair.text_a), len(pair.text_b)), room * _MOST_CHARACTERS_IN_A_TOKEN)
    if prompt_length(capped(longest)) <= room:
        return capped(longest)
    kept = bisect_right(range(1, longest), room, key=lambda characters: prompt_length(capped(characters)))
    return capped(kept) if kept else pair
