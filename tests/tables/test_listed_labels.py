"""Intents and answers in a list of texts."""

from pathlib import Path

import pytest

from pairwright import InputError
from pairwright.api import Columns
from pairwright.tables.listing import Listing
from tests.support import write_jsonl


def listing(column, cells, **flags):
    return Listing(
        write_jsonl(Path("a.jsonl"), [{"text": "hi", column: cell} for cell in cells]), Columns(**flags)
    )


@pytest.mark.parametrize(("column", "flags"), [("intent", {}), ("match", {}), ("tag", {"label": "tag"})])
def test_an_intent_in_a_list_of_one_is_that_intent(column, flags):
    assert listing(column, [["login"], [], [7], "login"], **flags).cells(column) == [
        "login",
        "",
        "7",
        "login",
    ]
    with pytest.raises(InputError, match=f"a.jsonl, row 2: '{column}' holds 2 labels"):
        listing(column, [["login"], ["login", "delivery"]], **flags).cells(column)


def test_spellings_of_one_intent_are_one_intent():
    assert listing("intent", ["Repay.", "repay", "repay", "a1", "A1"]).cells("intent") == [
        *["repay"] * 3,
        "a1",
        "A1",
    ]
