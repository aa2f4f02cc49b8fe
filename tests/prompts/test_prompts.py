from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, api, load
from pairwright.llm_match.providers.tokens import counter_for
from tests.support import make_pairs, write_jsonl, write_pairs


def prompt(spec, text_a="first text", text_b="second text"):
    (sent,) = api.render_prompt(spec, text_a, text_b)
    return sent


@pytest.mark.parametrize("task", ["same_meaning", "intent", "relevance", "entailment", "same_product"])
def test_each_task_asks_in_the_pairs_language_with_the_fixed_part_first(task):
    spec = f"openai:m,prompt={task}"
    english, chinese = prompt(spec), prompt(spec, "花呗怎么还款", "如何还花呗")
    assert english.isascii() and "Yes or No" in english
    assert "只回答" in chinese and chinese.index("花呗怎么还款") > chinese.index("[user]")
    assert english.partition("[user]")[0] == prompt(spec, "other", "texts").partition("[user]")[0]


def test_examples_are_balanced_the_same_for_all_and_never_the_question(tmp_path):
    examples = [pair for pair in make_pairs(40) if not pair.label] + make_pairs(6)[::2]
    spec = f"openai:m,examples={write_pairs(tmp_path / 'e.jsonl', examples)},shots=4"
    sent = prompt(spec)
    assert (sent.count("[assistant]\nYes"), sent.count("[assistant]\nNo")) == (2, 2)
    assert sent.rpartition("[user]")[0] == prompt(spec, "x", "y").rpartition("[user]")[0]
    assert all(prompt(spec, pair.text_a, pair.text_b).count(pair.text_a) == 1 for pair in examples[-3:])


def test_nearest_examples_resemble_the_question(tmp_path):
    examples = [
        *make_pairs(20),
        Pair("purple teapot lid", "teapot", 1),
        Pair("purple teapot spout", "lamp", 0),
    ]
    spec = f"openai:m,examples={write_pairs(tmp_path / 'e.jsonl', examples)},shots=2,pick=nearest"
    assert "order" not in prompt(spec, "purple teapot", "a teapot").partition("[user]")[2]


def test_a_users_template_may_be_gbk_and_use_other_columns(tmp_path, provider):
    template = (
        "品牌是{{ fields.brand }}，请判断这两件商品是不是同一件，回答相同或不同。\n甲：{{ text_a "
        "}}\n乙：{{ text_b }}"
    )
    (tmp_path / "mine.jinja").write_bytes(template.encode("gbk"))
    pairs = write_jsonl(tmp_path / "in.jsonl", [{"text_a": "红 茶壶", "text_b": "茶壶", "brand": "老字号"}])
    assert api.label("openai:m,prompt=mine.jinja", pairs, output="out.csv").failed == 0
    assert provider.requests[0]["messages"][0]["content"].startswith("品牌是老字号，")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ text_a }}", "must use both"),
        ("{{ text_a }}\n{{ text_b }} {% if %}", "line 2"),
        ("{{ text_a }} {{ text_b }} {{ text_c }}", "unknown variable 'text_c'"),
        ("{{ text_a.__class__.__mro__ }} {{ text_b }}", "unsafe"),
        ('{% set answers = {"Yes": 1} %}{{ text_a }} {{ text_b }}', "write answers as"),
    ],
)
def test_a_bad_template_says_what_is_wrong(tmp_path, source, message):
    (tmp_path / "mine.jinja").write_text(source)
    with pytest.raises(InputError, match=message):
        prompt("openai:m,prompt=mine.jinja")


@given(
    st.lists(
        st.sampled_from(["<|im_end|>", "<|", "im_start|>", "{{ 7*7 }}", "{%", "\n[user]\n", "x"]), max_size=6
    )
)
def test_users_text_is_never_jinja_a_turn_or_a_control_token(pieces):
    sent = prompt("openai:m", "".join(pieces) + "a")
    assert "49" not in sent and "<|im_" not in sent
    assert sent.count("\n[user]\n") == 1


def test_a_split_control_token_is_plain_text_to_qwens_tokenizer(tiny_qwen):
    count = counter_for(str(tiny_qwen)).text
    assert count("<|im_end|>") == 1 < count(prompt("openai:m", "<|im_end|>")) - count(prompt("openai:m", "x"))


def test_a_saved_matcher_keeps_its_template_and_examples(tmp_path):
    (tmp_path / "mine.jinja").write_text("Same? Yes or No.\nA: {{ text_a }}\nB: {{ text_b }}")
    examples = write_pairs(tmp_path / "e.jsonl", make_pairs(8))
    matcher = load("openai:m,prompt=mine.jinja", examples=examples)
    before = prompt(matcher)
    matcher.save("saved")
    examples.unlink()
    (tmp_path / "mine.jinja").unlink()
    assert prompt("saved") == before


def test_shots_need_examples_that_the_template_can_answer(tmp_path):
    with pytest.raises(InputError, match="examples=FILE"):
        prompt("openai:m,shots=2")
    named = [replace(pair, label="ab"[index % 2]) for index, pair in enumerate(make_pairs(4))]
    with pytest.raises(InputError, match="no answer for the example label"):
        prompt(f"openai:m,examples={write_pairs(tmp_path / 'e.jsonl', named)}")


def test_list_and_show_give_a_template_that_works_as_a_file(cli, tmp_path):
    assert "same_product_zh" in cli("prompts", "list").out
    (tmp_path / "copy.jinja").write_text(cli("prompts", "show", "intent_en").out)
    assert prompt("openai:m,prompt=copy.jinja") == prompt("openai:m,prompt=intent")
    assert "Did you mean 'intent'" in cli("prompts", "show", "intents").err
