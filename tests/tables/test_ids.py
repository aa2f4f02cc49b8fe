"""One file of ids, as pandas and Excel write them, has the same outcome in every command that reads ids."""

import pandas as pd
import pytest

from pairwright import InputError, Pair, api
from pairwright.search.moves import key_moves
from pairwright.tables.gold import gold_pairs
from pairwright.tables.splits import stratum_of

NAMES = _, SOFA, LAMP = ["large steel kettle", "large sofa bed", "large lamp"]
LAMP_ID = "5"
LONG = 110101199003071234


def by_label(file):
    scored = api.label("levenshtein", file("pairs"), columns=api.Columns(tables=("left.csv", "right.csv")))
    scores = [api.match("levenshtein", {"name": name}, {"name": LAMP})["score"] for name in NAMES]
    return NAMES[scores.index(scored["score"][0])]


def by_distill_gold(file):
    columns = api.Columns(tables=("left.csv", "right.csv"))
    (pair,) = gold_pairs(file("pairs"), columns, classes=(), scale=None, fields=[]).pairs
    return pair.record_a["name"]


def by_link_gold(file):
    links = api.link("left.csv", "right.csv", gold=file("pairs"))
    (name,) = set(links["left_name"][links["right_name"] == LAMP]) - {LAMP}
    return name


def by_link_truth(file):
    return api.link("left.csv", "right.csv", truth=file("pairs")).attrs["report"]["worst_missed"][0]["left"]


def by_dedup_gold(file):
    clusters = api.dedup("left.csv", gold=file("pairs")).set_index("name")["cluster"]
    return clusters.index[clusters == clusters[LAMP]][0]


def by_dedup_truth(file):
    return api.dedup("left.csv", truth=file("groups")).attrs["report"]["worst_missed"][0]["left"]


def by_index_dev(file):
    api.index("left.csv", retriever="bm25", dev=file("queries"), output="index")
    (key,) = api.audit([file("queries")], catalogue="left.csv")["files"][0]["classes"]
    return pd.read_csv("left.csv", dtype=str).set_index("id")["name"][key]


COMMANDS = [
    by_label,
    by_distill_gold,
    by_link_gold,
    by_link_truth,
    by_dedup_gold,
    by_dedup_truth,
    by_index_dev,
]


def files_with(ids, cell, extension):
    """The table has `ids`. Each kind of file names one of its rows by `cell`."""
    pd.DataFrame({"id": [*ids, LAMP_ID], "name": NAMES}).to_csv("left.csv", index=False)
    pd.DataFrame({"id": [LAMP_ID], "name": [LAMP]}).to_csv("right.csv", index=False)
    frames = {
        "pairs": pd.DataFrame({"left_id": [cell], "right_id": [LAMP_ID], "label": [1]}),
        "groups": pd.DataFrame({"id": [cell, LAMP_ID], "group": [1, "1.0"]}),
        "queries": pd.DataFrame({"text": ["a kettle or a sofa"], "match": [cell]}),
    }

    def file(kind):
        if extension == "frame":
            return frames[kind]
        write = frames[kind].to_excel if extension == "xlsx" else frames[kind].to_csv
        write(name := f"{kind}.{extension}", index=False)
        return name

    return file


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("ids", "cell", "extension"),
    [
        (["2", "1"], 1.0, "csv"),
        (["2", "1"], 1.0, "frame"),
        (["2", "1"], 1, "xlsx"),
        (["2.0", "1.0"], "1", "csv"),
        (["2", "1"], " １ ", "xlsx"),
        (["008", "007"], 7, "xlsx"),
        (["008", "007"], 7.0, "csv"),
        (["8", "7"], "007", "csv"),
        (["007", "7"], 7.0, "csv"),
        (["7", "007"], "007", "csv"),
        (["2", str(10**16)], 1e16, "csv"),
        (["2", str(10**16)], "1E+16", "csv"),
        (["2", str(10**16)], 1e16, "xlsx"),
        ([str(LONG + 1), str(LONG)], LONG, "csv"),
        (["1200", "12E2"], "12E2", "csv"),
    ],
)
def test_every_command_finds_the_same_row(command, ids, cell, extension):
    assert command(files_with(ids, cell, extension)) == SOFA


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("ids", "cell", "extension", "cause"),
    [
        (["07", "007"], 7, "xlsx", "It could be '07' or '007'"),
        ([str(10**16), str(10**16 + 1)], 1e16, "csv", "It could be '10000000000000000' or"),
        (["2", str(LONG)], float(LONG), "csv", "may have rounded it"),
        (["2", str(LONG)], "1.10101E+17", "csv", "may have rounded it"),
        (["2", str(LONG)], LONG, "xlsx", "may have rounded it"),
        (["1", "15"], 1.5, "csv", "'1.5'"),
        (["2", "A007"], "A7", "csv", "'A7'"),
    ],
)
def test_every_command_refuses_an_id_that_names_no_one_row(command, ids, cell, extension, cause):
    with pytest.raises(InputError, match=f"{extension}, row 2: .*{cause}"):
        command(files_with(ids, cell, extension))


@pytest.mark.parametrize("command", COMMANDS[:-1])
def test_two_spellings_of_one_id_in_a_table_are_a_repeat(command):
    with pytest.raises(InputError, match=r"left.csv, row 3: the id '1.0' is also in row 2"):
        command(files_with(["1", "1.0"], 1, "csv"))


def test_a_repeated_id_stops_nothing_that_reads_no_ids():
    files_with(["1.0", "1.0"], 1, "csv")
    assert api.dedup("left.csv")["cluster"].nunique() == 3


def test_each_table_may_have_an_id_column_of_its_own():
    tables = [{"sku": 1, "name": "kettle"}], [{"code": 2, "name": "kettle"}]
    for flag in (None, "sku=code"):
        scored = api.label(
            "levenshtein", [{"sku": 1, "code": 2}], columns=api.Columns(tables=tables, id=flag)
        )
        assert scored["score"].tolist() == [1]


@pytest.mark.parametrize(("old", "new"), [("007", "7.0"), ("1e+16", str(10**16)), ("faq_001", "FAQ 1")])
def test_a_reworded_entry_keeps_its_id_in_another_spelling(old, new):
    assert key_moves({old: ["lost card"]}, {new: ["my card is gone"], "9": ["refund"]}) == {old: new}


def test_a_stratum_is_an_id():
    assert {stratum_of(Pair("a", "b", fields={"stratum": cell})) for cell in (1, 1.0, "1.0", " １")} == {"1"}
