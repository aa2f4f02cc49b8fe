import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError
from pairwright.annotate.differences import mark_differences
from pairwright.annotate.page.session import Session
from pairwright.annotate.project import Labels
from pairwright.annotate.store import Event, address
from pairwright.storage.migrations import VERSIONS
from tests.annotate.support import Person, pool, project, read_csv, start, truth


def labelled_rows():
    start("pool.jsonl")
    return read_csv("out/dev.csv") + read_csv("out/test.csv")


def test_two_people_share_the_work_and_overlap_as_asked():
    start(pool(40))
    session = Session(project(overlap=0.25))
    li, wang = Person("Li", session), Person("Wang", session)
    done = {li: set(), wang: set()}
    while li.item or wang.item:
        for person in done:
            done[person].update(item.id for item in person.label(1))
    assert len(done[li] | done[wang]) == 40
    assert len(done[li] & done[wang]) in (10, 11)  # Both may be shown the very last one.
    assert li.send("summary")["agreement"]["share"] == 1


def test_one_person_can_finish_alone_and_gets_what_another_left_open():
    start(pool(6))
    session = Session(project(overlap=0.5))
    Person("Wang", session)
    assert len(Person("Li", session).label()) == 6 == len(labelled_rows())


def test_a_conflict_stays_out_until_it_is_settled():
    start(pool(10))
    session = Session(project(overlap=1))
    Person("Li", session).label()
    wang = Person("Wang", session)
    assert wang.view["item"]["votes"] == []
    disputed = wang.decide(str(1 - int(truth(wang.item))), note="not sure")
    wang.label()
    assert (wang.view["conflicts"], len(labelled_rows())) == (1, 9)

    judge = Person("Zhao", session, queue="conflicts")
    assert [(v["annotator"], v["note"]) for v in judge.view["item"]["votes"]] == [
        ("Li", ""),
        ("Wang", "not sure"),
    ]
    judge.decide(truth(disputed))
    row = next(row for row in labelled_rows() if row["text_a"] == disputed.texts[0])
    assert (row["label"], row["note"], judge.item) == (truth(disputed), "not sure", None)
    assert judge.send("summary")["agreement"]["share"] == pytest.approx(0.9)
    judge.undo()
    assert (judge.item, judge.view["queue"], len(labelled_rows())) == (disputed, "conflicts", 9)


def test_alpha_is_that_of_krippendorffs_own_example():
    """Four observers and twelve units with gaps, from "Computing Krippendorff's Alpha-Reliability"."""
    labels, number = Labels(list("12345")), 0
    for name, values in enumerate(["123321412...", "1233224125.3", ".3332342251.", "12332441251."]):
        for item, value in enumerate(values):
            if value != ".":
                labels.add(Event(str(item), str(name), "label", value, number=(number := number + 1)))
    assert labels.agreement().alpha == pytest.approx(0.743, abs=1e-3)


def test_undo_goes_back_step_by_step_also_after_a_restart():
    start(pool(10))
    li = Person("Li")
    first, second = li.decide("1", note="why"), li.decide(None)
    Person("Wang").label(1)
    li = Person("Li")
    li.undo()
    assert li.item.id == second.id
    li.undo()
    assert (li.item.id, li.view["note"], li.view["undo"], li.view["labelled"]) == (first.id, "why", None, 1)


def test_a_request_that_is_sent_again_changes_nothing():
    start(pool(10))
    li = Person("Li")
    first = li.decide("1")
    second = li.decide("0")
    again = li.send("decide", item=second.id, label="0")
    assert again == li.view
    for _ in range(2):
        li.send("undo", event=again["undo"])
    assert project().labelled() == {first.id: "1"}


def test_a_skipped_item_is_left_out_offered_to_others_and_can_be_revisited():
    start(pool(4))
    li = Person("Li")
    skipped = li.decide(None, note="ask sales")
    li.label()
    assert len(labelled_rows()) == 3 and Person("Wang").item.id == skipped.id
    assert [row["note"] for row in read_csv("out/history.csv") if row["action"] == "skip"] == ["ask sales"]
    li = Person("Li", queue="skipped")
    assert li.view["item"]["note"] == "ask sales"
    li.label()
    assert (len(labelled_rows()), li.view["skipped"]) == (4, 0)


def test_a_running_page_takes_up_what_another_process_adds():
    start(pool(20), sample=4)
    li = Person("Li")
    start("pool.jsonl", sample=8)
    Person("Wang").label(2)
    assert [li.send("next")[key] for key in ("labelled", "total")] == [2, 8]


def test_a_label_is_refused_if_it_cannot_be_stored():
    start(pool(4))
    li = Person("Li")
    with pytest.raises(InputError, match="no such label"):
        li.decide("maybe")
    Path("out").rename("moved")
    with pytest.raises(InputError, match=r"annotations\.sqlite"):
        li.decide("1")


def test_a_store_on_a_network_drive_has_an_address_that_sqlite_takes(tmp_path):
    assert address(PureWindowsPath(r"\\nas\team\a.sqlite")) == "file:////nas/team/a.sqlite"
    assert address(PureWindowsPath(r"C:\gold 1\a.sqlite")) == "file:///C:/gold%201/a.sqlite"
    folder = tmp_path / "金 #1?%20"
    assert start(pool(4), output=folder)["items"] == 4
    # Where two slashes mean the root, the same form leads to the local file.
    share = PureWindowsPath(f"/{folder.as_posix()}/annotations.sqlite")
    with closing(sqlite3.connect(f"{address(share)}?mode=ro", uri=True)) as db:
        assert share.drive and db.execute("SELECT count(*) FROM items").fetchone() == (4,)


def test_a_newer_or_damaged_store_is_left_as_it_is():
    start(pool(4))
    store = Path("out/annotations.sqlite")
    with closing(sqlite3.connect(store)) as db:
        db.execute(f"PRAGMA user_version = {VERSIONS['annotations.sqlite'] + 1}")
    for content, complaint in ((store.read_bytes(), "Upgrade pairwright"), (b"mine" * 100, "not a database")):
        store.write_bytes(content)
        with pytest.raises(InputError, match=complaint):
            start("pool.jsonl")
        assert store.read_bytes() == content


@given(st.text(max_size=30), st.text(max_size=30))
def test_marking_differences_keeps_both_texts_whole(a, b):
    assert ["".join(text for text, _ in runs) for runs in mark_differences(a, b)] == [a, b]
    assert not any(differs for runs in mark_differences(a, a) for _, differs in runs)


@pytest.mark.parametrize(
    ("a", "b", "marked"),
    [
        ("花呗怎么还款？", "借呗怎么还款", (["花"], ["借"])),
        ("Sony PS-LX350H 2.5kg", "SONY ps lx300h 25kg", (["350", "2.5"], ["300", "25"])),
        ("C++ book", "C# book, brand new", (["++"], ["#", "brand new"])),
    ],
)
def test_what_differs_is_marked(a, b, marked):
    assert tuple([text for text, differs in runs if differs] for runs in mark_differences(a, b)) == marked


def test_in_a_field_a_word_that_only_moved_is_not_marked():
    a, b = mark_differences("red canon camera", "canon camera, red, used", any_order=True)
    assert [[text for text, differs in runs if differs] for runs in (a, b)] == [[], ["used"]]
