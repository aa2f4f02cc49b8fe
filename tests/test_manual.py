"""The manual's commands run as they are written, and its links lead somewhere."""

import ast
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from pairwright import load
from pairwright.cli import app
from pairwright.core.text import language_of
from pairwright.matchers.kinds import KINDS
from pairwright.matchers.spec import parse_spec
from tests.drivers import INTENTS, Server, after, label_queries
from tests.linkage.jobs import first_value, product_entities, report_of
from tests.loopback import model
from tests.support import CAUSAL

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(DOCS.rglob("*.md"))]
TUTORIALS = ["quickstart.md", *sorted(f"guides/{page.name}" for page in (DOCS / "guides").iterdir())]


def blocks(page):
    return re.findall(
        r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def commands(code):
    return [words for line in code.splitlines() if (words := shlex.split(line, comments=True))]


@pytest.fixture
def follow(cli, provider, monkeypatch, tiny_qwen):
    """Runs a page. Only the large models have stand-ins: the LLMs answer from the sample's own labels."""
    server = Server()
    products = product_entities()

    def is_match(*texts):
        a, b = (INTENTS.get(text) or products.get(first_value(text)) for text in texts)
        return a is not None and a == b

    monkeypatch.setattr(model, "is_match", is_match)
    monkeypatch.setattr("pairwright.api.distilling.DEMO_TEACHER", "qwen:qwen-plus,prompt=intent")
    provider.behave = model.with_logprobs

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
                for words in commands(code.replace(CAUSAL, str(tiny_qwen))):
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
    assert all(Path(name).exists() for name in ("teacher", "learner", "merged", "costs", "faq"))
    assert report_of("measured.xlsx")["f1"] > 0.97


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_flags_specs_and_links_exist(page):
    for words in (words for language, code in blocks(page) if language == "sh" for words in commands(code)):
        if words[0] == "pairwright":
            command = get_command(app).commands[words[1]]
            command = command.commands[words[2]] if words[1] == "prompts" else command
            flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            assert {word for word in words if word.startswith("-")} <= flags, words
            for word in words[2:]:
                if parse_spec(word).kind in KINDS and not re.search(r"vllm:|\.jinja", word):
                    load(word)
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("name", TUTORIALS)
def test_each_tutorial_has_a_chinese_twin_with_the_commands_that_were_run(name):
    def program(page):
        """Without comments, which may be translated."""
        return [commands(code) if kind == "sh" else ast.dump(ast.parse(code)) for kind, code in blocks(page)]

    english, chinese = DOCS / name, DOCS / "zh" / name
    assert program(chinese) == program(english) != []
    for page, twin in ((english, chinese), (chinese, english)):
        link = Path(os.path.relpath(twin, page.parent)).as_posix()
        assert f"]({link})" in page.read_text(encoding="utf-8")
    prose = re.sub(r"```.*?```|`[^`]*`|\]\(.*?\)", "", chinese.read_text(encoding="utf-8"), flags=re.DOTALL)
    assert language_of([prose]) == "zh"


def test_no_chinese_page_is_left_without_its_english_one():
    pages = {page.relative_to(DOCS / "zh").as_posix() for page in (DOCS / "zh").rglob("*.md")}
    assert pages <= set(TUTORIALS)


def test_every_kind_is_in_the_reference():
    listed = re.findall(
        r"`([\w-]+)[:`]", (DOCS / "matchers.md").read_text(encoding="utf-8").partition("\n## ")[0]
    )
    assert set(KINDS) <= set(listed)
