from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.annotate import trial
from tests.annotate.support import pool, project, read_csv, serving, start, start_queries
from tests.search.faq import table

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def enter(browser, url, name="Li", **context):
    page = browser.new_context(**context).new_page()
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("request", lambda request: request.url.startswith(url) or page.faults.append(request.url))
    page.goto(url)
    page.fill("#name", name)
    page.press("#name", "Enter")
    expect(page.locator("#work")).to_be_visible()
    return page


def shown(page):
    return page.get_attribute("#item", "data-id")


def after(page, action):
    """Does it, waits for the next item, and returns the earlier one."""
    item = shown(page)
    page.keyboard.press(action) if isinstance(action, str) else action()
    expect(page.locator("#item")).not_to_have_attribute("data-id", item)
    return item


def press_with_input_method(page, code):
    """What a browser reports while an input method is on."""
    session = page.context.new_cdp_session(page)
    session.send(
        "Input.dispatchKeyEvent",
        {"type": "rawKeyDown", "key": "Process", "code": code, "windowsVirtualKeyCode": 229},
    )


def test_pairs_by_keyboard_and_a_conflict_between_two_browsers(browser):
    start(pool(3))
    with serving(overlap=1) as url:
        li = enter(browser, url)
        first = after(li, "1")
        after(li, "s")
        after(li, "u")
        li.keyboard.press("n")
        expect(li.locator("#note")).to_be_focused()
        li.keyboard.type("s1 or u0")
        li.keyboard.press("Enter")
        second = after(li, lambda: press_with_input_method(li, "Digit0"))
        third = after(li, lambda: li.get_by_role("button", name="No match").dblclick())
        expect(li.locator("#files")).to_contain_text("test.csv")
        assert project().labelled() == {first: "1", second: "0", third: "0"}
        assert project().labels.note(second) == "s1 or u0"

        wang = enter(browser, url, "王五", locale="zh-CN")
        for key in "000":
            after(wang, key)
        expect(wang.locator("#summary")).to_contain_text("一致率 67%")
        after(wang, wang.get_by_role("button", name="处理分歧（1）").click)
        expect(wang.locator("#remarks")).to_contain_text("Li: 匹配")
        wang.reload()
        wang.get_by_role("button", name="English").click()
        after(wang, wang.get_by_role("button", name="Conflicts 1").click)
        after(wang, "1")
        expect(wang.locator("#files")).to_contain_text("test.csv")
    assert sorted(row["label"] for row in read_csv("out/dev.csv") + read_csv("out/test.csv")) == list("001")
    assert li.faults == wang.faults == []


def test_queries_with_an_input_method_on(browser):
    start_queries()
    with serving() as url:
        page = enter(browser, url, locale="zh-CN")
        second_choice = after(page, lambda: press_with_input_method(page, "Digit2"))
        none = after(page, "0")
        press_with_input_method(page, "Slash")
        expect(page.locator("#search")).to_be_focused()
        method = page.context.new_cdp_session(page)
        method.send("Input.imeSetComposition", {"text": "di'zhi", "selectionStart": 6, "selectionEnd": 6})
        expect(page.locator("#choices button")).to_have_count(1)
        for code in ("Digit1", "Enter"):  # They pick a word here, and must not pick an entry.
            page.dispatch_event(
                "#search", "keydown", {"key": code.removeprefix("Digit"), "isComposing": True}
            )
        method.send("Input.insertText", {"text": "地址"})
        expect(page.locator("#search")).to_have_value("地址")
        assert len(project().labelled()) == 2
        searched = after(page, "Enter")
        page.fill("#search", "xgdz")
        by_initials = after(page, "Enter")
        page.fill("#search", "qqq")
        expect(page.locator("#choices")).to_have_text("没有条目包含这些词。")
        page.keyboard.press("Escape")
        expect(page.locator("#choices button")).to_have_count(5)
    assert project().labelled() == {
        second_choice: "lost_card",
        none: "",
        searched: "修改地址",
        by_initials: "修改地址",
    }
    assert page.faults == []


@pytest.mark.parametrize("kind", ["records", "queries"])
def test_text_stays_text_and_fits_a_phone(browser, kind):
    long = MARKUP + "x" * 300
    if kind == "records":
        row = {
            f"left_{MARKUP}": long,
            f"right_{MARKUP}": "y",
            "score": 0.6,
            "error": None,
            "explanation": long,
        }
        start(table("joined", [row]))
    else:
        faq = table("faq", [{"text": long, "intent": long, "answer": long}])
        start(table("log", [{"text": f"{long}?y"}]), catalogue=faq, matcher="bm25")
    with serving() as url:
        page = enter(browser, url, MARKUP, viewport={"width": 390, "height": 740}, has_touch=True)
        expect(page.locator("#texts")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        after(page, page.locator("#choices button").first.tap)
        expect(page.locator("#summary")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.faults == []


def test_the_page_stays_on_an_item_that_was_not_saved(browser):
    start(pool(3))
    with serving() as url:
        page = enter(browser, url)
        item = shown(page)
        Path("out").rename("moved")
        page.keyboard.press("1")
        expect(page.locator("#error")).to_contain_text("Not saved")
        Path("moved").rename("out")
        assert after(page, "1") == item
        expect(page.locator("#error")).to_be_hidden()


def test_no_acknowledged_label_is_lost_to_kill_9_with_two_browsers(browser, tmp_path):
    figures = trial(browser, tmp_path, kills=2, items=600)
    assert figures["acknowledged"] >= 20 and figures["lost"] == figures["stored_twice"] == 0
