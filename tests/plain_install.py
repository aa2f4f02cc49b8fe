"""The README's commands, from an install without constraints and outside the checkout.

`make test-install` builds the wheel and the environment, and names their folder in PAIRWRIGHT_PLAIN.
"""

import json
import os
import random
import re
import shlex
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from pairwright.demo.sample import sample_splits, sample_tables
from pairwright.tables.formats.writer import write_rows
from tests.drivers import INTENTS, after
from tests.linkage.jobs import first_value, product_entities
from tests.loopback import model
from tests.test_manual import ROOT, blocks, commands

PLAIN = Path(os.environ["PAIRWRIGHT_PLAIN"])
README = blocks(ROOT / "README.md")
COMMANDS = [
    words for kind, code in README if kind == "sh" for words in commands(code) if words[0] == "pairwright"
]
MAIN_JOB = next(words for words in COMMANDS if words[1] == "distill")
FIRST_WITHOUT_PAIRS = next(number for number, words in enumerate(COMMANDS) if words[1] == "link")
QWEN, OPENAI = "qwen:qwen-plus", "openai:gpt-6-luna"

# The README matches Chinese and English texts with one student, so its pairs are Chinese.
_WISHES = [("开通", "启用"), ("关闭", "注销"), ("还款", "还钱"), ("提额", "提高额度"), ("分期", "分几期付")]
_THINGS = ["花呗", "借呗", "信用卡", "备用金", "白条", "网商贷"]
_FORMS = ["{thing}怎么{wish}", "如何{wish}{thing}", "我想给{thing}{wish}", "请问{thing}能{wish}吗"]
QUESTIONS = {
    form.format(thing=thing, wish=wish): (thing, wishes)
    for thing in _THINGS
    for wishes in _WISHES
    for wish in wishes
    for form in _FORMS
}
PAIR_FILES = {
    "pool.xlsx": 48,
    "dev.xlsx": 40,
    "test.xlsx": 24,
    "train.xlsx": 24,
    "more_dev.xlsx": 160,
    "new_pairs.csv": 8,
}


def write(name, rows):
    write_rows(Path(name), list(rows[0]), rows)


def write_inputs():
    """Every file that the README reads. They are small, because real encoders train on them."""
    generator = random.Random(0)
    pairs = [(a, b) for a in QUESTIONS for b in QUESTIONS if a < b]
    generator.shuffle(pairs)
    by_label = [[(a, b) for a, b in pairs if (QUESTIONS[a] == QUESTIONS[b]) == label] for label in (0, 1)]
    for name, count in PAIR_FILES.items():
        columns = (
            ["text_a", "text_b"] if name in ("pool.xlsx", "new_pairs.csv") else ["text_a", "text_b", "label"]
        )
        rows = ((*by_label[number % 2].pop(), number % 2) for number in range(count))
        write(name, [dict(zip(columns, row, strict=False)) for row in rows])
    ours, theirs, _ = sample_tables()
    write("ours.xlsx", ours)
    write("theirs.xlsx", theirs)
    customers = [{"name": row.get("name") or row["title"], "price": row["price"]} for row in ours + theirs]
    write("customers.xlsx", customers)
    write("new.xlsx", [*customers[:3], {"name": "A kettle that no table has yet", "price": 19}])
    write("faq.xlsx", [{"question": question} for question in dict.fromkeys(INTENTS.values())])
    write("questions.xlsx", [{"text": text} for text in messages("dev")])


def messages(split):
    return sorted({pair.text_a for pair in sample_splits()[split]})


@pytest.fixture
def teacher(provider, monkeypatch, home):
    """The loopback server knows what matches, and nothing of the checkout is on the path."""
    products = product_entities()

    def is_match(*texts):
        a, b = (QUESTIONS.get(text) or INTENTS.get(text) or products.get(first_value(text)) for text in texts)
        return a is not None and a == b

    monkeypatch.setattr(model, "is_match", is_match)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PATH", str(PLAIN / "bin"), prepend=os.pathsep)
    provider.behave = model.with_logprobs
    write_inputs()
    return provider


def run(words):
    result = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, f"{shlex.join(words)}\n{result.stderr}"
    if "-o" in words:
        assert Path(after("-o", words)).exists()
    return result.stdout


def pip_install(*words):
    run(["python", "-m", "pip", "install", "--quiet", "--no-compile", *words])


def serve(words):
    """Until it has logged some queries. It is the one command that needs an extra."""
    pip_install(f"{next(PLAIN.glob('wheel/*.whl'))}[serve]")
    with subprocess.Popen([*words, "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.]+:\d+", line)))
            for query in [*messages("test")[:30], "Are you hiring this summer?"]:
                httpx.post(
                    f"{url}/search", json={"query": query}, timeout=120, trust_env=False
                ).raise_for_status()
        finally:
            server.send_signal(signal.SIGINT)
        server.communicate()
    assert server.returncode == 0


def run_main_job(words, teacher):
    before = teacher.billed
    run(words)
    folder = Path(after("-o", words))
    report = json.loads((folder / "report.json").read_bytes())
    assert teacher.billed - before >= PAIR_FILES["pool.xlsx"]
    assert (folder / "report.html").is_file() and (folder / "student" / "matcher.json").is_file()
    return {row["kind"] for row in report["matchers"]}


def follow(some_commands, teacher):
    for words in some_commands:
        if words is MAIN_JOB:
            assert {"auto", "qwen"} <= run_main_job(words, teacher)
        elif words[1] == "serve":
            serve(words)
        else:
            run(words)


# In this order, each of two processes gets a long test and a short one.
def test_the_commands_for_pairs_run_from_the_wheel(teacher):
    follow(COMMANDS[:FIRST_WITHOUT_PAIRS], teacher)
    for kind, code in README:
        if kind == "python":
            run(["python", "-c", code])


def test_the_commands_that_pay_run_through_openai(teacher, home):
    """The student is the quickest one, since the other tests train the default."""
    home.mkdir()
    price = '{ input = 0.1, output = 0.5, currency = "USD" }'
    (home / "prices.toml").write_text(f'[models."127.0.0.1"]\ngpt-6-luna = {price}\n')
    through_openai = [[word.replace(QWEN, OPENAI) for word in words] for words in COMMANDS]
    for words, original in zip(through_openai, COMMANDS, strict=True):
        if original is MAIN_JOB:
            assert "openai" in run_main_job([*words, "--student", "features"], teacher)
        elif words != original:
            before = teacher.billed
            run(["run/student" if word == "fast" else word for word in words])
            assert (teacher.billed == before) == ("--dry-run" in words)


def test_the_commands_for_tables_and_an_faq_run_from_the_wheel(teacher):
    follow(COMMANDS[FIRST_WITHOUT_PAIRS:], teacher)


def test_the_main_job_runs_from_a_git_url_without_a_student(teacher, monkeypatch, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    pip_install("--no-deps", "--target", "site", f"git+{ROOT.as_uri()}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert run(["python", "-c", "import pairwright; print(pairwright.__file__)"]).startswith(str(tmp_path))
    assert "--student" not in MAIN_JOB and "--budget" in MAIN_JOB and after("--teacher", MAIN_JOB) == QWEN
    assert {"auto", "qwen"} <= run_main_job(MAIN_JOB, teacher)
