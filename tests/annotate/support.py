"""A folder's page, served in this process, and people who label there."""

import csv
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import openpyxl

from pairwright import api
from pairwright.annotate.page.server import PageServer
from pairwright.annotate.page.session import PageRequest, Session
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


def fill(name, answer, change=lambda rows: rows):
    """As a person would, who may also sort or delete rows."""
    book = openpyxl.load_workbook(name)
    sheet = book["labels"]
    header, *values = sheet.values
    rows = [dict(zip(header, row, strict=True)) for row in values]
    sheet.delete_rows(2, len(rows))
    for row in change([row | {"label": answer(row)} for row in rows]):
        sheet.append(list(row.values()))
    book.save(name)
    return rows


def right(row):
    return "是" if "kettle" in row["text_b"] else "No"


def rows_of(name):
    header, *values = openpyxl.load_workbook(name)["labels"].values
    return [dict(zip(header, row, strict=True)) for row in values]


def write_cells(name, item, **cells):
    fill(name, lambda row: row["label"], lambda rows: [r | cells if r["item"] == item else r for r in rows])


class Person:
    """Sends what the page would."""

    def __init__(self, name, session=None, queue="open"):
        self.name, self.session, self.queue = name, session or Session(project()), queue
        self.view = self.send("next")

    def send(self, route, **body):
        return self.session.answer(route, PageRequest(annotator=self.name, queue=self.queue, **body))

    @property
    def item(self):
        return self.view["item"] and self.session._project.items[self.view["item"]["id"]]

    def decide(self, label, note=""):
        item = self.item
        self.view = self.send("decide", item=item.id, label=label, note=note, seen=self.view["seen"])
        return item

    def correct(self, item, label, note=""):
        """In the list of their own labels."""
        self.queue = "mine"
        self.view = self.send("next", item=item)
        self.decide(label, note)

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
