"""Records of products. Two match if they have the same model number."""

import random

from pairwright import Pair
from pairwright.core.records import record_text
from tests.support import write_jsonl

_THINGS = ["kettle", "camera", "printer", "monitor"]


def product_pairs(count, start=0):
    """Every other pair is a match."""
    pairs = []
    for number in range(start, start + count):
        generator = random.Random(number)
        thing, price = generator.choice(_THINGS), generator.randrange(20, 400)
        code, other = (f"{generator.choice('KXZ')}{each}" for each in generator.sample(range(1000, 9999), 2))
        a = {"name": f"Norvo {thing} {code}", "price": str(price)}
        b = {"name": f"{thing} by Norvo {other if number % 2 else code}", "price": str(price + number % 3)}
        pairs.append(Pair(record_text(a), record_text(b), float(1 - number % 2), record_a=a, record_b=b))
    return pairs


def write_products(path, pairs, *, labelled=True):
    def row(pair):
        sides = {"left": pair.record_a, "right": pair.record_b}
        cells = {f"{name}_{side}": value for side, record in sides.items() for name, value in record.items()}
        return cells | ({"label": pair.hard_label} if labelled else {})

    return write_jsonl(path, map(row, pairs))
