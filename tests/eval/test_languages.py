"""The message catalogue, and reports in Chinese."""

import re
from dataclasses import replace
from importlib.resources import files
from string import Formatter

import pytest

from pairwright import api
from pairwright.core.messages import catalogue, message, say, translate
from pairwright.eval.wording.notes import recognised
from tests.support import make_pairs, write_pairs

PARTS = [
    file.name.removesuffix(".toml")
    for file in files("pairwright.core.messages").iterdir()
    if file.name.endswith(".toml")
]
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


@pytest.mark.parametrize("part", PARTS)
def test_every_message_has_both_languages_with_the_same_fields(part):
    for key, forms in catalogue(part).items():
        assert set(forms) == {"en", "zh"}, key
        english, other = (
            {field for _, field, *_ in Formatter().parse(forms[each]) if field} for each in ("en", "zh")
        )
        assert english ^ other <= {"s", "t", "doubt", "pairs", "ten_thousands"}, key


def test_plurals_nested_messages_and_spaces():
    note = message("report.left_out", file="旧 表", rows=1, others=message("report.test"))
    assert note == "Left out of 旧 表: 1 row also among the test pairs."
    assert translate(note, "zh") == "旧 表中有 1 行也出现在测试集中，已剔除。"
    assert say("report.pairs", "en", pairs=1200) == "1,200 pairs"
    assert translate(recognised("A plug-in's {own} words."), "zh") == "A plug-in's {own} words."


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
    page, markdown = (
        (tmp_path / "out" / f"report.{each}").read_text(encoding="utf-8") for each in ("html", "md")
    )
    shown = re.sub(r"<(style|code)\b.*?</\1>|<[^>]*>", "\n", page, flags=re.DOTALL)
    assert '<html lang="zh">' in page and all(word in shown for word in ("主动选择", "标准标签", "累计费用"))
    assert [found[0] for found in ENGLISH.finditer(shown + markdown)] == []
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
    assert "个固定示例" in markdown and not ENGLISH.search(markdown)
