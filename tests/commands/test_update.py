"""`distill --update` and `restore`. The teacher goes by the last word; the index must learn the hints."""

import json
import shutil
from pathlib import Path

import pytest

from pairwright import api, load
from pairwright.distill.history import History
from tests.loopback import model
from tests.products import product_pairs
from tests.search.faq import table, texts_file
from tests.support import make_pairs, read_jsonl, write_pairs

THINGS = ["sofa", "kettle", "camera", "ladder"]
HINTS = {
    1: ["cushion", "boiling", "shutter", "climbing"],
    2: ["armrest", "whistle", "zooming", "rungs"],
    3: ["velvet", "limescale", "tripod", "wobbly"],
}
KEYS = [f"faq-{thing}" for thing in THINGS]
FAQ = [{"id": key, "text": f"about my {thing}"} for key, thing in zip(KEYS, THINGS, strict=True)]
FIRST = "--teacher qwen:qwen-plus --student tfidf --retriever bm25"


def log_of(week):
    return [
        f"ticket {n} {hint} my {thing}"
        for n in range(15)
        for hint, thing in zip(HINTS[week], THINGS, strict=True)
    ]


def queries(weeks, word):
    return [
        {"text": f"{hint} {word}", "match": key}
        for w in weeks
        for hint, key in zip(HINTS[w], KEYS, strict=True)
    ]


def matches(texts, folder="run/index"):
    return [found.hits[0].key for found in api.load_index(folder).search(texts)]


def answered_rightly(folder):
    dev = {row["text"]: row["match"] or None for row in read_jsonl(Path("dev.jsonl"))}
    found = zip(dev, api.load_index(folder).search(list(dev)), strict=True)
    return {text for text, each in found if each.match == dev[text]}


def examples():
    return {
        row["text"]: row["key"]
        for row in read_jsonl(Path("run/index/documents.jsonl"))
        if row["role"] == "example"
    }


def report():
    return json.loads(Path("run/report.json").read_bytes())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def asked(provider):
    return [pair for body in provider.requests for pair in model.pairs_in(body)]


@pytest.fixture
def run(cli, provider, monkeypatch):
    for plot in ("quality_against_cost", "precision_recall", "payback"):  # They take most of a run's time.
        monkeypatch.setattr(f"pairwright.eval.plots.{plot}", lambda *_: None)
    table("faq", FAQ)
    table("dev", queries([1, 2], "my qq"))
    for week in HINTS:
        texts_file(f"log{week}", log_of(week))

    def run(line, code=0):
        line = f"distill {line} --catalogue faq.jsonl -o run" if line.startswith("log") else line
        result = cli(*line.split())
        assert result.code == code, result.err
        return result

    return run


def test_the_second_week_adds_to_the_first_and_can_be_undone(run, provider, home):
    unanswerable = [{"text": f"jjj{n} my", "match": ""} for n in range(12)]
    table("dev", [*queries([1, 2], "my qq"), *queries([1], "my ww"), *unanswerable])
    run(f"log1.jsonl {FIRST} --dev dev.jsonl")
    first, threshold, bought = (
        contents("run/index"),
        api.load_index("run/index").threshold,
        len(asked(provider)),
    )
    assert threshold is not None and matches(HINTS[2]) != KEYS
    shutil.rmtree(home)
    texts_file("log2", log_of(1) + log_of(2))
    estimate = run("log2.jsonl --update --dev dev.jsonl --dry-run").out
    assert len(asked(provider)) == bought and contents("run/index") == first
    assert int(estimate.split()[1]) >= 3 * len(log_of(2))

    said = run("log2.jsonl --update --dev dev.jsonl").out
    assert matches(HINTS[1] + HINTS[2]) == KEYS * 2 and api.load_index("run/index").threshold == threshold
    # Each new text's likeliest entry is right, so no other is asked about.
    assert sorted(text for text, _ in asked(provider)[bought:]) == sorted(log_of(2))
    assert len(read_jsonl(Path("run/labels.jsonl"))) == len(set(asked(provider)))
    update = report()["update"]
    old, new = answered_rightly("run/previous/index"), answered_rightly("run/index")
    fixed, broke = ({each["texts"][0] for each in update[name]} for name in ("fixed", "broke"))
    assert (update["replaced"], update["measured_on"], fixed, broke) == (True, "dev", new - old, old - new)
    assert fixed and all(text in said and text in Path("run/report.html").read_text() for text in fixed)
    assert contents("run/previous/index") == first and not Path("run/candidate").exists()

    second, bought = contents("run/index"), len(asked(provider))
    assert "Nothing is new" in run("log2.jsonl --update --dev dev.jsonl").err
    assert (len(asked(provider)), report()["update"]) == (bought, update)
    run("restore run")
    assert contents("run/index") == first and "update" not in report()
    assert "edited" not in run("restore run").err
    assert contents("run/index") == second and report()["update"] == update


def test_a_worse_index_is_not_taken_and_its_labels_wait(run, provider):
    table("dev", [*queries([1, 2], "my qq"), *queries([1], "my ww")])
    run(f"log1.jsonl {FIRST} --dev dev.jsonl")
    first = contents("run/index")
    table(
        "wrong",
        [{"text": f"cushion my qq {n}", "match": "faq-kettle"} for n in range(9)] + queries([1], "q")[1:],
    )
    said = run("log3.jsonl --update --dev dev.jsonl --gold wrong.jsonl").out
    update, bought = report()["update"], len(asked(provider))
    assert not update["replaced"] and "cushion my qq" in [each["texts"][0] for each in update["broke"]]
    assert "is worse" in said and contents("run/index") == first and not Path("run/previous").exists()
    assert "There is no" in run("restore run", code=2).err

    shutil.copytree("run", "forced")
    run("restore forced --candidate")
    assert not Path("forced/report.html").exists() and Path("forced/previous/report.html").exists()
    assert (
        matches(["cushion my qq"], "forced/index") == ["faq-kettle"]
        and contents("forced/previous/index") == first
    )

    table("right", [{"text": f"cushion my qq {n}", "match": "faq-sofa"} for n in range(9)])
    run("log2.jsonl --update --dev dev.jsonl --gold right.jsonl")
    assert report()["update"]["replaced"] and matches(HINTS[3]) == KEYS
    assert {text for text, _ in asked(provider)[bought:]} == set(log_of(2))


def test_without_dev_held_out_labels_decide_and_are_never_learned(run):
    run(f"log1.jsonl {FIRST}")
    run("log2.jsonl --update")
    update, learned = report()["update"], set(examples())
    unlearned = {*log_of(1), *log_of(2)} - learned
    assert (update["measured_on"], update["compared"]) == ("teacher", len(unlearned))
    assert len(unlearned & set(log_of(2))) == 12 and matches(HINTS[2]) == KEYS
    run("log3.jsonl --update")
    assert unlearned.isdisjoint(examples()) and learned < set(examples())


def test_labelled_queries_correct_the_teacher_and_are_not_bought(run, provider):
    text, other = log_of(1)[:2]
    table("gold", [{"text": text, "match": "faq-ladder"}, {"text": other, "match": ""}, *queries([3], "ee")])
    run(f"log1.jsonl {FIRST} --gold gold.jsonl")
    assert {text, other}.isdisjoint(each for each, _ in asked(provider))
    assert examples()[text] == "faq-ladder" and other not in examples() and matches(HINTS[3]) == KEYS
    run("log2.jsonl --update")
    assert examples()[text] == "faq-ladder" and other not in examples() and matches(HINTS[3]) == KEYS


def test_a_log_of_serve_gives_texts_and_corrections_and_never_undoes_a_later_one(run, provider):
    run(f"log1.jsonl {FIRST} --dev dev.jsonl")
    served = [{"text": text, "match": "faq-sofa", "labelled": False} for text in log_of(2)]
    served += [{"text": "tripod", "match": "faq-ladder", "labelled": True}]
    table("log", [{"format_version": 1, **row} for row in served])
    run("log.jsonl --update --dev dev.jsonl")
    assert examples()["tripod"] == "faq-ladder" and matches(HINTS[2]) == KEYS
    bought = len(asked(provider))
    table("gold", [{"text": "Tripod!", "match": "faq-camera"}])
    run("log.jsonl --update --dev dev.jsonl --gold gold.jsonl")
    run("log.jsonl --update --dev dev.jsonl")
    assert "tripod" not in examples() and examples()["Tripod!"] == "faq-camera"
    assert len(asked(provider)) == bought and "tripod" not in dict(asked(provider))


def test_labels_follow_the_catalogue_when_it_is_edited(run):
    run(f"log1.jsonl {FIRST}")
    merged = [{"id": "faq-sofa", "text": "my settee"}, FAQ[1] | {"id": "hot"}, FAQ[2]]
    table("faq", [*merged, {"id": "faq-piano", "text": "about my piano"}])
    texts_file("log2", [f"ticket {n} pedal my piano" for n in range(20)])
    run("log2.jsonl --update")
    assert matches([*HINTS[1][:3], "pedal"]) == ["faq-sofa", "hot", "faq-camera", "faq-piano"]
    assert "faq-ladder" not in examples().values()


def test_limits_hold_over_reruns_and_a_stopped_update_resumes(run, provider):
    run(f"log1.jsonl {FIRST}")
    before = len(asked(provider))
    run("log2.jsonl --update --max-labels 40 --budget 0.002", code=3)
    assert 0 < len(asked(provider)) - before < 40
    for most, expected in ((40, 40), (40, 40), (50, 50)):
        run(f"log2.jsonl --update --max-labels {most}")
        assert len(asked(provider)) - before == expected
    assert len(asked(provider)) == len(set(asked(provider)))


def test_the_first_weeks_command_does_not_erase_later_weeks(run):
    run(f"log1.jsonl {FIRST}")
    run("log2.jsonl --update")
    assert "--update" in run(f"log1.jsonl {FIRST}").err
    assert matches(HINTS[2], "run/earlier-run-1/index") == KEYS


def test_what_cannot_be_updated_is_refused_before_anything_is_bought(run, provider):
    assert "nothing to update" in run("log1.jsonl --update", code=2).err
    assert "--teacher" in run("log1.jsonl", code=2).err
    run(f"log1.jsonl {FIRST.replace('plus', f'plus,base_url={provider.url}')}")
    Path("elsewhere").mkdir()
    Path("run/previous").symlink_to("../elsewhere")
    before, bought, update = (
        contents("run"),
        len(provider.requests),
        "log2.jsonl --update --teacher qwen:qwen-plus",
    )
    assert "Name the teacher" in run("log2.jsonl --update", code=2).err
    assert "previous cannot be a link" in run(update, code=2).err
    assert contents("run") == before
    Path("run/previous").unlink()
    table("typo", [{"text": "a", "match": "faq-sofas"}])
    for line, complaint in {
        f"{update} --retriever tfidf": "keeps the retriever",
        f"{update} --gold typo.jsonl": "typo.jsonl, row 1",
        f"{update},prompt=nli": "not match or no match",
        f"distill {update} -o run": "Give --catalogue",
    }.items():
        assert complaint in run(line, code=2).err
    assert len(provider.requests) == bought


@pytest.mark.parametrize("dev", ["--dev dev.jsonl", ""])
def test_a_matcher_learns_from_both_pools_and_keeps_its_threshold(run, provider, home, dev):
    for name, pairs in {"dev": make_pairs(40), "a": make_pairs(60, 100), "b": make_pairs(120, 130)}.items():
        write_pairs(Path(f"{name}.jsonl"), pairs, labelled=name == "dev")
    run(f"distill a.jsonl --teacher qwen:qwen-plus --student features {dev} -o run")
    first, bought = load("run/student"), set(asked(provider))
    shutil.rmtree(home)
    provider.requests.clear()
    run(f"distill b.jsonl --update --max-labels 50 {dev} -o run")
    student, update = load("run/student"), report()["update"]
    assert len(asked(provider)) == 50 and bought.isdisjoint(asked(provider))
    assert (update["replaced"], update["measured_on"]) == (True, "dev" if dev else "teacher")
    assert (student.spec.kind, student.threshold, student.training.labels) == (
        "features",
        first.threshold,
        110,
    )
    assert student.training.pairs == first.training.pairs + 40
    assert student.training.labels_cost > first.training.labels_cost
    run("restore run")
    assert load("run/student").trained_on == first.trained_on


def test_a_matcher_of_records_that_a_bad_teacher_would_spoil_stays(run):
    def rows(pairs):
        return [
            {
                f"{name}_{side}": record[name]
                for side, record in (("left", p.record_a), ("right", p.record_b))
                for name in record
            }
            | {"label": p.label, "truth": p.label, "lie": 1 - p.label}
            for p in pairs
        ]

    for name, pairs in {
        "dev": product_pairs(40),
        "a": product_pairs(60, start=100),
        "b": product_pairs(200, start=300),
    }.items():
        table(name, rows(pairs))
    fields = ",".join(pairs[0].record_a)
    run(f"distill a.jsonl --teacher column:truth --student features --fields {fields} --dev dev.jsonl -o run")
    first = contents("run/student")
    run("distill b.jsonl --update --teacher column:lie --dev dev.jsonl -o run")
    update = report()["update"]
    assert not update["replaced"] and len(update["broke"]) > len(update["fixed"])
    assert contents("run/student") == first and load("run/candidate/student").training.fields == fields.split(
        ","
    )


@pytest.mark.parametrize("label", [0, 1])
def test_held_out_labels_of_one_class_are_not_mixed_with_learned_ones(run, label):
    one_class = [pair for pair in make_pairs(100, 300) if pair.hard_label == label]
    files = {"dev": make_pairs(40), "test": make_pairs(20, 50), "a": make_pairs(60, 100), "b": one_class}
    for name, pairs in files.items():
        write_pairs(Path(f"{name}.jsonl"), pairs, labelled=name in ("dev", "test"))
    run(
        "distill a.jsonl --teacher qwen:qwen-plus --student features --dev dev.jsonl --test test.jsonl -o run"
    )
    said = run("distill b.jsonl --update --dev dev.jsonl -o run").out
    assert report()["test"]["pairs"] == len(one_class) // 5 and "all of one class" in said


def test_one_dev_query_does_not_decide_an_update(run):
    table("dev", queries([1], "my qq")[:1])
    run(f"log1.jsonl {FIRST} --dev dev.jsonl")
    run("log2.jsonl --update --dev dev.jsonl")
    assert report()["update"]["measured_on"] == "teacher" and report()["update"]["replaced"]


def test_an_update_of_the_first_release_that_is_not_taken_keeps_its_corrections(run):
    table("dev", [*queries([1, 2], "my qq"), *queries([1], "my ww")])
    run(f"log1.jsonl {FIRST} --dev dev.jsonl")
    Path("run/history.json").unlink()
    table("wrong", [{"text": f"cushion my qq {n}", "match": "faq-kettle"} for n in range(9)])
    run("log3.jsonl --update --dev dev.jsonl --gold wrong.jsonl")
    assert not report()["update"]["replaced"]
    run("log2.jsonl --update --dev dev.jsonl")
    assert report()["update"]["replaced"] and len(History.read(Path("run")).corrections) == 9


def test_a_first_run_takes_an_answer_called_wrong_as_gold(run, provider):
    text = log_of(1)[0]
    served = {"format_version": 1, "match": "faq-sofa", "labelled": False}
    table("log", [served | {"text": each, "wrong": each == text} for each in log_of(1)])
    run(f"log.jsonl {FIRST}")
    assert (text, "about my sofa") not in asked(provider) and text not in examples()


def test_a_first_runs_student_learns_no_gold_pair_of_a_test_query(run, monkeypatch):
    kind, learned = type(load("tfidf")), []
    fit = kind.fit

    def remember(self, train, **others):
        learned.extend(pair.text_a for pair in train)
        return fit(self, train, **others)

    monkeypatch.setattr(kind, "fit", remember)
    tested = read_jsonl(Path("dev.jsonl"))[0]["text"]
    table("gold", [{"text_a": text, "text_b": "my settee", "label": 1} for text in (tested, "soft seat")])
    run(f"log1.jsonl {FIRST} --test dev.jsonl --gold gold.jsonl")
    assert "soft seat" in learned and tested not in learned
