"""The loopback provider's model: two texts match if they end in the same word."""

import math
import re

_PAIR = re.compile(r"^[^:：\n]+[:：] ?(.+)\n[^:：\n]+[:：] ?(.+)$", re.MULTILINE)


def pairs_in(body):
    return _PAIR.findall(body["messages"][-1]["content"])


def is_match(text_a, text_b):
    return text_a.split()[-1] == text_b.split()[-1]


def words_of(body):
    """No, then yes."""
    instructions = body["messages"][0]["content"]
    chinese = (words for words in (("不同", "相同"), ("否", "是")) if f"“{words[0]}”" in instructions)
    return next(chinese, ("No", "Yes"))


def reply_to(body):
    words, instructions = words_of(body), body["messages"][0]["content"]
    answers = [words[is_match(*pair)] for pair in pairs_in(body)]
    if "numbered" in instructions or "编号" in instructions:
        return "\n".join(f"{number}. {answer}" for number, answer in enumerate(answers, 1))
    return f"I compared their last words.\nAnswer: {answers[0]}" if "reason" in instructions else answers[0]


def completion(body, text=None, *, top=None, message=None, usage=None, finish_reason="stop"):
    """`top` maps the first token's alternatives to their probabilities."""
    text = reply_to(body) if text is None else text
    choices = [{"token": token, "logprob": math.log(share)} for token, share in (top or {}).items()]
    logprobs = (
        {"content": [{"token": text, "logprob": math.log(top[text]), "top_logprobs": choices}]}
        if top
        else None
    )
    read = sum(len(each["content"].encode()) for each in body["messages"]) // 4
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": body["model"],
        "choices": [
            {
                "index": 0,
                "message": {"role": "assistant", "content": text, **(message or {})},
                "logprobs": logprobs,
                "finish_reason": finish_reason,
            }
        ],
        "usage": {"prompt_tokens": read, "completion_tokens": len(text.split()) or 1, **(usage or {})},
    }


def with_logprobs(body, sureness=0.8):
    said = reply_to(body)
    other = next(word for word in words_of(body) if word != said)
    return completion(body, top={said: sureness, other: 1 - sureness})
