"""The tokens that spell each answer word, and the words' probabilities that follow from theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pairwright.core.scores import Floats
from pairwright.llm_match.local.chat_format import ChatFormat

Spelling = tuple[int, ...]


@dataclass(frozen=True)
class LabelTokens:
    spellings: Mapping[str, Sequence[Spelling]]

    @classmethod
    def of(cls, words: Sequence[str], chat: ChatFormat, *, after_space: bool) -> "LabelTokens | None":
        """A word as written, however many tokens it takes, and its other cases where one token spells them.

        None where the model's vocabulary cannot spell the words.
        """
        spellings = {word: [tuple(chat.plain_ids(" " * after_space + word))] for word in words}
        if any(not main or chat.tokenizer.unk_token_id in main for (main,) in spellings.values()):
            return None
        taken = {main[0] for (main,) in spellings.values()} | {chat.tokenizer.unk_token_id}
        for word in words:
            for form in (word, word.lower(), word.capitalize(), word.upper()):
                for ids in (chat.plain_ids(form), chat.plain_ids(f" {form}")):
                    if len(ids) == 1 and ids[0] not in taken:
                        taken.add(ids[0])
                        spellings[word].append((ids[0],))
        return cls(spellings)

    @cached_property
    def tokens(self) -> list[int]:
        return sorted(
            {token for spellings in self.spellings.values() for each in spellings for token in each}
        )

    @cached_property
    def stems(self) -> list[Spelling]:
        """What must be fed to the model to see every token of every word. For one-token words, nothing."""
        starts = {each[:-1] for spellings in self.spellings.values() for each in spellings}
        return sorted(s for s in starts if not any(other != s and other[: len(s)] == s for other in starts))

    def logprobs(self, by_stem: Sequence[Floats]) -> Floats:
        """From an array [row, step, token] for each stem to [row, word], normalised over the words."""

        def of_spelling(spelling: Spelling) -> Floats:
            start = spelling[:-1]
            steps = next(
                steps for stem, steps in zip(self.stems, by_stem, strict=True) if stem[: len(start)] == start
            )
            return np.sum(
                [steps[:, step, self.tokens.index(token)] for step, token in enumerate(spelling)], axis=0
            )

        words = [
            np.logaddexp.reduce([of_spelling(each) for each in forms]) for forms in self.spellings.values()
        ]
        return (words - np.logaddexp.reduce(words)).T
