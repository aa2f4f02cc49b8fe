"""The exports of Label Studio, Argilla and doccano, and paths into nested rows."""

import json
from pathlib import Path

import pandas as pd
import pytest

from pairwright import InputError, api, load
from pairwright.api import Columns
from pairwright.tables.formats.nested import unpacked
from pairwright.tables.listing import Listing
from pairwright.tables.reader import PairFile, open_table, read_labelled
from tests.support import write_jsonl

# Two texts, and each annotator's answer.
ITEMS = [
    ("gate code", "door code", ["yes"]),
    ("gate code", "bus times", ["no", "no"]),
    ("lost key", "spare key", []),
    ("rent due", "pay rent", ["no", "yes", "yes"]),
    ("rent due", "rent rise", ["yes", "no"]),
]
SETTLED = [("gate code", "door code", 1), ("gate code", "bus times", 0), ("rent due", "pay rent", 1)]
SINGLE = [(a, b, answers[:1]) for a, b, answers in ITEMS[:3]]


def annotation(answers, **more):
    result = [
        {
            "from_name": name,
            "type": "choices",
            "value": {"rating": value} if type(value) is int else {"choices": [value]},
        }
        for name, value in answers.items()
    ]
    return {"completed_by": 1, "result": result, "was_cancelled": False, **more}


def studio(keys=("text_a", "text_b"), question="choice"):
    cancelled = annotation({question: "no"}, was_cancelled=True)
    return [
        {
            "id": n,
            "data": dict(zip(keys, (a, b), strict=True)),
            "annotations": [cancelled, *(annotation({question: each}) for each in answers)],
            "meta": {},
        }
        for n, (a, b, answers) in enumerate(ITEMS)
    ]


def argilla():
    return [
        {
            "id": str(n),
            "fields": {"premise": a, "hypothesis": b},
            "suggestions": {"same": {"value": "no", "score": None}},
            "responses": {
                "same": [{"value": each, "user_id": "u"} for each in answers],
                "comment": [{"value": "fine", "user_id": "u"}],
            },
        }
        for n, (a, b, answers) in enumerate(ITEMS)
    ]


def argilla_flat():
    return [
        {
            "id": str(n),
            "status": "completed",
            "premise": a,
            "hypothesis": b,
            "same.responses": [*answers, "no"],
            "same.responses.users": ["u"] * (len(answers) + 1),
            "same.responses.status": [*["submitted"] * len(answers), "discarded"],
            "same.suggestion": "no",
        }
        for n, (a, b, answers) in enumerate(ITEMS)
    ]


def argilla_feedback():
    return [
        {
            "sentence1": a,
            "sentence2": b,
            "label": [
                *({"value": each, "status": "submitted"} for each in answers),
                {"value": "no", "status": "draft"},
            ],
            "label-suggestion": None,
            "external_id": None,
        }
        for a, b, answers in ITEMS
    ]


def saved(rows, extension):
    path, frame = Path(f"in.{extension}"), pd.DataFrame(rows)
    if extension == "json":
        path.write_text(json.dumps(rows, indent=1))
    elif extension == "jsonl":
        write_jsonl(path, rows)
    elif extension == "csv":
        frame.to_csv(path, index=False)
    else:
        frame.drop(columns="meta", errors="ignore").to_parquet(path)
    return path if extension != "frame" else pd.read_parquet(path)


def read(source, **flags):
    return [
        (pair.text_a, pair.text_b, pair.label) for pair in read_labelled(source, Columns(**flags), main=True)
    ]


@pytest.mark.parametrize("extension", ["json", "jsonl", "csv", "parquet", "frame"])
@pytest.mark.parametrize("export", [studio, argilla, argilla_flat, argilla_feedback])
def test_an_export_needs_no_flags_and_only_settled_answers_count(export, extension, caplog):
    caplog.set_level("INFO", "pairwright")
    assert read(saved(export(), extension)) == SETTLED
    assert "disagree" in caplog.text and "left out 2 rows" in caplog.text


@pytest.mark.parametrize("extension", ["json", "jsonl", "csv", "xlsx", "parquet"])
@pytest.mark.parametrize("export", [studio, argilla, argilla_flat, argilla_feedback])
def test_an_output_keeps_every_nested_value_and_reads_the_same(export, extension):
    rows = export()
    api.label("levenshtein", saved(rows, "json"), output=(output := f"out.{extension}"))
    for given, (_, row) in zip(rows, open_table(output, Columns()).rows(), strict=True):
        for key, value in given.items():
            if isinstance(value, list | dict):
                assert unpacked(row.get(f"input_{key}", row[key])) == value
    assert read(output) == SETTLED


def test_parquet_keeps_objects_with_different_keys_as_json_and_others_as_objects():
    rows = [{"a": "x", "b": "y", "mixed": each, "even": {"k": [1]}} for each in ({"p": 1}, {"q": 2})]
    api.label("levenshtein", saved(rows, "jsonl"), output="out.parquet")
    found = [row for _, row in open_table("out.parquet", Columns()).rows()]
    assert [(json.loads(row["mixed"]), row["even"]) for row in found] == [
        (r["mixed"], r["even"]) for r in rows
    ]


def test_a_matchers_own_methods_and_argillas_columns_are_read():
    assert load("tfidf").fit(studio()).training.pairs == 3
    assert len(load("levenshtein").score(argilla()).scores) == len(ITEMS)
    Path("a.json").write_text(json.dumps(pd.DataFrame(argilla()).to_dict("list")))
    assert read("a.json") == SETTLED


def test_argillas_first_format_for_classification():
    rows = [
        {"text": None, "inputs": {"text_a": a, "text_b": b}, "annotation": (answers or ["no"])[0]}
        | {"annotation_agent": "u", "status": "Validated" if answers else "Discarded"}
        for a, b, answers in SINGLE
    ]
    assert read(rows) == SETTLED[:2]


@pytest.mark.parametrize("extension", ["json", "csv"])
@pytest.mark.parametrize(
    ("keys", "question"), [(("text_a", "text_b"), "label"), (("ours", "theirs"), "verdict")]
)
def test_label_studios_flat_exports(keys, question, extension):
    rows = [
        {"annotation_id": n, "annotator": 1, "id": n, "lead_time": 2.5, keys[0]: a, keys[1]: b}
        | ({question: answers[0]} if answers else {})
        for n, (a, b, answers) in enumerate(SINGLE)
    ]
    assert read(saved(rows, extension)) == SETTLED[:2]


def test_ratings_are_grades_and_several_annotators_give_their_mean():
    tasks = [
        {"data": {"text_a": "a", "text_b": b}, "annotations": [annotation({"stars": each}) for each in stars]}
        for b, stars in (("b", [1]), ("c", [3, 5]))
    ]
    assert read(tasks, scale="1:5") == [("a", "b", 0), ("a", "c", 0.75)]
    for spelled in (list, json.dumps):
        rows = [
            {
                "text_a": "a",
                "text_b": b,
                "stars": spelled([{"rating": n}]),
                "annotator": 1,
                "annotation_id": 1,
            }
            for b, n in (("b", 1), ("c", 4))
        ]
        assert read(rows, scale="1:5") == read(tasks, scale="1:5")


def test_the_ground_truth_outranks_other_annotators_and_a_label_in_the_data():
    tasks = studio()
    tasks[1]["annotations"].append(annotation({"choice": "yes"}, ground_truth=True))
    tasks[4]["annotations"].append(annotation({"choice": "no"}, ground_truth=True))
    for n, task in enumerate(tasks):
        task["data"]["label"] = n % 2
    assert [label for *_, label in read(tasks)] == [1, 1, 1, 0]
    assert [label for *_, label in read(tasks, label="data.label")] == [0, 1, 0, 1, 0]


@pytest.mark.parametrize("extension", ["jsonl", "csv"])
@pytest.mark.parametrize(
    "texts",
    [lambda a, b: {"text": a, "text_pair": b}, lambda a, b: {"text": f"{a} ||| {b}", "source": "web"}],
)
def test_doccanos_export(texts, extension):
    rows = [
        {
            "id": n,
            **texts(a, b),
            "label": answers if extension == "jsonl" else "#".join(answers),
            "Comments": [],
        }
        for n, (a, b, answers) in enumerate(SINGLE)
    ]
    assert read(saved(rows, extension)) == SETTLED[:2]


def test_one_text_with_a_remark_is_no_pair_but_a_list():
    path = saved(studio(("text", "source"), "intent")[:2], "json")
    with pytest.raises(InputError, match="cannot tell which two columns"):
        PairFile(path)
    assert (Listing(path, None).texts, Listing(path, None).cells("intent")) == (
        ["gate code"] * 2,
        ["yes", "no"],
    )


def test_the_advice_for_an_ambiguous_export_works(cli):
    tasks = studio(("ours", "theirs"))
    for task in tasks:
        task["data"]["page"] = "home"
        task["annotations"].append(annotation({"polite": "yes"}))
    path = saved(tasks, "json")
    said = cli("audit", path)
    assert said.code == 2 and "'ours', 'theirs'" in said.err and "--text-a and --text-b" in said.err
    for texts in (("ours", "theirs"), ("data.ours", "data.theirs")):
        flags = ("--text-a", texts[0], "--text-b", texts[1])
        said = cli("audit", path, *flags)
        assert said.code == 2 and "'choice' or 'polite' could be meant. Choose with --label" in said.err
        found = json.loads(cli("audit", path, *flags, "--label", "choice", "--json").out)["files"][0]
        assert (found["classes"], found["unlabelled"]) == ({"0": 1, "1": 2}, 2)


@pytest.mark.parametrize(
    "path", ["annotations.1.result.0.value.choices", "annotations[1].result[0].value.choices[0]"]
)
def test_a_path_goes_through_lists(path):
    assert [
        label for *_, label in read(studio(("x", "y")), text_a="data.x", text_b="data.y", label=path)
    ] == [1, 0, 0, 1]


def test_paths_to_the_usual_texts_draw_no_warning(caplog):
    assert read(studio()[:2], text_a="data.text_a", text_b="data.text_b") == SETTLED[:2]
    assert not [each for each in caplog.records if each.levelname == "WARNING"]


def test_other_nested_rows():
    assert read([{"input": {"s1": a, "s2": b}, "label": label} for a, b, label in SETTLED]) == SETTLED
    rows = [{"ask": {"said": a}, "doc": {"head": b}, "meta": {"ok": label}} for a, b, label in SETTLED]
    with pytest.raises(InputError, match=r"'ask.said', 'doc.head', 'meta.ok'. Name them with --text-a"):
        read(path := saved(rows, "jsonl"))
    assert read(path, text_a="ask.said", text_b="doc.head", label="meta.ok") == SETTLED
    with pytest.raises(InputError, match=r"has no column 'doc.title'"):
        read(path, text_a="ask.said", text_b="doc.title")
    assert Listing(path, Columns(text_a="doc.head")).texts == [b for _, b, _ in SETTLED]


@pytest.mark.parametrize("sides", [("left", "right"), ("web", "app")])
def test_two_objects_with_the_same_keys_are_records(sides):
    rows = [
        dict(zip(sides, ({"name": "Acme", "city": "Rome"}, {"name": "Acme Ltd", "city": None}), strict=True))
    ]
    for flags in ({}, {"fields": "name,city"}):
        (pair,) = PairFile(saved(rows, "jsonl"), Columns(**flags))
        assert (pair.text_a, pair.text_b) == ("name: Acme | city: Rome", "name: Acme Ltd")
