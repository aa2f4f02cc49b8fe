from pathlib import Path

import pandas as pd
import pytest

from pairwright import api, load
from pairwright.demo.sample import sample_tables
from tests.linkage.jobs import LINK, TEACHER, f1_of, links_in, report_of, write_csv, write_products
from tests.loopback import model
from tests.loopback.model import completion, pairs_in
from tests.loopback.server import Refusal
from tests.support import BI, read_jsonl

TAUGHT = (*LINK, "--teacher", TEACHER, "--max-labels", 100, "-o", "out.jsonl")


@pytest.fixture
def true(provider, monkeypatch):
    return write_products(monkeypatch, error_rate=0.03)


def test_one_command_joins_measures_and_saves_a_matcher_for_other_tables(true, provider, cli, monkeypatch):
    result = cli(*TAUGHT, "--save", "linker", "--explain")
    assert result.code == 0 and "--fields name=title,price" in result.err and "'sku'" in result.err
    assert "same real thing" in provider.requests[0]["messages"][0]["content"]
    found, rows, report = links_in(), read_jsonl(Path("out.jsonl")), report_of()
    assert f1_of(found, true) > 0.96 and report["teacher"]["answers"] == provider.billed <= 100
    assert report["agreement"] >= 0.8 and report["sampled"] == 10 and "f1" not in report
    assert all(row["explanation"] and row["decided_by"] in ("teacher", "matcher") for row in rows)
    assert all((row["status"] == "linked") == (row["candidate"] is None) for row in rows)

    billed = provider.billed
    assert cli(*TAUGHT, "--truth", "links.csv").code == 0
    assert links_in() == found and provider.billed == billed
    report = report_of()
    assert report["f1"] == pytest.approx(f1_of(found, true)) and report["f1"] > report["tfidf"]["f1"]
    assert report["intervals"]["f1"][0] < report["f1"] <= report["intervals"]["f1"][1]
    assert report["candidate_recall"] == 1

    true = write_products(monkeypatch, seed=1)
    assert cli(*LINK, "--matcher", "linker", "-o", "out.jsonl").code == 0
    assert f1_of(links_in(), true) > 0.95
    kept = write_csv("theirs.csv", sample_tables(1).theirs[::2])
    true = {link for link in true if link[1] in Path(kept).read_text()}
    assert cli(*LINK, "--matcher", "linker", "-o", "out.jsonl").code == 0
    assert f1_of(links_in(), true) > 0.95 and provider.billed == billed
    assert load("linker").training.labels > 50


def test_the_budget_covers_every_answer_and_a_rerun_without_money_gives_the_same(true, provider, cli):
    result = cli(*LINK, "--teacher", TEACHER, "--budget", 0.15, "-o", "out.jsonl")
    assert result.code == 0 and "budget allowed no more" in result.err
    assert 0.1 < provider.bill(10, 30) <= 0.15 and report_of()["sampled"] > 3
    first, billed = Path("out.jsonl").read_bytes(), provider.billed
    assert cli(*LINK, "--teacher", TEACHER, "--budget", 0, "-o", "out.jsonl").code == 0
    assert Path("out.jsonl").read_bytes() == first and provider.billed == billed


def test_a_budget_too_small_to_learn_from_writes_nothing(true, cli):
    result = cli(*TAUGHT, "--budget", 0.005)
    assert result.code == 3 and "--budget" in result.err and not Path("out.jsonl").exists()


def test_a_dry_run_counts_the_cap_and_writes_nothing(true, provider, cli):
    result = cli(*TAUGHT, "--save", "linker", "--dry-run")
    assert result.code == 0 and "calls          100" in result.out and not provider.requests
    assert not [*Path().glob("out*"), *Path().glob("linker")]


def test_gold_outranks_the_teacher_and_is_never_bought(true, provider, cli):
    ours, theirs, _ = sample_tables()
    (sku, code), alone = min(true), next(r["sku"] for r in ours if r["sku"] not in dict(true))
    spare = next(row["code"] for row in theirs if row["code"] not in dict(true).values())
    rows = [
        {"left_sku": sku, "right_code": code, "label": "no"},
        {"left_sku": alone, "right_code": spare, "label": "yes"},
    ]
    assert cli(*TAUGHT, "--gold", write_csv("gold.csv", rows), "--explain").code == 0
    assert (sku, code) not in links_in() and (alone, spare) in links_in()
    assert (
        next(row for row in read_jsonl(Path("out.jsonl")) if row["left_sku"] == alone)["decided_by"] == "gold"
    )
    name, title = (
        next(r["name"] for r in ours if r["sku"] == sku),
        next(r["title"] for r in theirs if r["code"] == code),
    )
    assert not [body for body in provider.requests for a, b in pairs_in(body) if name in a and title in b]


def test_arrears_leave_the_table_from_the_answers_so_far_and_a_refused_pair_fails_alone(true, provider, cli):
    def behave(body):
        if "Norvo" in pairs_in(body)[0][0]:
            return Refusal(400, "data_inspection_failed")
        return Refusal(400, "Arrearage") if provider.billed >= 45 else None

    provider.behave = behave
    result = cli(*TAUGHT)
    assert result.code == 3 and "ours.csv, row" in result.err and f1_of(links_in(), true) > 0.85


def test_a_teacher_that_never_answers_is_an_error(true, provider, cli):
    provider.behave = lambda body: completion(body, "I cannot say.")
    result = cli(*TAUGHT)
    assert result.code == 2 and "answered no pair" in result.err and provider.billed <= 80


def test_tables_with_nothing_in_common_get_no_links(provider, cli, monkeypatch):
    true = write_products(monkeypatch)
    ours, theirs, _ = sample_tables()
    write_csv("ours.csv", [row for row in ours if row["name"] < "O"])
    write_csv(
        "theirs.csv", [row for row in theirs if "NORVO" not in row["title"] and "HALDA" not in row["title"]]
    )
    assert true and cli(*TAUGHT).code == 0 and links_in() == set()


def test_frames_go_in_and_the_report_comes_with_the_frame(true):
    ours, theirs, links = map(pd.DataFrame, sample_tables())
    joined = api.link(ours, theirs, teacher=TEACHER, max_labels=60, truth=links, one_to_one=True)
    linked = joined.dropna(subset="score")
    assert linked["left_sku"].is_unique and linked["right_code"].is_unique
    assert joined.attrs["report"]["f1"] > 0.93 and "<iframe" in joined.attrs["report"]._repr_html_()


OURS = [{"id": "a1", "name": "red kettle"}, {"id": "a2", "name": "blue sofa"}]
THEIRS = [{"id": "b1", "name": "kettle, red"}]


@pytest.mark.parametrize(
    ("files", "words", "said"),
    [
        ({"theirs.csv": "id,weight,colour\nb1,12.5,green\n"}, [], "No column of one table is like"),
        (
            {"theirs.csv": "id,name\nb1,kettle\nb1,sofa\n"},
            [],
            "theirs.csv, row 3: the id 'b1' is also in row 2",
        ),
        ({"theirs.csv": "id,name\n"}, [], "theirs.csv is empty"),
        ({"t.csv": "id_a,id_b\na1,b1\na2,b9\n"}, ["--truth", "t.csv"], "t.csv, row 3: the id 'b9' is not in"),
        ({"t.csv": "id_a,id_b,label\na7,b1,1\n"}, ["--gold", "t.csv"], "t.csv, row 2: the id 'a7' is not in"),
        ({"t.csv": "id_a,id_b\n"}, ["--truth", "t.csv"], "t.csv is empty"),
        ({"t.csv": "id_a,id_b\na1,b1\n", "theirs.csv": "name\nkettle\n"}, ["--truth", "t.csv"], "--id"),
        ({}, ["--block", "city"], "no column 'city' (--block)"),
        ({}, ["--matcher", "tfidf"], "not both"),
        ({"linker/index.json": "{}"}, ["--save", "linker"], "holds no saved matcher"),
    ],
)
def test_bad_input_is_refused_before_any_money_is_spent(files, words, said, provider, cli):
    write_csv("ours.csv", OURS), write_csv("theirs.csv", THEIRS)
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    result = cli(*TAUGHT, *words)
    assert result.code == 2 and said in result.err and not provider.requests


def test_the_report_fits_a_phone_and_keeps_markup_as_text(browser, cli, tmp_path):
    markup = "<script>document.title='run'</script><b>红色</b> kettle"
    write_csv("ours.csv", [{"id": "a1", "name": markup}, *OURS[1:]]), write_csv("theirs.csv", THEIRS)
    write_csv("t.csv", [{"id_a": "a1", "id_b": "b1"}])
    words = "--matcher", "levenshtein", "--fields", "name", "--truth", "t.csv", "--language", "zh"
    assert cli(*LINK, *words, "-o", "out.jsonl").code == 0
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((tmp_path / "out.jsonl.report.html").as_uri())
    assert page.title() == "关联报告" and markup in page.locator(".pairs").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_retriever_finds_candidates_by_meaning_and_is_saved_with_the_matcher(provider, monkeypatch):
    ours = ["sofa", "bicycle", "physician", "automobile", "spectacles", "infant"]
    theirs = ["couch", "bike", "doctor", "car", "glasses", "baby"]
    monkeypatch.setattr(model, "is_match", lambda a, b: ours.index(a) == theirs.index(b))
    joined = api.link(ours, theirs, teacher=TEACHER, retriever=BI, max_labels=40, save="linker")
    assert joined["right_text"].tolist() == theirs
    assert api.link(["sofa"], ["couch", "doctor"], matcher="linker")["right_text"][0] == "couch"
