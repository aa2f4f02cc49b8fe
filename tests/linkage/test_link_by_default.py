"""`link` with no teacher, and its report."""

import tracemalloc
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from pairwright import api
from tests.linkage.jobs import (
    LINK,
    TEACHER,
    f1_of,
    links_in,
    report_of,
    write_companies,
    write_csv,
    write_products,
)
from tests.loopback.server import Refusal


def partners(left, right, names, right_names=None, **options):
    """For each left row, the place of its partner."""
    tables = (
        pd.DataFrame(rows, columns=columns.split()).rename_axis("id").reset_index()
        for rows, columns in ((left, names), (right, right_names or names))
    )
    found = api.link(*tables, **options)["right_id"][: len(left)]
    return [None if pd.isna(each) else int(each) for each in found]


def test_whole_rows_are_linked():
    rows = [("Acme Ltd", "Paris"), ("Acme Ltd", "Berlin")]
    assert partners(rows, rows[::-1], "name city") == [1, 0]


def test_field_names_placeholders_and_a_first_name_link_nothing():
    left = [("Ana Roy", "Rome", "11111"), ("N/A", "N/A", "N/A"), ("Maya", "", "")]
    right = [("Tom Fox", "Rome", "98765"), *left[1:]]
    assert partners(left[:1], right[:1], "customer_name billing_city postal_code") == [None]
    assert partners(left, right, "customer_name billing_city postal_code") == [None] * 3


def test_columns_that_the_other_table_holds_in_one_are_joined():
    left = [(first, last) for first in ("Maya", "Theo", "Ruby") for last in ("Thorne", "Judd", "Nash")]
    right = [(" ".join(each),) for each in left[::-1]]
    assert partners(left, right, "first_name surname", "full_name") == list(range(9))[::-1]


def test_a_key_is_evidence_only_where_both_tables_mean_the_same_by_it(caplog):
    caplog.set_level("INFO")
    ours = pd.DataFrame(
        {"customer_id": ["C101", "C102"], "name": ["Harbour Bakery", "Oak Dental"], "city": "Hull"}
    )
    api.link(ours, ours[::-1])
    api.link(ours, ours.assign(customer_id=["C102", "C101"]))
    chosen = [each.split(".")[0] for each in caplog.messages if "It compares" in each]
    assert chosen == ["It compares --fields customer_id,name,city", "It compares --fields name,city"]


def test_rivals_are_on_unless_a_flag_a_threshold_or_a_bill_says_otherwise(provider, cli, monkeypatch):
    true = write_products(monkeypatch)

    def links(*words):
        assert cli(*LINK, *words, "-o", "out.jsonl").code == 0
        return links_in()

    with_rivals, without = links(), links("--no-rivals")
    assert f1_of(with_rivals, true) > f1_of(without, true)
    assert links("--matcher", "tfidf,threshold=0.5") == without
    assert links("--matcher", "tfidf,threshold=0.5", "--rivals") == with_rivals
    paid = *LINK, "--matcher", TEACHER, "--retriever", "bm25", "--dry-run"
    assert cli(*paid).out == cli(*paid, "--no-rivals").out != cli(*paid, "--rivals").out


@pytest.mark.parametrize("one_to_one", [False, True])
def test_thousands_of_identical_rows_take_little_memory(one_to_one):
    rows = [("Walk-in customer",)] * 3000 + [("Acme Ltd",)]
    partners(rows[-2:], rows[-2:], "name", one_to_one=one_to_one)  # So that no import is counted.
    tracemalloc.start()
    found = partners(rows, rows, "name", one_to_one=one_to_one)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == (list(range(3001)) if one_to_one else [0] * 3000 + [3000]) and peak < 50e6


def test_a_truth_that_covers_only_some_rows_measures_those_and_says_so_first(cli, monkeypatch):
    true = sorted(write_products(monkeypatch))
    assert cli(*LINK, "--truth", "links.csv", "-o", "out.jsonl").code == 0
    whole = report_of()
    assert "rows_measured" not in whole and whole["found_pairs"] == whole["links"]
    write_csv("some.csv", [{"sku": sku, "code": code} for sku, code in true[::3]])
    result = cli(*LINK, "--truth", "some.csv", "-o", "out.jsonl")
    measured = {link for link in links_in() if link[0] in dict(true[::3])}
    assert report_of()["precision"] == len(measured & set(true)) / len(measured)
    assert f"\nThe truth covers only {len(true[::3])} of the" in result.err


@pytest.mark.parametrize("command", ["link", "dedup"])
def test_a_retriever_is_no_part_of_the_baseline(command, monkeypatch, tiny_bert):
    write_products(monkeypatch)
    write_companies(monkeypatch, 20)
    if command == "link":
        job = partial(api.link, "ours.csv", "theirs.csv", truth="links.csv")
    else:
        job = partial(api.dedup, "firms.csv", truth="groups.csv")
    plain, lexical, other = (job(retriever=r).attrs["report"] for r in (None, "bm25", f"bi:{tiny_bert}"))
    assert [each["is_baseline"] for each in (plain, lexical, other)] == [True, True, False]
    assert other["tfidf"] == plain["tfidf"]


def test_the_report_gives_reasons_cuts_each_field_alone_and_sets_nothing_beside_itself(
    browser, cli, tmp_path
):
    long = "很长的说明" * 60
    names = ("red leather sofa", "green garden ladder")
    write_csv("ours.csv", [{"id": f"a{n}", "说明": long, "name": name} for n, name in enumerate(names)])
    theirs = [
        {"id": "b0", "说明": long, "name": names[0]},
        {"id": "b1", "说明": long, "name": "red leather sofas"},
    ]
    write_csv("theirs.csv", theirs)
    write_csv("t.csv", [{"id_a": "a0", "id_b": "b0"}, {"id_a": "a0", "id_b": "b1"}])
    assert cli(*LINK, "--truth", "t.csv", "--language", "en", "-o", "out.jsonl").code == 0
    page = browser.new_page(viewport={"width": 360, "height": 800})
    page.goto((tmp_path / "out.jsonl.report.html").as_uri())
    missed = page.locator(".pairs").last.inner_text()
    assert "说明: 很长的说明" in missed and "… | name: red leather sofas" in missed
    assert "Why: the first row is linked to b0 instead" in missed
    assert page.locator(".figures tbody tr").count() == 1 and "default" not in page.inner_text("body")
    lines = (
        "e => { const r = document.createRange(); r.selectNodeContents(e); return r.getClientRects().length }"
    )
    assert page.locator(".figures th").first.evaluate(lines) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report_says_that_the_teacher_stopped_early(provider, cli, monkeypatch):
    write_products(monkeypatch)
    provider.behave = lambda body: Refusal(400, "Arrearage") if provider.billed >= 45 else None
    assert cli(*LINK, "--teacher", TEACHER, "--truth", "links.csv", "-o", "out.jsonl").code == 3
    assert ">The job stopped early" in Path("out.jsonl.report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "later",
    [LINK, ("dedup", "ours.csv"), ("label", "tfidf", "ours.csv", "--text-a", "name", "--text-b", "price")],
)
def test_no_report_outlives_the_file_that_it_describes(later, cli, monkeypatch):
    write_products(monkeypatch)
    assert cli(*LINK, "--truth", "links.csv", "-o", "out.jsonl").code == 0
    Path("out.jsonl.report.html").write_text("my notes")
    assert cli(*later, "-o", "out.jsonl").code == 0
    assert [path.read_text() for path in Path().glob("out.jsonl.report*")] == ["my notes"]
    assert not Path("out.jsonl.report.html").exists()
