"""Paid examples follow their entries through an edit of the catalogue, whichever command takes it in."""

import json
import shutil
from pathlib import Path

import pytest

from pairwright import api
from pairwright.serve.query_log import QueryLog
from tests.support import read_jsonl

THINGS = ["sofa", "kettle", "camera", "ladder"]
LOG = [f"ticket {n} on my {thing}" for n in range(8) for thing in THINGS]
FIRST = {"001": "about my sofa", "002": "about my kettle", "003": "about my camera", "004": "about my ladder"}
SOFA, KETTLE, CAMERA, LADDER = FIRST.values()
CORRECTED = "it keeps whistling"

# Each edited catalogue, and the new id of each of THINGS.
EDITS = {
    "respelled": ({"1": SOFA, "2": KETTLE, "3": CAMERA, "4": LADDER}, ["1", "2", "3", "4"]),
    "renumbered": ({"001": LADDER, "002": SOFA, "003": KETTLE, "004": CAMERA}, ["002", "003", "004", "001"]),
    "reworded": (FIRST | {"002": "the water boiler"}, list(FIRST)),
    "both": ({"1.0": SOFA, "2.0": "the boiler", "3.0": CAMERA, "4.0": LADDER}, ["1.0", "2.0", "3.0", "4.0"]),
    "removed": ({"001": SOFA, "002": CAMERA, "003": LADDER}, ["001", None, "002", "003"]),
}


def rows(catalogue):
    return [{"id": key, "text": text} for key, text in catalogue.items()]


def examples():
    documents = read_jsonl(Path("run/index/documents.jsonl"))
    return {row["text"]: row["key"] for row in documents if row["role"] == "example"}


def moved(taught, ids):
    moves = dict(zip(FIRST, ids, strict=True))
    return {text: moves[key] for text, key in taught.items() if moves[key]}


def distill_update(catalogue, log=LOG, **options):
    return api.distill(log, catalogue=rows(catalogue), update=True, output="run", **options)


COMMANDS = {
    "index-update": lambda catalogue: api.index(rows(catalogue), update=True, output="run/index"),
    "index": lambda catalogue: api.index(rows(catalogue), retriever="bm25", output="run/index"),
    "distill-update": distill_update,
}


@pytest.fixture
def taught(provider, monkeypatch):
    for plot in ("quality_against_cost", "precision_recall", "payback"):  # They take most of a run's time.
        monkeypatch.setattr(f"pairwright.eval.plots.{plot}", lambda *_: None)
    api.distill(
        LOG, catalogue=rows(FIRST), teacher="qwen:qwen-plus", student="tfidf", retriever="bm25",
        gold=[[{"text": CORRECTED, "match": "002"}]], output="run",
    )  # fmt: skip
    assert set(examples().values()) == set(FIRST) and examples()[CORRECTED] == "002"
    return examples()


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_examples_follow_each_edit_and_come_back_with_a_removed_entry(taught, command, caplog):
    shutil.copytree("run", "first")
    for catalogue, ids in EDITS.values():
        shutil.rmtree("run")
        shutil.copytree("first", "run")
        caplog.clear()
        command(catalogue)
        assert examples() == moved(taught, ids)
        assert caplog.text.count(f"have left the catalogue, such as '{KETTLE}'") == (None in ids)
    command(catalogue | {"004": "a new question"})
    assert examples() == moved(taught, ids)
    command(catalogue | {"005": KETTLE})
    assert examples() == moved(taught, ["001", "005", "002", "003"])


def test_another_catalogue_with_the_same_ids_inherits_nothing(taught, caplog):
    COMMANDS["index"]({key: f"question {key}" for key in FIRST})
    assert examples() == {} and f"Set aside: {len(taught)} examples" in caplog.text


def test_a_damaged_index_is_built_again_with_its_examples(taught):
    Path("run/index/intent_weights.npy").write_bytes(b"")
    COMMANDS["index"](FIRST)
    assert examples() == taught


@pytest.mark.parametrize("released_history", [False, True])
def test_a_new_id_is_no_fixed_answer_and_feedback_names_the_ids_that_were_served(taught, released_history):
    if released_history:
        history = json.loads(Path("run/history.json").read_bytes())
        Path("run/history.json").write_text(
            json.dumps({k: v for k, v in history.items() if k != "catalogue"})
        )
    (catalogue, ids), log = EDITS["renumbered"], QueryLog(Path("log.jsonl"), None)
    log.add_feedback("blurred photos", "003")
    for _ in range(2):
        update = distill_update(catalogue, log.path)["update"]
        assert examples() == moved(taught | {"blurred photos": "003"}, ids)
        assert update["compared"] and update["before"] == update["after"] == 1


def test_labels_follow_an_edit_that_index_took_in_first(taught):
    catalogue, ids = EDITS["renumbered"]
    COMMANDS["index-update"](catalogue)
    distill_update(catalogue)
    assert examples() == moved(taught, ids)


def test_an_answer_that_is_called_wrong_is_unlearned_and_is_not_called_unanswerable(taught):
    text, log = next(text for text in taught if text != CORRECTED), QueryLog(Path("log.jsonl"), None)
    for each in (text, CORRECTED):
        log.add_feedback(each, taught[each], wrong=True)
    distill_update(FIRST, log.path)
    assert taught.keys() - examples().keys() == {text, CORRECTED}
    assert json.loads(Path("run/history.json").read_bytes())["corrections"] == {}
    log.add_feedback(text, taught[text])
    distill_update(FIRST, log.path)
    assert taught.keys() - examples().keys() == {CORRECTED}


def test_a_dev_set_that_decides_nothing_is_nothing_new(taught, caplog):
    dev = [
        {"text": f"my {thing} {fault}", "match": key}
        for thing, key in zip(THINGS, FIRST, strict=True)
        for fault in ("broke", "smells", "vanished")
    ]
    dev += [{"text": "my sofa broke", "match": "002"}, {"text": "my tent broke", "match": ""}]
    caplog.set_level("INFO", "pairwright")
    log = QueryLog(Path("log.jsonl"), None)
    log.add_feedback("blurred photos", "003")
    assert distill_update(FIRST, log.path, dev=dev)["update"]["compared"] == 13
    distill_update(FIRST, log.path, dev=dev)
    assert "Nothing is new" in caplog.text and api.load_index("run/index").threshold is None
