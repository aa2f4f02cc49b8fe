"""`prompts try --page`, in its own process and a real browser."""

import asyncio
import json
import re
import signal
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from pairwright import api
from tests.annotate.support import read_csv
from tests.loopback.model import pairs_in
from tests.loopback.unstated_rule import RULE, Simulated, pairs_with_toys
from tests.support import new_page, start, wait_until, write_pairs

FIRST = api.show_prompt("same_meaning_en")["same_meaning_en"]
SECOND = FIRST.replace("{{ reply_format }}", f"{RULE}\n{{{{ reply_format }}}}")
MARKUP = '<img src="http://127.0.0.1:9/x"> {{ 7*7 }}'
DEV = [replace(pair, text_a=f"{MARKUP} {pair.text_a}") for pair in pairs_with_toys(60)]
SPEC = "qwen:qwen-plus,price_in=1,price_out=1"


@pytest.fixture(autouse=True)
def files(provider):
    provider.behave = Simulated()
    write_pairs(Path("dev.jsonl"), DEV)
    Path("mine.jinja").write_text(FIRST, encoding="utf-8")


@contextmanager
def workbench(*more, end=signal.SIGINT):
    words = ("prompts", "try", SPEC, "dev.jsonl", "--prompt", "mine.jinja", "-o", "trials")
    with start(*words, "--page", "--port", 0, *more) as process:
        try:
            yield next(filter(None, (re.search(r"http://\S+", line) for line in process.stderr)))[0]
        finally:
            process.send_signal(end)
            said = process.communicate()[1]
    assert "Traceback" not in said and process.returncode == (0 if end == signal.SIGINT else -end)


def post(url, route, **body):
    return httpx.post(f"{url}/{route}", json={"template": FIRST, "spec": SPEC} | body, trust_env=False)


def finished(url):
    wait_until(lambda: not post(url, "state").json()["running"])
    return post(url, "state").json()


def test_editing_comparing_and_changing_dev(browser, provider):
    from playwright.sync_api import expect

    page, requested, errors = new_page(browser), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    with workbench("--budget", 1) as url:
        page.goto(url)
        expect(page.locator("#price")).to_contain_text("Up to 80 new calls, about")
        assert not provider.requests
        page.click("#run")
        expect(page.locator("#sentence")).to_contain_text("Version 1:")
        expect(page.locator("#money")).to_contain_text(re.compile(r"Spent: .*Budget left: .*0\.99"))
        first = page.locator("#rows > li").first
        expect(first).to_contain_text(re.compile("Wrong.*toy.*I compared their last words"))
        expect(first).to_contain_text(MARKUP)

        first.get_by_text("Exact prompt").click()
        expect(page.locator("#sent")).to_contain_text("[user]")
        sent = page.locator("#sent").text_content()
        assert any(all(each["content"] in sent for each in body["messages"]) for body in provider.requests)
        page.get_by_text("Close").click()

        page.fill("#template", SECOND.replace("{{ text_b }}", "{{ text_b }"))
        expect(page.locator("#fault")).to_contain_text("line 9")
        page.reload()
        expect(page.locator("#template")).to_have_value(re.compile("matches nothing"))
        page.fill("#template", SECOND)
        page.click("#run")
        expect(page.locator("#sentence")).to_contain_text(re.compile(r"Version 2: .* 1\.000.*broke 0"))
        expect(first).to_contain_text(re.compile("Fixed.*One is a toy.*Version 1: .*I compared"))
        assert Path("mine.jinja").read_text(encoding="utf-8") == SECOND

        page.fill("#text_a", "a kettle")
        page.fill("#text_b", "toy kettle")
        page.click("#ask")
        expect(page.locator("#asked")).to_contain_text("One is a toy.")

        first.locator("select").select_option(index=0)
        expect(page.locator("#sentence")).to_contain_text("broke 1")
        assert [row["label"] for row in read_csv("trials/corrected_dev.csv")].count("1.0") == 1 + sum(
            pair.label for pair in DEV
        )
        example = first.locator(".texts > div").first.text_content()
        first.get_by_text("Make it an example").click()
        expect(page.locator("#sentence")).to_contain_text("on 39 pairs")
        provider.requests.clear()
        page.click("#run")
        expect(page.locator("#sentence")).to_contain_text("Version 3:")
        assert all(example in body["messages"][1]["content"] for body in provider.requests)
        assert example not in {pairs_in(body)[0][0] for body in provider.requests}

        page.select_option("#against", "1")
        expect(page.locator("#sentence")).to_contain_text("Against version 1")
        page.click("#test")
        expect(page.locator("#tested")).to_contain_text("On 20 held-out pairs")
        page.click("#language")
        expect(page.locator("#sentence")).to_contain_text("第 3 版")
    assert not errors and all(each.startswith(url) for each in requested)
    assert [row["pairs"] for row in json.loads(Path("trials/report.json").read_bytes())["versions"]] == [
        39
    ] * 3


def test_results_arrive_during_a_run_which_can_be_stopped_and_resumed(provider):
    async def slow(body):
        await asyncio.sleep(0.1)
        return Simulated()(body)

    provider.behave, spec = slow, f"{SPEC},concurrency=1"
    with workbench() as url:
        post(url, "run", spec=spec)
        wait_until(lambda: post(url, "state").json()["rows"])
        assert post(url, "run").status_code == 409
        post(url, "stop")
        assert "You stopped" in finished(url)["notice"] and provider.billed < 40
        provider.behave = Simulated()
        post(url, "run", spec=spec)
        state = finished(url)
    assert (len(state["versions"]), len(state["rows"]), state["notice"]) == (1, 40, "")
    assert len({json.dumps(body) for body in provider.requests}) == len(provider.requests)


def test_all_runs_share_the_budget_and_a_page_names_no_address_or_file(provider):
    with workbench("--budget", 0.008) as url:
        for option in (f"base_url={provider.url}", "examples=dev.jsonl"):
            assert (
                "only be set in the command"
                in post(url, "run", spec=f"{SPEC},{option}").json()["fault"]["text"]
            )
        for number in range(3):
            post(url, "run", template=f"{FIRST} {number}")
            state = finished(url)
    assert "budget" in state["notice"] and 0.004 < provider.bill(1, 1) <= 0.008


def test_an_edit_outlives_a_kill():
    with workbench(end=signal.SIGKILL) as url:
        assert post(url, "check", template="{{ unfinished").json()["fault"]["line"] == 1
    with workbench() as url:
        assert post(url, "open").json()["template"] == "{{ unfinished"
