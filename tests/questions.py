"""Questions about two products. A pair always keeps to one product, so no pair shows that the two differ."""

import random
import re

from pairwright import Pair

PRODUCTS = {"en": ("mortgage", "overdraft"), "zh": ("花呗", "借呗")}
_TOPICS = {
    "en": ["open", "cancel", "repay", "extend", "freeze", "transfer", "renew", "insure"],
    "zh": ["开通", "关闭", "还款", "延期", "冻结", "转账", "续签", "投保"],
}
_FRAMES = {
    "en": [
        "I want to {topic} my {product} {when}", "how can I {topic} the {product} {when}",
        "is it hard to {topic} a {product} {when}", "I need to {topic} this {product} {when}",
    ],
    "zh": ["我想{when}{topic}{product}", "{product}怎么{when}{topic}", "{product}可以{when}{topic}吗"],
}  # fmt: skip
_WHEN = {
    "en": (
        ["today", "tomorrow", "soon", "early", "later", "now", "tonight"],
        [" online", " by phone", " at a branch", " from abroad", " in the app", " by mail"],
    ),
    "zh": (
        ["今天", "明天", "现在", "周末", "晚上", "月底", "马上"],
        ["在网上", "用手机", "在柜台", "在国外", "打电话"],
    ),
}


def meaning(text):
    words = [word for table in (PRODUCTS, _TOPICS) for each in table.values() for word in each]
    return {word for word in words if word in text.lower()}, bool(re.search("n't|不", text))


def is_match(text_a, text_b):
    """The same product, topic and negation."""
    return meaning(text_a) == meaning(text_b)


def question(chance, topic, product, language="en"):
    when = "".join(map(chance.choice, _WHEN[language]))
    return chance.choice(_FRAMES[language]).format(topic=topic, product=product, when=when)


def question_pairs(count, start=0, language="en"):
    """Every other pair is a match."""
    pairs = []
    for number in range(start, start + count):
        chance = random.Random(number)
        product, topics = chance.choice(PRODUCTS[language]), chance.sample(_TOPICS[language], 2)
        texts = (question(chance, topic, product, language) for topic in (topics[0], topics[number % 2]))
        pairs.append(Pair(*texts, float(1 - number % 2)))
    return pairs


def swapped(pairs, language="en"):
    """Each first text, beside itself with the other product."""
    first, second = PRODUCTS[language]
    return [
        Pair(text, text.replace(first, second) if first in text else text.replace(second, first))
        for text in (pair.text_a for pair in pairs)
    ]
