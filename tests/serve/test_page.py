"""The page of `serve`, in Chromium on a phone's screen."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from pairwright import api, load
from tests.products import product_pairs, write_products
from tests.search.faq import ROWS
from tests.serve.running import serving
from tests.support import new_page, read_jsonl, wait_until, write_jsonl

LONG = "<b>" + "unbroken" * 20
VAGUE = "want jazz guitars, banjos, harps, kazoos, ukuleles"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    rows = write_jsonl(folder / "faq.jsonl", [*ROWS, {"intent": LONG, "text": LONG, "answer": f"{LONG}!"}])
    api.index(rows, retriever="bm25", output=folder / "shop-faq")
    with serving(folder / "shop-faq", "--log", folder / "log.jsonl") as server:
        server.log = folder / "log.jsonl"
        yield server


def open_page(browser, served, locale="en-GB"):
    page = new_page(browser, viewport={"width": 390, "height": 800}, locale=locale)
    page.goto(served.url)
    return page


def search(page, query):
    page.fill("[name=query]", query)
    page.press("[name=query]", "Enter")


def test_only_the_reply_to_the_text_on_show_is_shown(served, browser):
    page, held = open_page(browser, served), []
    verdict = page.locator("#search output")
    search(page, "track my parcel")
    expect(verdict).to_have_text("delivery")
    expect(page.locator("#search dl")).to_contain_text("About delivery")
    page.press("[name=query]", "x")
    expect(verdict).to_be_empty()
    expect(page.locator("#search td")).to_have_count(0)

    page.route("**/search", lambda route: held.append(route))
    search(page, "I lost my card")
    search(page, "I want a refund")
    page.dblclick("#search > button")
    expect(page.locator("#search [role=status]")).to_have_text("Working…")
    assert [each.request.post_data_json["query"] for each in held] == ["I lost my card", "I want a refund"]
    for route in reversed(held):
        with page.expect_response("**/health"):  # The page asks for it after it has dealt with a reply.
            route.continue_()
        expect(verdict).to_have_text("refund")
        expect(page.locator("#search table tr")).to_have_count(6)


def test_a_failure_is_never_shown_as_a_verdict(served, browser):
    page = open_page(browser, served)
    failures = {
        "cannot be reached": lambda route: route.abort(),
        "is busy": lambda route: route.fulfill(status=429, json={"error": {"message": "full"}}),
        "could not answer.$": lambda route: route.fulfill(status=502, body="<html>Bad gateway</html>"),
        "could not answer.no money": lambda route: route.fulfill(json={"match": None, "error": "no money"}),
    }
    for words, fail in failures.items():
        page.route("**/search", fail, times=1)
        search(page, "I want a refund")
        alert = page.locator("#search [role=alert]")
        expect(alert).to_contain_text("There is no result.")
        assert words in alert.text_content() + "$"
        expect(page.locator("#search output")).to_be_empty()
    search(page, "  ")
    expect(alert).to_contain_text("The text is empty.")
    search(page, "I want a refund")
    expect(page.locator("#search output")).to_have_text("refund")
    expect(alert).to_be_hidden()


def test_it_speaks_chinese_names_the_model_marks_doubt_and_takes_feedback(served, browser):
    page = open_page(browser, served, "zh-CN")
    expect(page.locator("#model")).to_contain_text("模型：shop-faq · bm25 · 保存于")
    search(page, "asdfgh")
    expect(page.locator("#search output")).to_have_text("没有匹配的答案")
    search(page, VAGUE)
    expect(page.locator(".doubt")).to_contain_text("存疑")
    page.dblclick("tr:has-text('refund') button")
    expect(page.locator("#search [role=status]")).to_contain_text("已记录")
    page.click("#language")
    page.click("text=The catalogue has no answer")
    expect(page.locator("[aria-pressed=true]")).to_have_text("The catalogue has no answer")
    feedback = [(row["text"], row["match"]) for row in read_jsonl(served.log) if row["labelled"]]
    assert feedback == [(VAGUE, "refund"), (VAGUE, None)]

    search(page, LONG)
    expect(page.locator("#search output")).to_have_text(LONG)
    assert page.locator("b, .doubt").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (
        min(each.bounding_box()["width"] for each in page.locator(".question, .wording:visible").all()) > 150
    )
    page.reload()
    expect(page.locator("#search h2")).to_have_text("Search the catalogue")


def test_an_faq_of_ids_shows_questions_and_takes_wrong_or_any_entry_as_feedback(browser):
    things = ["sofa", "kettle", "camera", "ladder", "piano", "tent", "drill"]
    rows = [
        {"id": 1010 + n, "text": f"Return my {it}", "answer": f"Ask desk D{n}"} for n, it in enumerate(things)
    ]
    api.index(rows, retriever="bm25", output="faq")
    with serving("faq", "--log", "log.jsonl") as served:
        page = open_page(browser, served)
        search(page, "return the ladder")
        expect(page.locator("#search output")).to_have_text("Return my ladder")
        expect(page.locator("#search dd")).to_have_text(["Ask desk D3"])
        page.press("text=This is wrong", "Enter")
        expect(page.locator("[aria-pressed=true]:focus")).to_have_text("This is wrong")

        for typed in ("1016", "desk d6", "my dril"):
            with page.expect_response("**/entries"):
                page.fill("#lookup", typed)
            expect(page.locator("#found .question").first).to_have_text("1016 Return my drill")
        page.press("#lookup", "Enter")
        page.click("#found button")
        expect(page.locator("#found [aria-pressed=true]:focus")).to_have_count(1)
        expect(page.locator("#lookup")).to_have_value("my dril")

        api.index(rows[1:], update=True, output="faq")
        wait_until(lambda: served.client.post("/entries", json={"query": "sofa"}).json()["entries"] == [])
        page.click("#language")
        page.click("tr:has-text('sofa') button")
        expect(page.locator("#search [role=alert]")).to_have_text(
            "反馈没有保存。该条目已从知识库中删除，请重新搜索。"
        )
    logged = [(row["match"], row["labelled"], row["wrong"]) for row in read_jsonl(Path("log.jsonl"))]
    assert logged == [("1013", False, False), ("1013", False, True), ("1016", True, False)]


def test_a_matcher_of_records_gets_an_input_for_each_field(browser):
    api.train(
        "features",
        write_products(Path("pairs.jsonl"), product_pairs(60)),
        columns=api.Columns(fields=["name", "price"]),
        output="model",
    )
    (pair,) = product_pairs(1, start=100)
    with serving("model") as served:
        assert served.client.get("/health").json()["fields"] == ["name", "price"]
        page = open_page(browser, served)
        page.click("#match > button")
        expect(page.locator("#match [role=alert]")).to_contain_text("at least one field")
        for side, record in {"First record": pair.record_a, "Second record": pair.record_b}.items():
            for field, value in record.items():
                page.get_by_role("group", name=side).get_by_label(field).fill(value)
        page.click("#match > button")
        expect(page.locator("#match output")).to_have_text("Match")
        expect(page.locator("#match td").nth(1)).to_have_text(f"{load('model').score([pair]).scores[0]:.3f}")
        page.click("#language")
        expect(page.get_by_role("group", name="记录一").get_by_label("name")).to_have_value(
            pair.record_a["name"]
        )
