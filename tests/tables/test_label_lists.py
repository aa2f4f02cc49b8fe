"""A label in a list, as labelling tools export it."""

from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from pairwright import InputError, api, load
from pairwright.api import Columns
from pairwright.tables.reader import read_labelled


def frame(*labels):
    return pd.DataFrame({"text_a": [f"a{n}" for n in range(len(labels))], "text_b": "b", "label": labels})


def saved(name, save):
    return lambda given: (save(given, name), name)[1]


FORMS = {
    "pandas": lambda given: given,
    "polars": lambda given: pl.DataFrame(given.to_dict("list")),
    "tuples": lambda given: list(given.itertuples(index=False, name=None)),
    "jsonl": saved("a.jsonl", lambda given, name: given.to_json(name, orient="records", lines=True)),
    "parquet": saved("a.parquet", pd.DataFrame.to_parquet),
    "arrays": lambda given: pd.read_parquet(FORMS["parquet"](given)),
    "csv": saved("a.csv", lambda given, name: given.to_csv(name, index=False)),
    "csv of arrays": lambda given: FORMS["csv"](FORMS["arrays"](given)),
    "labelled": saved("a.xlsx", lambda given, name: api.label("levenshtein", given, output=name)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_one_is_that_label_and_an_empty_list_is_none(form):
    for first, second, read in (
        ("yes", "no", [1, 0]),
        (1, 0, [1, 0]),
        ("it's so", "中立", ["it's so", "中立"]),
    ):
        pairs = read_labelled(FORMS[form](frame([first], [], [second])), None)
        assert [(pair.text_a, pair.label) for pair in pairs] == list(zip(["a0", "a2"], read, strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_several_names_its_row(form):
    with pytest.raises(InputError, match=r", row \d: 'label' holds 2 labels, \['yes', 'no'\]"):
        read_labelled(FORMS[form](frame(["yes"], ["no"], ["yes", "no"])), None)


def test_grades_audits_and_matchers_read_lists_too():
    assert [pair.label for pair in read_labelled(frame([5], [], [1.5]), Columns(scale="0:5"))] == [1, 0.3]
    found = api.audit([given := frame(["yes"], [], ["no"], ["no"])])["files"][0]
    assert (found["classes"], found["unlabelled"]) == ({"0": 2, "1": 1}, 1)
    assert load("tfidf").fit(given).training.pairs == 3


def test_a_name_in_brackets_is_a_name():
    Path("a.csv").write_text("text_a,text_b,label\na,b,[other]\nc,d,[其他]\n", encoding="utf-8")
    assert [pair.label for pair in read_labelled("a.csv", None)] == ["[other]", "[其他]"]
