"""A folder's page, served in this process, and people who label there."""

import csv
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from pairwright import api
from pairwright.annotate.page.server import PageServer
from pairwright.annotate.page.session import Message, Session
from pairwright.annotate.project import Project
from pairwright.annotate.store import Store
from tests.search.faq import ROWS, table, texts_file
from tests.support import write_jsonl

QUERIES = {
    "my card is lost": "lost_card",
    "please refund my money": "refund",
    "parcel tracking": "delivery",
    "收货地址写错了": "修改地址",
    "what is the weather": "",
}


def pool(count, every=2, name="pool.jsonl"):
    """One pair in `every` is a match, and no text comes twice."""
    rows = [
        {"n": n, "text_a": f"kettle x{n}y", "text_b": f"sofa {7919 * n}" if n % every else f"a kettle x{n}y"}
        for n in range(count)
    ]
    return write_jsonl(Path(name), rows)


def truth(item):
    if len(item.texts) == 1:
        return QUERIES[item.texts[0]]
    return str(int("kettle" in item.texts[1]))


def start(source, **options):
    return api.annotate(source, **{"output": "out", "page": False} | options)


def start_queries(source=None, **options):
    return start(
        source or texts_file("log", QUERIES), catalogue=table("faq", ROWS), matcher="bm25", **options
    )


def project(overlap=0.0, folder="out"):
    return Project(Store(Path(folder)), overlap)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Person:
    """Sends what the page would."""

    def __init__(self, name, session=None, queue="open"):
        self.name, self.session, self.queue = name, session or Session(project()), queue
        self.view = self.send("next")

    def send(self, route, **body):
        return self.session.answer(route, Message(annotator=self.name, queue=self.queue, **body))

    @property
    def item(self):
        return self.view["item"] and self.session._project.items[self.view["item"]["id"]]

    def decide(self, label, note=""):
        item = self.item
        self.view = self.send("decide", item=item.id, label=label, note=note)
        return item

    def undo(self):
        self.view = self.send("undo", event=self.view["undo"])

    def label(self, count=10**6, answer=truth):
        done = []
        while self.item and len(done) < count:
            done.append(self.decide(answer(self.item)))
        return done


@contextmanager
def serving(overlap=0.0):
    with PageServer(0) as server:
        server.session = Session(project(overlap))
        thread = Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.url
        finally:
            server.shutdown()
            thread.join()
