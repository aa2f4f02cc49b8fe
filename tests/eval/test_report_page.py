"""The reports in headless Chromium."""

from dataclasses import replace

import pytest

from pairwright import api
from pairwright.eval import plots
from tests.eval.recorded import compared, rows_of, wrong_on
from tests.support import make_pairs, write_jsonl, write_pairs

MARKUP = "<script>document.title='run'</script><img src=x>花呗$x$"


@pytest.fixture
def visit(browser):
    """Opens a page, and checks afterwards that it fetched nothing and logged no error."""
    page, trouble = browser.new_page(viewport={"width": 1200, "height": 900}), []
    page.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert not trouble


def test_the_comparison_opens_with_advice_and_keeps_chinese_and_markup_as_text(visit, provider, tmp_path):
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(40, start=100), labelled=False)
    api.distill(pool, teacher="qwen:qwen-plus", student="tfidf", output="distilled")
    rows = [
        {
            "text_a": f"{MARKUP} {pair.text_a}",
            "text_b": pair.text_b,
            "label": pair.label,
            "旧系统": n % 7 / 7,
            "费用": 0.01,
        }
        for n, pair in enumerate(make_pairs(60))
    ]
    specs = ["qwen:qwen-plus", "distilled/student", "column:旧系统,cost=费用"]
    report = api.compare(write_jsonl(tmp_path / "test.jsonl", rows), specs, output="report")
    page = visit(tmp_path / "report" / "report.html")

    assert page.locator("body > p").first.inner_text() == report["recommendation"]["sentence"]
    assert page.locator("#overview tbody tr").count() == 5
    for plot in ("#cost-plot", "#curves-plot"):
        name, drawing = (
            page.locator(f"{plot} text", has_text="旧系统").bounding_box(),
            page.locator(plot).bounding_box(),
        )
        assert name["width"] > 60 and name["x"] + name["width"] <= drawing["x"] + drawing["width"]
    assert page.locator(".payback-plot svg").is_visible()
    assert MARKUP in page.locator("details td").first.text_content()
    assert page.locator("script, img").count() == 0
    assert "<script>" not in (tmp_path / "report" / "report.md").read_text(encoding="utf-8")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_tuning_report_lists_the_variants(visit, provider, tmp_path):
    dev = write_pairs(
        tmp_path / "dev.jsonl", [replace(p, text_a=f"{MARKUP} {p.text_a}") for p in make_pairs(60)]
    )
    report = api.tune_prompt("openai:m", dev, output="tuned", prompts=["intent"], shots=[2])
    page = visit(tmp_path / "tuned" / "report.html")
    assert page.locator("#recommendation").inner_text() == report["sentence"]
    assert page.locator("#variants tbody tr").count() == 5
    assert_fits(page)


# Whatever is cut off, or runs out of its cell, its plot or the page.
OVERFLOWING = """() => [...document.querySelectorAll("td, th, p, li, summary, select, h2, h3, svg text")]
    .filter(each => {
        const box = each.getBoundingClientRect();
        const frame = (each.closest("svg") ?? document.body).getBoundingClientRect();
        const spills = !each.closest("svg, select") && each.scrollWidth > each.clientWidth + 1;
        const beyond = Math.max(
            frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom);
        return box.width && (spills || beyond > 1);
    }).map(each => each.textContent)"""
A4 = round((210 - 2 * 12) / 25.4 * 96)


def assert_fits(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for media, width in (("screen", 390), ("screen", 980), ("print", A4)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING) == [], (media, width)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize("language", ["en", "zh"])
def test_everything_fits_on_a_phone_and_on_a4(visit, provider, tmp_path, language):
    rows = rows_of(
        60,
        **{f"c{k}": lambda n, label, k=k: (n * k % 7 + 3 * label) / 10 for k in range(1, 5)},
        text_a=lambda n, _: f"https://example.com/{n}/" + "x" * 300,
        group=lambda n, _: str(n // 2),
        channel=lambda n, _: "a_very_long_value_without_any_space_in_it_" * (n % 3),
    )
    specs = [
        "qwen:qwen-plus",
        "column:c1,cost=dear,name=" + "很长的中文名称" * 6,
        "column:c2,cost=free,name=" + "MODEL_w" * 10,
    ]
    compared(tmp_path, rows, *specs, "column:c3", "column:c4", by="channel", volume=10**10, language=language)
    page = visit(tmp_path / "out" / "report.html")
    folded = page.locator(".errors:not([open]) > table").first
    assert not folded.is_visible()
    page.emulate_media(media="print")
    assert folded.is_visible()
    assert_fits(page)


def test_further_errors_are_a_click_away_and_disagreements_can_be_filtered(visit, tmp_path):
    rows = rows_of(
        100, a=wrong_on(range(12)), b=wrong_on(range(9, 30)), c=lambda n, y: None if n < 3 else y ^ (n < 20)
    )
    compared(tmp_path, rows, "column:a", "column:b", "column:c")
    page = visit(tmp_path / "out" / "report.html")
    errors = page.locator(".errors").first
    assert "5 of 12 errors" in errors.inner_text() and errors.locator("tbody tr:visible").count() == 5
    errors.get_by_text("7 more").click()
    assert errors.locator("tbody tr:visible").count() == 12

    page.get_by_text("Show the pairs").click()
    for first, second, numbers in (
        ("a", "b", [*range(9), *range(12, 30)]),
        ("c", "a", range(12, 20)),
        ("b", "b", []),
    ):
        page.select_option("#first", label=f"column:{first}")
        page.select_option("#second", label=f"column:{second}")
        words = ["no match", "match"]
        assert page.locator("#disagreements tbody tr:visible").all_inner_texts() == [
            "\t".join([f"first {n}", "second", *(words[rows[n][key]] for key in ("label", first, second))])
            for n in numbers
        ]
        counts = page.locator(".count:visible").all_inner_texts()
        assert [f"disagree on {len(numbers)} pairs" in each for each in counts] == [True] * bool(numbers)


def test_the_page_stays_small_however_long_the_texts_are(tmp_path):
    systems = {f"c{k}": lambda n, _, k=k: n // k % 2 for k in range(2, 10)}
    rows = rows_of(2100, **systems, text_a=lambda n, _: f"{n}" + '长"' * 200, text_b=lambda n, _: "<" * 400)
    compared(tmp_path, rows, *(f"column:{name}" for name in systems))
    assert (tmp_path / "out" / "report.html").stat().st_size < 3e6


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(("once", "per_1000"), [(0.0004, 0.01), (3.2, 0.5), (2e6, 0.02)])
def test_the_titles_and_figures_of_the_payback_chart_stay_in_the_picture(
    visit, tmp_path, language, once, per_1000
):
    line = {
        "one_off": once,
        "teacher_per_1000_pairs": per_1000,
        "student_per_1000_pairs": 0,
        "pairs": round(1000 * once / per_1000),
        "teacher_display_name": "teacher",
        "student_display_name": "student",
    }
    chart = plots.payback(line, {"currency": "USD", "language": language}, 0)
    (path := tmp_path / "chart.html").write_text(f'<meta charset="utf-8">{chart}', encoding="utf-8")
    page = visit(path)
    assert page.evaluate(OVERFLOWING) == []
    assert not [text for text in page.locator("text").all_text_contents() if "1e" in text]
