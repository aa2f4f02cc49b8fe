"""The manual's commands run as they are written, and its links lead somewhere."""

import ast
import json
import os
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.main import get_command

from pairwright import load
from pairwright.cli import app
from pairwright.core.text import language_of
from pairwright.matchers.kinds import KINDS
from pairwright.matchers.spec import parse_spec
from tests.distill.zoo import passage_to_write_for
from tests.drivers import INTENTS, Server, after, label_queries
from tests.linkage.jobs import first_value, product_entities, report_of
from tests.loopback import model
from tests.loopback.unstated_rule import Simulated, is_for_the_critic
from tests.support import CAUSAL

ROOT = Path(__file__).parents[1]
CHEAP_LLM = "local:google/flan-t5-base"
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(DOCS.rglob("*.md"))]
LINKING_PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md")), *sorted(DOCS.glob("*.ipynb"))]
TUTORIALS = ["quickstart.md", *sorted(f"guides/{page.name}" for page in (DOCS / "guides").iterdir())]


def blocks(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def commands(code):
    return [words for line in code.splitlines() if (words := shlex.split(line, comments=True))]


def program(page):
    """Without comments, which may be translated."""
    return [commands(code) if kind == "sh" else ast.dump(ast.parse(code)) for kind, code in blocks(page)]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def example(page, heading):
    """The first command under a heading, and the table that shows its result."""
    section = page.read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2]
    _, code, table = re.split(r"```(?:sh)?", section, maxsplit=2)
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.split("\n\n")[1].splitlines()
    )
    return commands(code)[0], pd.DataFrame(rows, columns=header)


@pytest.fixture
def follow(cli, provider, monkeypatch, tiny_qwen, tiny_bert):
    """Runs a page. Only the large models have stand-ins: the LLMs answer from the sample's own labels."""
    server = Server()
    products = product_entities()

    def is_match(*texts):
        a, b = (INTENTS.get(text) or products.get(first_value(text)) for text in texts)
        return a is not None and a == b

    monkeypatch.setattr(model, "is_match", is_match)
    monkeypatch.setattr("pairwright.api.distilling.DEMO_TEACHER", "qwen:qwen-plus,prompt=intent")
    monkeypatch.setattr("pairwright.candidates.retriever._FOR_PASSAGES", {"en": f"bi:{tiny_bert}"})
    monkeypatch.setattr("pairwright.distill.corpus.models._RERANKERS", {"en": f"cross:{tiny_bert}"})

    def behave(body):
        if passage := passage_to_write_for(body):  # Too few queries to train on: tests/distill does that.
            return model.completion(body, passage.split()[-2] if "Delivery" in passage else "Yes")
        if "Does the passage answer" in body["messages"][-1]["content"]:
            return model.completion(body, "Yes")
        return (Simulated() if is_for_the_critic(body) else model.with_logprobs)(body)

    provider.behave = behave

    def run(words):
        match words:
            case ["cd", folder]:
                monkeypatch.chdir(folder)
            case ["pairwright", "serve", *_]:
                server.start(words)
            case ["curl", *_]:
                server.curl(words)
            case ["pairwright", "annotate", *_] if "--no-page" not in words:
                run([*words, "--no-page"])
                label_queries(after("-o", words))
                run([*words, "--no-page"])
            case [*before, "--page", "-o", folder]:  # tests/annotate drives the page.
                run([*before, "-o", folder])
            case [*command, ">", file]:
                Path(file).write_text(run(command), encoding="utf-8")
            case _:
                assert words[0] == "pairwright"
                result = cli(*words[1:])
                assert result.code == 0, f"{shlex.join(words)}\n{result.err}"
                return result.out

    def follow(page):
        for language, code in blocks(DOCS / page):
            if language == "python":
                exec(code, {})
            else:
                with_stand_ins = code.replace(CAUSAL, str(tiny_qwen)).replace(CHEAP_LLM, "qwen:qwen-flash")
                for words in commands(with_stand_ins):
                    run(words)

    return follow


def test_the_quick_start_and_then_each_guide(follow):
    follow("quickstart.md")
    rivals = {
        row["name"]: row["metrics"] for row in json.loads(Path("rivals/report.json").read_bytes())["matchers"]
    }
    assert list(rivals) == ["student", "tiny", "tfidf", "jaccard", "majority", "bm25"]
    assert rivals["student"]["auc"] > rivals["tfidf"]["auc"]
    for guide in sorted((DOCS / "guides").iterdir()):
        follow(guide)
    assert all(Path(name).exists() for name in ("teacher", "learner", "merged", "costs", "faq", "run"))
    assert all(Path(name).exists() for name in ("taught/index", "retriever-onnx"))
    assert report_of("measured.xlsx")["f1"] > 0.97


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_flags_and_specs_exist(page):
    for words in (words for language, code in blocks(page) if language == "sh" for words in commands(code)):
        if words[0] == "pairwright":
            command = get_command(app).commands[words[1]]
            command = command.commands[words[2]] if words[1] == "prompts" else command
            flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            assert {word for word in words if word.startswith("-")} <= flags, words
            for word in words[2:]:
                if parse_spec(word).kind in KINDS and not re.search(r"vllm:|\.jinja", word):
                    load(word)


@pytest.mark.parametrize("page", LINKING_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_and_their_anchors_exist(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert anchor in anchors(linked), f"{target}#{anchor}"


def test_link_writes_the_table_that_the_manual_shows(cli):
    words, shown = example(DOCS / "linking.md", "Join two tables")
    for side, file in (("left_", "ours.csv"), ("right_", "theirs.csv")):
        table = shown.filter(like=side).rename(columns=lambda name: name.partition("_")[2])
        table[table["city"] != ""].to_csv(file, index=False)
    assert cli(*words[1:]).code == 0
    written = pd.read_csv(after("-o", words))
    written["score"] = written["score"].map("{:.2f}".format, na_action="ignore")
    assert written[shown.columns].fillna("").to_dict("records") == shown.to_dict("records")


def test_dedup_writes_the_table_that_the_manual_shows(cli):
    words, shown = example(DOCS / "linking.md", "Find repeats")
    shown[["name", "phone"]].to_csv("customers.csv", index=False)
    assert cli(*words[1:]).code == 0
    written = pd.read_csv(after("-o", words), dtype=str)
    assert written[shown.columns].to_dict("records") == shown.to_dict("records")


@pytest.mark.parametrize("name", TUTORIALS)
def test_each_tutorial_has_a_chinese_twin_with_the_commands_that_were_run(name):
    english, chinese = DOCS / name, DOCS / "zh" / name
    assert program(chinese) == program(english) != []
    for page, twin in ((english, chinese), (chinese, english)):
        link = Path(os.path.relpath(twin, page.parent)).as_posix()
        assert f"]({link})" in page.read_text(encoding="utf-8")
    assert len(anchors(chinese)) == len(anchors(english))
    assert language_of([re.sub(r"`[^`]*`|\]\(.*?\)", "", prose(chinese))]) == "zh"


def test_both_readmes_have_the_same_commands_and_figures():
    def decimals(page):
        return sorted(re.findall(r"\d+\.\d+", prose(page)))

    english, chinese = ROOT / "README.md", ROOT / "README.zh.md"
    assert program(chinese) == program(english) != []
    assert decimals(chinese) == decimals(english) != []


def test_no_chinese_page_is_left_without_its_english_one():
    pages = {page.relative_to(DOCS / "zh").as_posix() for page in (DOCS / "zh").rglob("*.md")}
    assert pages <= set(TUTORIALS)


def test_every_kind_is_in_the_reference():
    listed = re.findall(
        r"`([\w-]+)[:`]", (DOCS / "matchers.md").read_text(encoding="utf-8").partition("\n## ")[0]
    )
    assert set(KINDS) <= set(listed)
