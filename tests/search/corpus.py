"""A small corpus, as a folder of documents and as BEIR's files."""

import random
from pathlib import Path

from tests.support import write_jsonl

GUIDE = """\
---
title: Shop guide
---
Welcome to the shop.

## Returns

Send the parcel back within thirty days.

```sh
# not a heading
```

### Refunds

The money reaches your card in a week.

## 发票

电子发票会发送到您的邮箱。
"""
FILLER = "The committee met again and approved the minutes of its last meeting. "
THINGS = ["kettle", "bicycle", "camera", "sofa", "guitar", "printer", "jacket", "ladder", "lamp", "tent"]


def write_documents(folder="docs"):
    Path(folder, "notes").mkdir(parents=True)
    Path(folder, "guide.md").write_text(GUIDE, encoding="utf-8")
    Path(folder, "hours.txt").write_text("We open at nine on weekdays.\n", encoding="utf-8")
    Path(folder, "notes/minutes.txt").write_text(f"{FILLER * 12}\n\n{FILLER * 12}Zebras were seen.\n")
    return Path(folder)


def write_beir(folder="beir", passages=150, queries=40):
    """With many tied scores, graded judgements, and queries that nothing answers."""
    chance, root = random.Random(0), Path(folder)
    (root / "qrels").mkdir(parents=True)
    texts = [" ".join(chance.choices(THINGS, k=3)) for _ in range(passages)]
    write_jsonl(
        root / "corpus.jsonl", [{"_id": f"d{n}", "title": "", "text": t} for n, t in enumerate(texts)]
    )
    asked = [chance.sample(THINGS, 2) for _ in range(queries)]
    write_jsonl(root / "queries.jsonl", [{"_id": f"q{n}", "text": " ".join(q)} for n, q in enumerate(asked)])
    qrels = {
        f"q{n}": {
            f"d{at}": 0 if n == 0 else sum(word in texts[at] for word in words)
            for at in chance.sample(range(passages), passages // 3)
        }
        for n, words in enumerate(asked)
    }
    lines = [f"{query}\t{key}\t{grade}\n" for query, grades in qrels.items() for key, grade in grades.items()]
    (root / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(lines))
    return qrels
