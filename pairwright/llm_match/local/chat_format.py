"""Chat messages and answer words as one model's tokens."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pairwright.core.scores import Floats
from pairwright.core.text import language_of
from pairwright.matchers.pretrained import loading_model
from pairwright.prompts.prompt import ANSWER_LEAD, Messages

_OPEN_THINKING = re.compile(r"<((?:\w+:)?think(?:ing)?)>\s*\Z")

Spelling = tuple[int, ...]


class ChatFormat:
    def __init__(self, name: str, *, closes_thinking: bool = True) -> None:
        from transformers import AutoConfig, AutoTokenizer

        with loading_model(name):
            self.config: Any = AutoConfig.from_pretrained(name, trust_remote_code=False)
            self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        self._name, self.closes_thinking = name, closes_thinking
        self.is_chat = bool(self.tokenizer.chat_template)

    @property
    def revision(self) -> str:
        """The commit of a model from the hub. Its cache names each snapshot after one."""
        from huggingface_hub import try_to_load_from_cache

        if Path(self._name).is_dir():
            return ""
        return Path(str(try_to_load_from_cache(self._name, "config.json"))).parent.name

    @property
    def context(self) -> int:
        """The most tokens that the model reads. T5 states no limit, and degrades past a few thousand."""
        return int(getattr(self.config.get_text_config(), "max_position_embeddings", 2048))

    @property
    def control_tokens(self) -> list[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        return sorted(
            {*self.tokenizer.all_special_tokens, *(token.content for token in added if token.special)}
        )

    @property
    def continues_a_line(self) -> bool:
        """A base model's answer follows "Answer:", so its first word carries a space."""
        return not (self.is_chat or self.config.is_encoder_decoder)

    def text(self, messages: Messages) -> str:
        if not self.is_chat:
            return self._flattened(messages)
        try:
            return self._templated(messages)
        except jinja2.TemplateError:  # Some templates refuse a system message.
            first = {"role": "user", "content": "\n\n".join(message["content"] for message in messages[:2])}
            return self._templated([first, *messages[2:]])

    def ids(self, messages: Messages) -> list[int]:
        return self.tokenizer(
            self.text(messages), add_special_tokens=not self.is_chat, verbose=False
        ).input_ids

    def plain_ids(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False).input_ids

    def _templated(self, messages: Messages) -> str:
        text = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        # The template of a model that always thinks ignores `enable_thinking`, and opens the block.
        opened = _OPEN_THINKING.search(text) if self.closes_thinking else None
        return f"{text}\n</{opened[1]}>\n\n" if opened else text

    def _flattened(self, messages: Messages) -> str:
        lead = ANSWER_LEAD[language_of([messages[0]["content"]])]
        space = " " if lead.isascii() else ""
        shapes = {"system": "{}\n\n", "user": "{}\n" + lead, "assistant": space + "{}\n\n"}
        return "".join(
            shapes[each["role"]].format(each["content"].removeprefix(f"{lead} ")) for each in messages
        )


@dataclass(frozen=True)
class LabelTokens:
    """The tokens that spell each answer word, and the words' probabilities that follow from theirs."""

    spellings: Mapping[str, Sequence[Spelling]]

    @classmethod
    def of(cls, words: Sequence[str], chat: ChatFormat, *, after_space: bool) -> "LabelTokens | None":
        """A word as written, however many tokens it takes, and its other cases where one token spells them.

        None where the model's vocabulary cannot spell the words.
        """
        space = " " if after_space else ""
        spellings = {word: [tuple(chat.plain_ids(space + word))] for word in words}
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
