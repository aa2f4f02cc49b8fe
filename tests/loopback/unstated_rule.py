"""A model that follows a rule only once its instructions state it, and critics for it.

The rule: a toy is not the real thing. Neither the model nor a critic knows which word that is.
"""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass, replace

from tests.loopback.model import completion, is_match, pairs_in
from tests.support import make_pairs

RULE = 'A text with the word "toy" matches nothing.'

_STATED = re.compile(r'word "(\w+)" matches nothing')
_CASE = re.compile(r"Text 2: (.+)\nIts answer: (\w+)\nThe right answer: (\w+)")
_NONSENSE = [
    "purple",
    "moons",
    "whisper",
    "under",
    "seven",
    "quiet",
    "turnips",
    "while",
    "clocks",
    "forget",
    "their",
    "umbrellas",
]


def pairs_with_toys(count, start=0):
    """A third of the things are toys, and the others are red, new or large."""
    pairs = []
    for pair in make_pairs(count, start):
        kind = random.Random(pair.text_a).choice(["toy", "toy", "red", "new", "large", "red"])
        text_b = pair.text_b.replace("my", f"my {kind}")
        pairs.append(replace(pair, text_b=text_b, label=pair.label * (kind != "toy")))
    return pairs


def is_for_the_critic(body):
    return "<instructions>" in body["messages"][0]["content"]


def observant(request):
    """Blames the word that is commonest in the false matches, and in no true match."""
    cases = _CASE.findall(request)
    harmless = {word for text, _, right in cases if right == "Yes" for word in text.split()}
    blamed = Counter(
        word
        for text, said, right in cases
        if (said, right) == ("Yes", "No")
        for word in text.split()
        if word not in harmless
    )
    rules = [f'A text with the word "{word}" matches nothing.' for word, _ in blamed.most_common(1)]
    return "\n".join([request.split("\n\n")[1], *rules])


def nonsensical(request):
    return " ".join(random.Random(request).choices(_NONSENSE, k=12))


@dataclass
class Simulated:
    """A `Provider`'s behaviour. Each wording slips on other pairs, so one may lead by chance."""

    critic: object = observant
    slips: float = 0.0

    def __call__(self, body):
        instructions, question = (body["messages"][at]["content"] for at in (0, -1))
        if is_for_the_critic(body):
            return completion(body, f"<instructions>{self.critic(question)}</instructions>")
        (text_a, text_b), stated = pairs_in(body)[0], _STATED.findall(instructions)
        barred = [word for word in stated if word in text_b.split()]
        wording = instructions.rpartition("\n")[0]  # The last line says how to reply.
        slips = random.Random(json.dumps([wording, text_a])).random() < self.slips
        answer = "Yes" if (is_match(text_a, text_b) and not barred) != slips else "No"
        reason = f"One is a {barred[0]}." if barred else "I compared their last words."
        return completion(body, f"{reason}\nAnswer: {answer}" if "reason" in instructions else answer)
