"""Chat messages as one model's tokens."""

import re
from pathlib import Path
from typing import Any

import jinja2

from pairwright.core.text import language_of
from pairwright.prompts.prompt import ANSWER_LEAD, Messages
from pairwright.training.hub import loading_model

_OPEN_THINKING = re.compile(r"<((?:\w+:)?think(?:ing)?)>\s*\Z")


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
