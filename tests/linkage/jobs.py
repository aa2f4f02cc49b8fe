"""Tables to link, and a teacher on the loopback server that knows their true links."""

import csv
import json
import random
import re
from pathlib import Path

import pandas as pd

from benchmarks.generated_tables import write_tables
from pairwright.demo.sample import sample_tables
from tests.loopback import model
from tests.support import read_jsonl

TEACHER = "openai:m,price_in=10,price_out=30"
LINK = ("link", "ours.csv", "theirs.csv")


def write_csv(name, rows):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return name


def first_value(text):
    return text.split(": ", 1)[-1].partition(" | ")[0]


def teach(monkeypatch, entity_of, error_rate=0.0):
    """`entity_of` maps a record's first value to its entity."""

    def is_match(*texts):
        a, b = (entity_of[first_value(text)] for text in texts)
        return (a == b) != (random.Random(str(sorted(texts))).random() < error_rate)

    monkeypatch.setattr(model, "is_match", is_match)


def product_entities(seed=0):
    ours, theirs, links = sample_tables(seed)
    partner = {row["code"]: row["sku"] for row in links}
    entities = {row["name"]: row["sku"] for row in ours}
    return entities | {row["title"]: partner.get(row["code"], row["code"]) for row in theirs}


def write_products(monkeypatch, seed=0, error_rate=0.0):
    """Writes ours.csv, theirs.csv and links.csv. Returns the true links."""
    tables = sample_tables(seed)
    for name, rows in zip(("ours.csv", "theirs.csv", "links.csv"), tables, strict=True):
        write_csv(name, rows)
    teach(monkeypatch, product_entities(seed), error_rate)
    return {(row["sku"], row["code"]) for row in tables.links}


def write_companies(monkeypatch, count=60):
    """Writes firms.csv and groups.csv: Chinese companies, each listed one to four times."""
    generator, rows, entities = random.Random(0), [], {}
    for group in range(count):
        city, trade = generator.choice(("北京", "上海", "深圳")), generator.choice(("科技", "贸易", "物流"))
        brand = "".join(generator.sample("华信达通安泰恒源盛鑫宏远嘉瑞博创", 3))
        street, number = generator.choice(("人民路", "中山路", "解放大道")), generator.randrange(1, 300)
        phone = f"138{generator.randrange(10**8):08}"
        names = (
            f"{city}{brand}{trade}有限公司",
            f"{brand}{trade}",
            f"{brand}{trade}（{city}）",
            f"{city}市{brand}{trade}",
        )
        for name in names[: 1 + group % 4]:
            entities[name] = group
            cells = {"名称": name, "地址": f"{street}{number}号", "电话": phone * (generator.random() < 0.7)}
            rows.append({"id": f"f{len(rows)}", **cells, "城市": city})
    write_csv("firms.csv", rows)
    write_csv("groups.csv", [{"id": row["id"], "group": entities[row["名称"]]} for row in rows])
    teach(monkeypatch, entities)
    return rows


def links_in(name="out.jsonl"):
    return {
        (row["left_sku"], row["right_code"]) for row in read_jsonl(Path(name)) if row["score"] is not None
    }


def f1_of(found, true):
    return 2 * len(found & true) / (len(found) + len(true))


def report_of(name="out.jsonl"):
    return json.loads(Path(f"{name}.report.json").read_bytes())


def make_jobs_large(monkeypatch):
    monkeypatch.setattr("pairwright.candidates.generators.MOST_IN_A_SMALL_JOB", 500)
    monkeypatch.setattr("pairwright.linkage.learning._MOST_IN_A_LARGE_JOBS_POOL", 800)
    monkeypatch.setattr("pairwright.linkage.widening._FEWEST_IN_A_LARGE_JOB", 300)
    for name, value in {"_FEWEST_SCREENED": 800, "_TAUGHT_BY": 400, "_SMALLEST_BATCH": 100}.items():
        monkeypatch.setattr(f"pairwright.linkage.scored.{name}", value)


def people(monkeypatch, count=1500):
    """Two frames, and their true links. The teacher knows those."""
    write_tables(Path(), count)
    frames = (pd.read_csv(f"{name}.csv", dtype=str) for name in ("left", "right", "links", "entities"))
    left, right, links, entities = frames
    entity_of = dict(zip(entities["text"], entities["intent"], strict=True))
    monkeypatch.setattr(
        model, "is_match", lambda *texts: len({entity_of[re.sub(r"\w+: ", "", t)] for t in texts}) == 1
    )
    return left, right, set(links.itertuples(index=False, name=None))
