"""Counting a prompt's tokens before it is sent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from pairwright.core.errors import InputError
from pairwright.prompts.prompt import Messages


@dataclass(frozen=True)
class TokenCounter:
    name: str
    text: Callable[[str], int]
    chat: Callable[[Messages], int]


@cache
def qwen_counter() -> TokenCounter:
    """Qwen's vocabulary ships with the dashscope SDK, so this needs no download."""
    from dashscope.tokenizers import get_tokenizer

    tokenizer = get_tokenizer("qwen-plus")

    def text(content: str) -> int:
        return len(tokenizer.encode(content))

    def chat(messages: Messages) -> int:
        turns = "".join(f"<|im_start|>{each['role']}\n{each['content']}<|im_end|>\n" for each in messages)
        return text(f"{turns}<|im_start|>assistant\n")

    return TokenCounter("Qwen's tokenizer", text, chat)


def counter_for(tokenizer: str | None, model: str) -> TokenCounter:
    """The named tokenizer; else the model's own, if it is named as on the hub; else Qwen's."""
    if tokenizer or "/" in model:
        try:
            return _hub_counter(tokenizer or model)
        except InputError:
            if tokenizer:
                raise
    counter = qwen_counter()
    if "qwen" in model.lower():
        return counter
    return TokenCounter(f"{counter.name} as a stand-in (tokenizer=NAME is exact)", counter.text, counter.chat)


def _hub_counter(name: str) -> TokenCounter:
    from pairwright.llm_match.local.chat_format import ChatFormat

    chat = ChatFormat(name)
    return TokenCounter(
        f"the tokenizer of {name}", lambda text: len(chat.plain_ids(text)), lambda m: len(chat.ids(m))
    )
