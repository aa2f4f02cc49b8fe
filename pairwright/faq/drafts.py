"""Asking an LLM for the standard question of a missing entry."""

import re
from collections.abc import Sequence

from pairwright.core.messages import message
from pairwright.core.text import Language
from pairwright.llm_match.answer import Answer
from pairwright.llm_match.reading import read_answer
from pairwright.prompts.prompt import TextRequest, on_one_line

# The ledger knows a draft by these words, so a change would make users buy theirs again.
_INSTRUCTIONS = {
    "en": (
        "Customers sent these messages, and the FAQ has no entry for them. Draft the standard question of a "
        "new entry: one short, general question in a customer's words, without names or order numbers.\n"
        'Write only that question on the first line. On a new line, write "Answer: Yes" if it fits most of '
        'the messages, or "Answer: No" if they ask different things.'
    ),
    "zh": (
        "下面是用户发来的消息，常见问题库里还没有对应的条目。请为新条目拟一条标准问："
        "用用户的口吻，简短、通用，不要带人名或订单号。\n"
        "第一行只写这条标准问。再另起一行：如果它能概括多数消息，写“答案：是”；"
        "如果这些消息问的不是同一件事，写“答案：否”。"
    ),
}
_LINES = {"en": ("Message {}: {}", "Keywords: {}"), "zh": ("消息{}：{}", "关键词：{}")}
_ANSWERS = {"en": {"Yes": 1, "No": 0}, "zh": {"是": 1, "否": 0}}
_MOST_TOKENS = 128
_LEAD = re.compile(r"^\W*((standard )?question|标准问题?|问题)\W*[:：]", re.IGNORECASE)


class UnreadableDraft(ValueError):
    pass


def draft_request(examples: Sequence[str], keywords: Sequence[str], language: Language) -> TextRequest:
    example_line, keyword_line = _LINES[language]
    lines = [example_line.format(number, on_one_line(text)) for number, text in enumerate(examples, 1)]
    lines.append(keyword_line.format(on_one_line(", ".join(keywords) or examples[0])))
    return TextRequest(_INSTRUCTIONS[language], "\n".join(lines), _MOST_TOKENS)


def read_draft(reply: str, language: Language) -> str | None:
    """None if the model says that the messages ask different things. A small one writes only the question."""
    if verdict := read_answer(Answer(text=reply), _ANSWERS[language], with_reason=True):
        return _question_in(verdict.reason or "") if verdict.probabilities[1] else None
    if (question := _question_in(reply)).endswith(("?", "？")):
        return question
    raise UnreadableDraft(message("notes.unreadable_reply", reply=repr(reply[:200])))


def _question_in(reply: str) -> str:
    """Without what models put around it: a line of introduction, a label, quotes and emphasis."""
    return _LEAD.sub("", reply.strip().rpartition("\n")[2]).strip(' *"“”「」')
