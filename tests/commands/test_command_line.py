import inspect
import json
import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command

from pairwright import api, load
from pairwright.cli import app
from tests.support import column, labels_of, make_pairs, write_pairs

TEACHER = "qwen:qwen-plus"


@pytest.fixture
def files(provider, tmp_path):
    write_pairs(tmp_path / "good.jsonl", make_pairs(30))
    write_pairs(tmp_path / "other.jsonl", make_pairs(30, start=30))
    write_pairs(tmp_path / "one_class.jsonl", make_pairs(30, start=60)[::2])
    (tmp_path / "broken.csv").write_text("text_a,text_b\n" + "a,b\n" * 2000 + "a,b,c\n")
    (tmp_path / "columns.csv").write_text("text_a,note,label\na,b,1\n")
    (tmp_path / "label.csv").write_text("text_a,text_b,label\na,b,1\nc,d,0\ne,f,perhaps\n")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "no_model").mkdir()
    (tmp_path / "an_index").mkdir()
    (tmp_path / "an_index" / "index.json").write_text("{}")
    (tmp_path / "out.csv").write_text("the old output")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"label {TEACHER} columns.csv -o out.csv", "--text-b"),
        (f"label {TEACHER} good.jsonl --text-a question -o out.csv", "no column 'question'"),
        (f"label {TEACHER} broken.csv -o out.csv", "broken.csv, row 2002"),
        (f"label {TEACHER} empty.csv -o out.csv", "empty.csv is empty"),
        (f"label {TEACHER} missing.csv -o out.csv", "missing.csv"),
        (f"label {TEACHER} good.jsonl -o out.docx", ".xlsx"),
        (f"label {TEACHER} good.jsonl -o out.csv/inside.csv", "Cannot write"),
        (f"label {TEACHER} good.jsonl -o out.csv --budget -1", "--budget"),
        (f"label {TEACHER} good.jsonl -o out.csv --encoding klingon", "klingon"),
        (f"label {TEACHER} good.jsonl -o out.csv --ray ray://127.0.0.1:1", "ray://"),
        (f"label {TEACHER} good.jsonl", "-o"),
        (f"label {TEACHER},prompt=missing.jinja good.jsonl -o out.csv", "missing.jinja"),
        ("label column:theirs good.jsonl -o out.csv", "no column 'theirs'"),
        (f"match {TEACHER} text ' '", "second text is empty"),
        ("match bm25 a b --show-prompt", "no LLM"),
        (f"train {TEACHER} one_class.jsonl -o saved", "one_class.jsonl: one class only"),
        (f"train {TEACHER} good.jsonl --dev good.jsonl -o saved", "also dev pairs"),
        (f"train {TEACHER} good.jsonl -o an_index", "no saved matcher"),
        (f"compare label.csv {TEACHER} -o report", "label.csv, row 4: unknown label 'perhaps'"),
        (f"compare good.jsonl {TEACHER} tfdif -o report", "Did you mean 'tfidf'"),
        (f"compare good.jsonl {TEACHER} local:./no_model -o report", "Cannot load the model"),
        (f"compare good.jsonl {TEACHER} --currency XYZ -o report", "XYZ"),
        (f"compare good.jsonl {TEACHER} -o out.csv", "a folder is needed"),
        (
            f"distill good.jsonl --teacher {TEACHER} --student cross:./no_model -o run",
            "Cannot load the model",
        ),
        (f"distill good.jsonl --teacher {TEACHER} --student {TEACHER} -o run", "cannot be a student"),
        (
            f"distill good.jsonl --teacher {TEACHER} --student bm25 --dev one_class.jsonl -o run",
            "one class only",
        ),
        (
            f"distill good.jsonl --teacher {TEACHER} --student bm25 --test good.jsonl -o run",
            "no pair to label",
        ),
        (f"distill good.jsonl --teacher {TEACHER},prompt=nli --student bm25 -o run", "named classes"),
        ("audit good.jsonl broken.csv", "broken.csv, row 2002"),
    ],
)
def test_bad_input_exits_2_with_one_message_before_any_money_is_spent(
    provider, files, cli, tmp_path, command, message
):
    result = cli(*shlex.split(command))
    assert result.code == 2
    assert result.err.count("Error: ") == 1 and message in result.err.splitlines()[-1]
    assert not provider.requests
    assert (tmp_path / "out.csv").read_text() == "the old output"


@pytest.mark.parametrize(
    "words", [["--help"], ["label", "bm25", "good.jsonl", "-o", "out.csv"]], ids=["help", "bm25"]
)
def test_light_commands_never_import_torch(files, words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pairwright", *words], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported
    assert not imported & {"torch", "transformers", "openai", "sklearn", "matplotlib"}


def test_the_commands_are_declared_without_numpy_or_pydantic():
    script = "import sys, pairwright.cli; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_trained_matcher_labels_with_its_own_threshold(files, cli, tmp_path):
    assert "default threshold" in cli("label", "tfidf", "other.jsonl", "-o", "out.jsonl").err
    assert cli("train", "tfidf", "good.jsonl", "-o", "saved").code == 0
    result = cli("label", "saved", "other.jsonl", "-o", "out.jsonl")
    assert (result.code, result.out, "default threshold" in result.err) == (0, "", False)
    assert column(tmp_path / "out.jsonl", "predicted") == labels_of(make_pairs(30, start=30))
    answer = json.loads(cli("match", "saved", "a red sofa", "my sofa").out)
    assert answer["score"] == load("saved").score([("a red sofa", "my sofa")]).scores[0]


def test_the_output_of_label_can_be_trained_on(files, cli):
    assert cli("label", TEACHER, "good.jsonl", "-o", "labelled.xlsx").code == 0
    assert cli("train", "bm25", "labelled.xlsx", "--label", "predicted", "-o", "saved").code == 0
    assert load("saved").trained_on["pairs"] == 30


def test_a_prompt_can_be_seen_without_a_key(provider, cli, monkeypatch):
    monkeypatch.delenv("DASHSCOPE_API_KEY")
    shown = cli("match", TEACHER, "花呗怎么还款", "如何还花呗", "--show-prompt")
    assert (shown.code, "句子一：花呗怎么还款" in shown.out, "DASHSCOPE_API_KEY" in shown.err) == (
        0,
        True,
        True,
    )
    assert cli("match", TEACHER, "a", "b").code == 2


def test_the_version_is_the_installed_one(cli):
    done = cli("--version")
    assert (done.code, done.out) == (0, f"pairwright {version('pairwright')}\n")


def commands_of(command, words=()):
    for word, child in getattr(command, "commands", {}).items():
        yield from commands_of(child, (*words, word))
    if not hasattr(command, "commands"):
        yield words, command


def test_every_command_refuses_every_flag_of_one_value_that_is_given_twice(cli):
    tried = set()
    for words, command in commands_of(get_command(app)):
        for flag in command.params:
            if flag.param_type_name == "option" and not (flag.multiple or flag.is_flag):
                done = cli(*words, f"{flag.opts[0]}=1", flag.opts[-1], "2")
                assert done.code == 2 and f"{flag.opts[-1]} is given twice" in done.err, words
                tried.add((*words, flag.opts[0]))
    assert {("prompts", "tune", "--output"), ("link", "--fields"), ("distill", "--budget")} <= tried


# The parameters that have another name in Python.
KEYWORDS = {"spec": "matcher", "specs": "matchers", "model": "matcher", "file": "source", "prompt": "prompts"}
CHOICES = {
    "select": "random",
    "precision": "fp32",
    "metric": "f1",
    "language": "zh",
    "purpose": "review",
    "to": "ollama",
}
READERS = [
    pytest.param(words, command, id=words[-1])
    for words, command in commands_of(get_command(app))
    if "--encoding" in (name for flag in command.params for name in flag.opts)
]


@pytest.mark.parametrize(("words", "command"), READERS)
def test_every_flag_reaches_the_keyword_of_its_name(cli, monkeypatch, words, command):
    name = f"{words[1]}_prompt" if words[0] == "prompts" else words[0]
    signature, given = inspect.signature(getattr(api, name)), {}

    def record(**arguments):
        given.update(signature.bind(**arguments).arguments)
        raise SystemExit(0)

    monkeypatch.setattr(api, name, record)
    # Only with --tables may --fields stand beside --text-a.
    has_tables = any(flag.name == "tables" for flag in command.params)
    flags = [flag for flag in command.params if has_tables or flag.name != "fields"]
    line, expected = [], {}
    for number, flag in enumerate(flags, 100):
        keyword = flag.name if flag.name in signature.parameters else KEYWORDS.get(flag.name, flag.name)
        if flag.param_type_name == "argument":
            line.append(number)
        elif flag.is_flag:
            if flag.name not in ("dry_run", "no_page", "as_json"):
                line.append(flag.opts[0])
                expected[keyword] = "True"
            continue
        elif flag.name in CHOICES:
            line += [flag.opts[0], CHOICES[flag.name]]
            expected[keyword] = CHOICES[flag.name]
            continue
        else:
            forms = {"tables": f"{number},right", "scale": f"0:{number}"}
            line += [flag.opts[0], forms.get(flag.name, number)]
        expected[keyword] = str(number)
    assert cli(*words, *line).code == 0
    given |= vars(given.pop("columns"))
    assert {keyword: value for keyword, value in expected.items() if value not in str(given[keyword])} == {}


@pytest.mark.parametrize(
    "words",
    ["bm25 -o a.csv --output b.csv", "bm25 -o a.csv --header --no-header", "bm25,name=a,name=b -o a.csv"],
)
def test_nothing_is_written_when_a_setting_is_given_twice(files, cli, tmp_path, words):
    done = cli("label", *words.split(), "good.jsonl")
    assert done.code == 2 and "given twice" in done.err and not list(tmp_path.glob("[ab].csv"))


def test_a_flag_that_may_be_repeated_and_a_text_that_spells_a_flag_are_not_refused(files, cli, tmp_path):
    write_pairs(tmp_path / "dev.jsonl", make_pairs(60))
    assert cli("prompts", "tune", TEACHER, "dev.jsonl", "--shots", 1, "--shots", 2, "--dry-run").code == 0
    assert cli("match", "levenshtein", "--", "--budget", "--budget").code == 0
