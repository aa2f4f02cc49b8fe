"""`--never-match`: how rules are read, which pairs break them, and that all that scores enforces them."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, api, load
from pairwright.core.rules import Rules
from pairwright.tables.memory import pair_of
from pairwright.tables.rules import read_rules
from tests import questions
from tests.loopback import model
from tests.questions import question_pairs, swapped
from tests.search.faq import table, texts_file
from tests.support import column, write_pairs

TEACHER, RULE = "qwen:qwen-plus", "mortgage,overdraft"
SWAPPED = swapped(question_pairs(10, 100))
BOTH = [("Java", "JavaScript"), ("花呗", "借呗")]


@pytest.mark.parametrize(
    ("rule", "a", "b", "broken"),
    [
        ("Java,JavaScript", "learn java", "learn JAVASCRIPT!", True),
        ("Java,JavaScript", "学Java", "学ＪａｖａＳｃｒｉｐｔ", True),
        ("Java,JavaScript", "JavaScript books", "JavaScript", False),
        ("Java,JavaScript", "Java or JavaScript", "JavaScript", False),
        ("Java,JavaScript", "Javanese", "JavaScript", False),
        ("Java,JavaScript", "Java", "Python", False),
        ("C,C++", "C.", "C++ books", True),
        ("C,C++", "C#", "C++", False),
        ("5,6", "2.5 kg", "6 kg", False),
        ("iPhone 14,iPhone 14 Pro", "an iphone  14 case", "iPhone 14 Pro case", True),
        ("花呗，借呗", "花唄怎么还", "借呗怎么还", True),
        ("花呗,花呗分期", "花呗", "花呗分期", True),
    ],
)
def test_whole_words_count(rule, a, b, broken):
    rules = read_rules(rule)
    assert bool(rules.broken_by(Pair(a, b))) == bool(rules.broken_by(Pair(b, a))) == broken


@given(*[st.lists(st.sampled_from(["Java", "JavaScript", "Javanese", "book", "书"]))] * 2)
def test_a_pair_breaks_a_rule_where_each_side_has_only_its_own_word(a, b):
    sides = {frozenset({"Java", "JavaScript"} & set(words)) for words in (a, b)}
    expected = sides == {frozenset(["Java"]), frozenset(["JavaScript"])}
    assert bool(Rules(BOTH).broken_by(Pair(" ".join(a), " ".join(b)))) == expected


def test_the_names_of_fields_do_not_count():
    assert not Rules([("name", "title")]).broken_by(pair_of({"name": "a title"}, {"name": "a book"}))
    assert Rules([("name", "title")]).broken_by(pair_of({"name": "a title"}, {"name": "a name"}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_file_is_read_as_people_save_it(encoding):
    Path("rules.csv").write_bytes('Java, "JavaScript",\r\n,,\r\n\r\n花呗，借呗\r\n'.encode(encoding))
    assert read_rules("rules.csv").all == BOTH


def test_rules_come_as_texts_tuples_and_workbooks():
    pd.DataFrame(BOTH).to_excel("rules.xlsx", header=False, index=False)
    assert read_rules(["Java,JavaScript", ("花呗", "借呗")]).all == read_rules(Path("rules.xlsx")).all == BOTH
    assert read_rules(("Java", "JavaScript")).all == BOTH[:1]
    assert read_rules("a,b,c").all == [("a", "b"), ("a", "c"), ("b", "c")]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("rule.txt", "no such file"),
        (["one.txt", "two.txt"], "one.txt: there is no such file"),
        ("Java,", "two different words"),
        ("Java,java", "two different words"),
        ("bad.txt", "bad.txt, line 2: a rule needs two"),
        ("empty.txt", "holds no rule"),
    ],
)
def test_a_bad_rule_stops_the_run_before_anything_is_bought(provider, rule, cause):
    Path("bad.txt").write_text("a,b\nJava JavaScript\n")
    Path("empty.txt").write_text("\n")
    with pytest.raises(InputError, match=cause):
        api.distill(question_pairs(40), teacher=TEACHER, never_match=rule, output="out")
    assert (provider.billed, Path("out").exists()) == (0, False)


@pytest.fixture
def lax_teacher(provider, monkeypatch):
    """It takes the two products for one."""
    monkeypatch.setattr(
        model, "is_match", lambda *texts: questions.is_match(*(t.replace(*RULE.split(",")) for t in texts))
    )
    for plot in ("quality_against_cost", "precision_recall", "payback"):  # They take most of the time.
        monkeypatch.setattr(f"pairwright.eval.plots.{plot}", lambda *_: None)
    write_pairs(Path("pool.jsonl"), question_pairs(80, 1000), labelled=False)


def test_it_outranks_the_teacher_holds_wherever_the_student_scores_and_is_named(lax_teacher, provider, cli):
    words = ["distill", "pool.jsonl", "--teacher", TEACHER, "--student", "features", "-o", "out"]
    assert cli(*words).code == 0 and set(load("out/student").score(SWAPPED).predicted) == {1}
    billed = provider.billed
    assert cli(*words, "--never-match", RULE, "--never-match", "Java,JavaScript").code == 0
    assert provider.billed == billed and "enforced by --never-match" in Path("out/report.md").read_text()

    write_pairs(Path("new.jsonl"), [*SWAPPED, Pair(SWAPPED[0].text_a, SWAPPED[0].text_a)], labelled=False)
    assert cli("label", "out/student", "new.jsonl", "--explain", "-o", "said.jsonl").code == 0
    assert column(Path("said.jsonl"), "predicted") == [0] * 10 + [1]
    assert [RULE in each for each in column(Path("said.jsonl"), "explanation")] == [True] * 10 + [False]
    linked = api.link([SWAPPED[0].text_a], [SWAPPED[0].text_b], matcher="out/student", retriever="bm25")
    assert linked["score"].isna().all()

    taught = load("out/student")
    taught.never_match = Rules()
    assert set(taught.score(SWAPPED).predicted) == {0}


def test_an_update_keeps_the_rules_until_they_are_ended(lax_teacher):
    api.distill("pool.jsonl", teacher=TEACHER, student="tfidf", never_match=RULE, output="out")
    assert api.distill(question_pairs(40, 3000), update=True, output="out")["update"]["replaced"]
    assert set(load("out/student").score(SWAPPED).scores) == {0}
    api.distill(question_pairs(40, 3000), update=True, never_match="none", output="out")
    assert load("out/student").score(SWAPPED).scores.min() > 0


@pytest.mark.parametrize("kind", ["cross", "bi"])
def test_an_export_enforces_it(tiny_bert, kind):
    encoder = load(f"{kind}:{tiny_bert},epochs=1,precision=fp32").fit(question_pairs(16))
    encoder.never_match = Rules([RULE.split(",")]) if kind == "bi" else Rules((), [RULE.split(",")])
    encoder.save("student")
    api.export("student", precision="fp32", output="fast")
    exported = load("fast")
    scores = exported.score([*SWAPPED, *question_pairs(4)])
    assert scores.predicted[:10] == [0] * 10 and scores.scores[:10].max() <= 0 < scores.scores[10:].min()


def test_an_index_never_answers_with_the_other_words_entry(lax_teacher):
    entries = {"a": "repay my mortgage", "b": "cancel my overdraft", "c": "open my mortgage"}
    faq = table("faq", [{"id": key, "text": text} for key, text in entries.items()])
    log = texts_file("log", [pair.text_a for pair in question_pairs(60)])
    settings = {"catalogue": faq, "retriever": "bm25", "teacher": TEACHER, "student": "tfidf"}
    api.distill(log, **settings, never_match=RULE, output="out")
    found = api.load_index("out/index").search(["repay my overdraft", "repay my mortgage"], top=3)
    assert [{hit.key for hit in each.hits} for each in found] == [{"b"}, {"a", "c"}]
