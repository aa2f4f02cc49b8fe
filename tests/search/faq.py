"""A small FAQ, and files made of rows."""

from pathlib import Path

from tests.support import write_jsonl

INTENTS = {
    "lost_card": ["I lost my card", "my card was stolen", "someone took my card", "cannot find my card"],
    "refund": ["I want a refund", "give me my money back", "refund this purchase", "how do refunds work"],
    "delivery": ["where is my parcel", "track my parcel", "the parcel is late", "when does delivery come"],
    "修改地址": ["我要改收货地址", "地址填错了", "能换一个地址吗", "收货地址怎么修改"],
}
ROWS = [
    {"id": f"{intent}-{number}", "intent": intent, "text": text, "answer": f"About {intent}"}
    for intent, texts in INTENTS.items()
    for number, text in enumerate(texts)
]


def table(name, rows):
    return write_jsonl(Path(f"{name}.jsonl"), rows)


def texts_file(name, texts):
    return table(name, [{"text": text} for text in texts])
