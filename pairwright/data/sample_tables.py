"""The demo's two tables of imaginary products, and the links between them."""

import random
from itertools import product
from typing import NamedTuple

from pairwright.data.table import Row

_BRANDS = ("Norvo", "Halda", "Tesk", "Ombra", "Quill")
_THINGS = ("kettle", "camera", "printer", "monitor", "speaker", "toaster")
_COLOURS = ("black", "white", "red")
_EXTRAS = ("", "", " (new)", " with 2-year warranty", ", free delivery")


class SampleTables(NamedTuple):
    ours: list[Row]
    theirs: list[Row]
    links: list[Row]


def sample_tables(seed: int = 0) -> SampleTables:
    """Each model comes in three colours, and each table lacks some products."""
    generator, tables = random.Random(seed), SampleTables([], [], [])
    for brand, thing, _ in product(_BRANDS, _THINGS, range(2)):
        series, number, price = (
            generator.choice("KMXZ"),
            generator.randrange(100, 999),
            generator.randrange(20, 400),
        )
        for colour in _COLOURS:
            sku, code = f"A{len(tables.ours) + 1:03}", f"{thing[:2].upper()}-{7001 + len(tables.theirs)}"
            model = generator.choice(("{}-{}", "{} {}", "{}{}")).format(series, number)
            title = f"{colour.title()} {thing} {model} by {brand.upper()}{generator.choice(_EXTRAS)}"
            in_ours, in_theirs = generator.random() < 0.85, generator.random() < 0.85
            if in_ours:
                name = f"{brand} {series}{number} {thing}, {colour}"
                tables.ours.append({"sku": sku, "name": name, "price": price})
            if in_theirs:
                cost = round(price * generator.uniform(0.85, 1.1), 2) if generator.random() < 0.8 else None
                tables.theirs.append({"code": code, "title": title, "price": cost})
            if in_ours and in_theirs:
                tables.links.append({"sku": sku, "code": code})
    generator.shuffle(tables.theirs)
    return tables
