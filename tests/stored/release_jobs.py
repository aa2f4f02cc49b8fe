"""The jobs that each release ran to write its samples. The tests run them again, in a copy of `inputs`."""

TEACHER = "openai:some-model,price_in=1,price_out=2"
ENCODER = "cross:tiny-bert,lr=0.01,epochs=2,precision=fp32"

_PAIRS = {"pool": "pool.jsonl", "teacher": TEACHER, "dev": "dev.jsonl"}
DISTILL = {
    "pairs": _PAIRS | {"student": ENCODER, "select": "active", "max_labels": 120},
    "sample": _PAIRS | {"student": "tfidf", "select": "random", "max_labels": 40},
    "faq": {
        "pool": "week1.jsonl",
        "catalogue": "faq.jsonl",
        "teacher": TEACHER,
        "student": "tfidf",
        "retriever": "bm25",
        "gold": "gold.jsonl",
    },
}
NEXT_WEEK = {"catalogue": "faq.jsonl", "update": True, "output": "faq"}

IN_TORCH = {folder: {"precision": "fp32"} for folder in ("bi", "lora", "pairs/student")}
"""The default precision depends on the machine."""
PAIRS = [
    ("order for the sofa", "my sofa"),
    ("a red kettle", "my ladder"),
    ("花呗还款", "借呗还款"),
    ("Привет мир", "my sofa"),  # Outside every vocabulary here.
]
RECORDS = [
    ({"name": "Norvo kettle K1234", "price": "80"}, {"name": "kettle by Norvo K1234", "price": "81"}),
    ({"name": "Norvo camera X5678", "price": "300"}, {"name": "printer by Norvo Z4321", "price": "95"}),
]
QUERIES = ["cushion", "boiling", "my tripod", "a red ladder", "order for the camera"]
