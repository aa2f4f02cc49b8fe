from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.annotate import trial
from pairwright.annotate.page.session import Session
from tests.annotate.support import Person, pool, project, read_csv, serving, start, start_queries
from tests.search.faq import table
from tests.support import new_page

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def enter(browser, url, name="Li", **context):
    page = new_page(browser, **context)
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


def test_an_earlier_label_is_found_and_changed_without_undoing_the_later_ones(browser):
    start(pool(60))
    first, *_ = Person("Li").label(55, answer=lambda item: "1")
    with serving() as url:
        page = enter(browser, url, viewport={"width": 390, "height": 740})
        page.get_by_role("button", name="My labels 55").click()
        rows = page.locator("#rows button")
        expect(rows).to_have_count(50)
        page.get_by_role("button", name="Show more").click()
        expect(rows).to_have_count(55)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.fill("#filter", first.texts[0].upper())
        expect(rows).to_have_count(1)
        after(page, rows.click)
        expect(page.locator("#choices button").first).to_contain_text("your label")
        assert after(page, "0") == first.id
        expect(rows).to_contain_text("No match")
        expect(page.locator("#files")).to_contain_text("test.csv")
        labelled = project().labelled()
        assert (labelled.pop(first.id), list(labelled.values())) == ("0", ["1"] * 54)
        after(page, "u")
        expect(page.locator("#choices button").first).to_contain_text("your label")
    assert page.faults == []


def test_two_browsers_that_settle_a_conflict_differently(browser):
    start(pool(1))
    for name, label in (("Li", "1"), ("Wang", "0")):
        Person(name, Session(project(1))).decide(label)
    with serving() as url:
        first, second = enter(browser, url, "Zhao"), enter(browser, url, "钱七", locale="zh-CN")
        for page in (first, second):
            after(page, page.locator("#settle").click)
        after(first, "1")
        second.keyboard.press("0")
        expect(second.locator("#notice")).to_contain_text("仍是分歧")
        expect(second.locator("#remarks")).to_contain_text("Zhao 的裁定: 匹配")
        expect(second.locator("#saved")).to_be_empty()
    assert len(project().conflicts()) == 1


def test_a_typed_note_stays_with_its_item_and_a_name_of_spaces_is_refused(browser):
    start(pool(3))
    with serving() as url:
        page = enter(browser, url)
        page.fill("#note", "half a thought")
        for name in ("Skipped 0", "To label"):
            after(page, page.get_by_role("button", name=name).click)
        expect(page.locator("#note")).to_have_value("half a thought")
        page.reload()
        expect(page.locator("#note")).to_have_value("half a thought")
        item = after(page, "1")
        assert project().labels.note(item) == "half a thought"
        expect(page.locator("#note")).to_have_value("")

        page.click("#rename")
        page.fill("#name", " \u3000")
        page.press("#name", "Enter")
        expect(page.locator("#error")).to_have_text("Type your name first.")


@pytest.mark.parametrize(
    ("key", "notice", "label"), [("1", "", "1"), ("0", "replaces it", "0"), ("s", "label stands", "1")]
)
def test_a_save_whose_reply_is_lost_is_not_called_unsaved(browser, key, notice, label):
    start(pool(3))
    with serving() as url:
        page = enter(browser, url)
        page.route("**/decide", lambda route: route.fetch() and route.abort())
        page.keyboard.press("1")
        expect(page.locator("#error")).to_contain_text("may or may not have been saved")
        page.unroute("**/decide")
        item = after(page, key)
        expect(page.locator("#notice")).to_contain_text(notice)
        assert project().labelled() == {item: label} and page.is_visible("#notice") == bool(notice)
