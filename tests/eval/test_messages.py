"""The message catalogue, against the source and the templates that use it."""

import ast
import copy
import pickle
import re
from functools import cache, partial
from pathlib import Path
from string import Formatter

import jinja2
import pandas
import pytest
from jinja2 import nodes

import pairwright
from pairwright import StoppedEarly, api
from pairwright.core.messages import LANGUAGES, catalogue, key_of, message, say, sentences, translate
from pairwright.eval.pages import REPORT_FILES
from tests.support import make_pairs, write_pairs

SOURCE = Path(pairwright.__file__).parent
PARTS = sorted(file.stem for file in (SOURCE / "core" / "messages").glob("*.toml"))
FORMS = {f"{part}.{name}": forms for part in PARTS for name, forms in catalogue(part).items()}
KEY = re.compile(rf"({'|'.join(PARTS)})\.[\w*]+")
ONLY_IN_ONE_LANGUAGE = {"report.round_pairs": {"pairs", "ten_thousands"}, "notes.doubtful_promise": {"doubt"}}
PLURAL_ENDINGS = {"s", "t"}


def fields_of(text):
    return {field for _, field, *_ in Formatter().parse(text) if field}


def read_python(text):
    """Yields each string, with * for a part that is computed, and the fields that are given with it."""
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Constant(str(string)):
                yield string, None
            case ast.JoinedStr(parts):
                yield "".join(each.value if isinstance(each, ast.Constant) else "*" for each in parts), None
            case ast.Call(ast.Name("message" | "say"), [ast.Constant(key), *_], keywords):
                names = {each.arg for each in keywords}
                yield key, None if None in names else names


def read_template(text):
    for node in jinja2.Environment().parse(text).find_all((nodes.Const, nodes.Concat, nodes.Call)):
        match node:
            case nodes.Const(value=str(string)):
                yield string, None
            case nodes.Concat(nodes=parts):
                yield "".join(each.value if isinstance(each, nodes.Const) else "*" for each in parts), None
            case nodes.Call(node=nodes.Name(name="t"), args=[nodes.Const(value=key)], dyn_kwargs=None):
                yield key, {each.key for each in node.kwargs}


@cache
def strings():
    files = [*SOURCE.rglob("*.py"), *(SOURCE / "eval" / "templates").iterdir()]
    readers = {".py": read_python, ".jinja": read_template}
    return [each for file in files for each in readers[file.suffix](file.read_text(encoding="utf-8"))]


@cache
def keys_by_use():
    """The keys that each string like a key can stand for. A computed part must be a string of the source."""
    words = {string.replace(" ", "_") for string, _ in strings()}

    def fits(use, key):
        found = re.fullmatch(re.escape(use).replace(r"\*", r"(\w+?)"), key)
        return found and words.issuperset(found.groups())

    uses = {string for string, _ in strings() if KEY.fullmatch(string)}
    file_names = {use for use in uses if use in REPORT_FILES or use.endswith((".json", ".html", ".jinja"))}
    beginnings = {use for use in uses if any(other.startswith(f"{use}*") for other in uses)}
    return {use: {key for key in FORMS if fits(use, key)} for use in uses - file_names - beginnings}


@pytest.mark.parametrize("part", PARTS)
def test_every_message_has_both_languages_with_the_same_fields(part):
    for name, forms in catalogue(part).items():
        assert set(forms) == set(LANGUAGES), name
        differing = (fields_of(forms["en"]) - PLURAL_ENDINGS) ^ fields_of(forms["zh"])
        assert differing == ONLY_IN_ONE_LANGUAGE.get(f"{part}.{name}", set()), name


def test_every_key_in_the_source_exists_and_is_given_its_fields():
    assert [use for use, keys in keys_by_use().items() if not keys] == []
    calls = [(key, given) for key, given in strings() if given is not None]
    assert len(calls) > 100
    for key, given in calls:
        assert fields_of(FORMS[key]["en"]) | fields_of(FORMS[key]["zh"]) <= given, key


def test_every_key_is_used():
    assert sorted(set(FORMS).difference(*keys_by_use().values())) == []


def test_plurals_nested_messages_and_spaces():
    note = message("report.left_out", file="旧 表", rows=1, others=message("report.test"))
    assert note == "Left out of 旧 表: 1 row also among the test pairs."
    assert translate(note, "zh") == "旧 表中有 1 行也出现在测试集中，已剔除。"
    assert say("report.pairs", "en", pairs=1200) == "1,200 pairs"
    assert [sentences([note, "", "OK."], each) for each in ("en", "zh")] == [
        f"{note} OK.",
        "旧 表中有 1 行也出现在测试集中，已剔除。OK.",
    ]


@pytest.mark.parametrize("text", ["A plug-in's {own} words.", "not asked, to save the budget"])
def test_plain_text_stays_as_it_is_and_has_no_key(text):
    assert (translate(text, "zh"), key_of(text)) == (text, None)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda note: pickle.loads(pickle.dumps(note))])
def test_a_copy_can_still_be_translated(copied):
    note = copied(message("notes.not_reached", cause=message("notes.budget_spent")))
    assert (note, key_of(note)) == ("not reached: the budget was spent", "notes.not_reached")
    assert translate(note, "zh") == "运行已提前停止。预算已用完"


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv", "jsonl"])
def test_an_error_that_is_a_message_is_written_as_its_english_text(provider, tmp_path, suffix):
    pool = write_pairs(tmp_path / "pool.jsonl", make_pairs(3), labelled=False)
    with pytest.raises(StoppedEarly):
        api.label("qwen:qwen-plus", pool, output=f"out.{suffix}", budget=0)
    readers = {
        "xlsx": partial(pandas.read_excel, engine="calamine"),
        "parquet": pandas.read_parquet,
        "csv": pandas.read_csv,
        "jsonl": partial(pandas.read_json, lines=True),
    }
    errors = readers[suffix](f"out.{suffix}")["error"]
    assert errors.str.startswith("not reached: The budget").tolist() == [True] * 3
