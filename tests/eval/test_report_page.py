"""The reports in headless Chromium."""

from dataclasses import replace

import pytest

from pairwright import api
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
