"""Graded labels, read with --scale."""

import json
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, api, load
from pairwright.tables.reader import PairFile, read_labelled

FIVE = api.Columns(scale="0:5")
ROWS = [("A pot boils.", "Water boils in a pot.", 4.5), ("A pot boils.", "A tram stops.", 0.5)]
ROWS += [("Snow falls.", "It is snowing.", 5), ("Snow falls.", "Rain falls.", 2)]
SCALED = [0.9, 0.1, 1, 0.4]


def write(name, rows, separator=",", header=()):
    lines = [separator.join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows]]
    Path(name).write_text("".join(lines), encoding="utf-8")
    return name


def grades(source, columns=FIVE):
    pairs = read_labelled(source, columns)
    assert all(pair.graded for pair in pairs)
    return [pair.label for pair in pairs]


@pytest.mark.parametrize(
    "header", [(), ("sentence1", "sentence2", "score"), ("句子1", "句子2", "相似度"), ("x", "y", "label")]
)
def test_the_grades_are_found_with_and_without_a_header(header):
    columns = api.Columns(scale=(0, 5), text_a="x", text_b="y") if "x" in header else FIVE
    assert grades(write("a.tsv", ROWS, "\t", header), columns) == SCALED


def test_grades_may_stand_first_have_decimal_commas_or_be_in_memory():
    assert grades(write("a.csv", [(str(g).replace(".", ","), a, b) for a, b, g in ROWS], ";")) == SCALED
    assert grades(ROWS) == grades(pandas.DataFrame(ROWS, columns=["one", "other", "grade"])) == SCALED


def test_pairs_that_are_graded_already_are_not_scaled_again():
    pairs = read_labelled(ROWS, FIVE)
    assert grades(pairs) == grades(pairs, None) == SCALED


@given(st.integers(-5, 5), st.integers(1, 100), st.lists(st.floats(0, 1), max_size=5))
def test_any_scale_becomes_zero_to_one(low, span, shares):
    rows = [("a", "b", low + span * share) for share in (0, 1, *shares)]
    assert grades(rows, api.Columns(scale=f"{low}:{low + span}")) == pytest.approx([0, 1, *shares], abs=1e-9)


def test_marks_for_no_label_are_left_out():
    assert grades([*ROWS, ("a", "b", "-"), ("a", "c", -1)]) == SCALED


@pytest.mark.parametrize("cell", ["5.1", "-0.5", "yes", "nan", "high"])
def test_a_cell_that_is_no_grade_names_its_row(cell):
    with pytest.raises(InputError, match=f"a.csv, row 5: '{cell}'.*not a grade from 0 to 5"):
        grades(write("a.csv", [*ROWS, ("Some text.", "More text.", cell)]))


@pytest.mark.parametrize("scale", ["5", "5:0", "1:1", "0-5", "0:inf", "nan:5", "0:1:2", "", 5, (0, None)])
def test_a_bad_scale_is_refused(scale):
    with pytest.raises(InputError, match="as in --scale 0:5"):
        api.Columns(scale=scale)


@pytest.mark.parametrize("flags", [[], ["--label", "3"]])
def test_without_the_flag_the_message_names_it_and_with_it_the_file_trains(cli, flags):
    command = ["train", "tfidf", write("a.csv", ROWS), *flags, "-o", "m"]
    refused = cli(*command)
    assert refused.code == 2 and "--scale 0:5" in refused.err
    assert cli(*command, "--scale", "0:5").code == 0 and load("m").training.pairs == 4
    assert "--scale 0:5" in cli("audit", "a.csv", *flags).err


@pytest.mark.parametrize(
    ("cells", "scale"), [((1, 4.9), "1:5"), ((0, 3), "0:3"), ((12, 0, 88), "0:100"), ((-0.7, 0.4), "-1:1")]
)
def test_the_scale_that_the_message_suggests_reads_the_file(cells, scale):
    rows = [("a", "b", cell) for cell in cells]
    with pytest.raises(InputError, match=f"--scale {scale}\\."):
        read_labelled(rows, None)
    assert len(grades(rows, api.Columns(scale=scale))) == len(cells)


def test_labels_from_zero_to_one_under_a_wider_scale_are_refused():
    with pytest.raises(InputError, match="every grade is in the lower half of the scale"):
        grades([("a", "b", 1), ("a", "c", 0)])


def test_without_a_scale_a_score_is_no_label_and_a_fraction_is_no_grade():
    assert PairFile([{"text_a": "a", "text_b": "b", "score": 0.5}]).roles.label is None
    assert not any(pair.graded for pair in read_labelled([Pair("a", "b", 0.9), Pair("a", "c", 0.2)], None))


def test_audit_gives_the_grades_and_only_wide_gaps_conflict(cli):
    repeats = [("Rain falls.", "Snow falls.", 3), ("It is snowing.", "Snow falls.", 3)]
    write("a.csv", [*ROWS, *repeats])
    (found,) = json.loads(cli("audit", "a.csv", "--scale", "0:5", "--json").out)["files"]
    assert found["grades"]["counts"] == {"0": 0, "1": 1, "2": 1, "3": 2, "4": 0, "5": 2}
    assert (found["classes"], found["duplicates"], found["conflict_examples"]) == ({}, 2, [[3, 6]])
    assert "grade 3: 2 (33.3%)\n" in (out := cli("audit", "a.csv", "--scale", "0:5").out)
    assert "mean grade: 3.00" in out
