"""A corpus whose queries call each colour by a word that no passage has, and an LLM that knows them."""

import re

from tests.loopback.model import completion, pairs_in, words_of

COLOURS = {
    "red": "ruby", "blue": "navy", "green": "olive", "yellow": "lemon", "black": "coal", "white": "snow",
    "brown": "coffee", "pink": "rose",
}  # fmt: skip
ANIMALS = ("cat", "dog", "horse", "bird", "fish", "frog", "mouse", "sheep")


def passages(animals=ANIMALS):
    return [
        {"_id": f"{colour}-{animal}", "text": f"Our zoo keeps one {colour} {animal} near its gate."}
        for colour in COLOURS
        for animal in animals
    ]


def queries_for(passage):
    colour, animal = re.search(r"one (\w+) (\w+)", passage).groups()
    return [
        f"{start} {COLOURS[colour]} {animal}" for start in ("where is the", "show me a", "i want to see the")
    ]


def passage_to_write_for(body):
    question = body["messages"][-1]["content"]
    found = re.search(r"^(?:Passage: |段落：)(.+)\n\n(?:Write|请)", question, re.MULTILINE)
    return found and found[1]


def is_relevant(query, passage):
    return query.split()[-2:] == queries_for(passage)[0].split()[-2:]


def behaviour(write=queries_for, judge=is_relevant):
    def reply(body):
        if passage := passage_to_write_for(body):
            return completion(body, "\n".join(f"{n}. {text}" for n, text in enumerate(write(passage), 1)))
        return completion(body, words_of(body)[judge(*pairs_in(body)[0])])

    return reply
