"""Reports in Chinese."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from pairwright import Run, StoppedEarly, api, load
from pairwright.core.messages import translate
from tests.eval.recorded import compared, rows_of
from tests.support import make_pairs, write_pairs

ENGLISH = re.compile(r"\b[A-Za-z]+ [a-z]+ [a-z]+\b|\b(match|unknown|teacher|student|pairs|best|behind)\b")


def chinese(pairs):
    """The loopback model looks at the last word."""
    return [
        replace(
            p,
            text_a=f"请问这个订单现在怎么样了 {p.text_a.replace(' ', '_', 3)}",
            text_b=f"我的 {p.text_b[3:]}",
        )
        for p in pairs
    ]


def english_in(folder):
    """In what the page and the Markdown show."""
    page, markdown = (Path(folder, f"report.{each}").read_text(encoding="utf-8") for each in ("html", "md"))
    shown = re.sub(r"<(style|code)\b.*?</\1>|<[^>]*>", "\n", page, flags=re.DOTALL)
    return [found[0] for found in ENGLISH.finditer(shown + markdown)]


def test_notes_from_matchers_splits_and_a_spent_budget_are_in_chinese(provider, tmp_path):
    test, dev = chinese(make_pairs(40)), chinese(make_pairs(120, start=38))
    student = load("tfidf").fit(dev, dev=dev)
    student.save("student")
    api.cascade("student", teacher="qwen:qwen-flash", dev=dev, target=0.7, output="cascade")
    write_pairs(tmp_path / "examples.jsonl", [test[0], *chinese(make_pairs(4, start=500))])
    specs = ["cascade", "qwen:qwen-plus,shots=2,examples=examples.jsonl"]
    with pytest.raises(StoppedEarly):
        api.compare(test, specs, dev=write_pairs(tmp_path / "dev.jsonl", dev), budget=0.002, output="out")
    report = json.loads(Path("out/report.json").read_bytes())
    notes = "\n".join(report["notes"])
    for words in ("dev.jsonl 中有 2 行", "的示例中有", "由教师作答", "运行已提前停止", "的预算已不够"):
        assert words in notes
    assert any("请换用新的数据认证" in warning for warning in report["warnings"])
    assert english_in("out") == []


def test_the_errors_of_a_column_are_in_chinese(tmp_path):
    rows = rows_of(30, text_b=lambda *_: "乙", old=lambda n, label: None if n < 2 else label)
    report = compared(tmp_path, rows, "column:old", language="zh")
    assert "“old”列为空" in report["warnings"][0] and english_in("out") == []


def test_a_pair_that_was_not_reached_has_an_english_error_that_can_be_translated(provider):
    with Run(budget=0) as run:
        [error] = load("qwen:qwen-plus").score(make_pairs(1), run=run).errors
    assert error.startswith("not reached: The budget of 0.00 CNY does not cover")
    assert not ENGLISH.search(translate(error, "zh"))


def test_a_distill_on_chinese_data_reports_wholly_in_chinese(provider, cli, tmp_path):
    pool, dev, gold = (
        chinese(make_pairs(120, start=100)),
        chinese(make_pairs(40)),
        chinese(make_pairs(4, start=38)),
    )
    write_pairs(tmp_path / "pool.jsonl", pool + pool[:2] + dev[:1], labelled=False)
    files = [
        "--dev",
        write_pairs(tmp_path / "dev.jsonl", dev),
        "--gold",
        write_pairs(tmp_path / "g.jsonl", gold),
    ]
    command = [
        "distill",
        "pool.jsonl",
        "--teacher",
        "qwen:qwen-plus",
        "--student",
        "features",
        *files,
        "-o",
        "out",
    ]
    command += ["--select", "active"]
    assert "教师（qwen-plus）" in cli(*command).out
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert '<html lang="zh">' in page and all(word in page for word in ("主动选择", "标准标签", "累计费用"))
    assert english_in("out") == []
    assert "teacher (qwen-plus)" in cli(*command, "--language", "en").out


def test_the_language_changes_no_key_name_or_figure(tmp_path):
    def shape(value):
        if isinstance(value, dict):
            return {key: shape(each) for key, each in value.items()}
        return list(map(shape, value)) if isinstance(value, list) else None

    test = write_pairs(tmp_path / "t.jsonl", make_pairs(30))
    english, other = (api.compare(test, ["tfidf"], output="out", language=each) for each in (None, "zh"))
    assert (english["language"], shape(english)) == ("en", shape(other))
    for key in ("name", "standing", "metrics"):
        assert [row[key] for row in english["matchers"]] == [row[key] for row in other["matchers"]]
    assert not ENGLISH.search(other["recommendation"]["sentence"] + "".join(other["notes"]))


def test_prompts_tune_takes_a_language(provider, cli, tmp_path):
    dev = write_pairs(tmp_path / "dev.jsonl", make_pairs(60))
    cli(
        "prompts",
        "tune",
        "qwen:qwen-plus",
        dev,
        "--prompt",
        "intent",
        "--shots",
        2,
        "--language",
        "zh",
        "-o",
        "out",
    )
    markdown = (tmp_path / "out" / "report.md").read_text(encoding="utf-8")
    assert "个固定示例" in markdown and "来自账本" in markdown and english_in("out") == []
