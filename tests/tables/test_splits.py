from hypothesis import given
from hypothesis import strategies as st

from pairwright import Pair, api
from pairwright.tables.splits import hold_out, pair_key, without
from tests.support import write_pairs

PAIRS = st.lists(
    st.builds(Pair, *[st.sampled_from(["a", "A!", "b", "c", "d", "e"])] * 2, st.sampled_from([0.0, 1.0]))
)


def test_order_case_and_punctuation_do_not_hide_a_leak():
    pool = [Pair("How are you?", "你好吗？"), Pair("How are you", "你好")]
    assert without(pool, [Pair("你好吗", "how  are you")]) == pool[1:]


@given(PAIRS, st.floats(0.05, 0.5))
def test_holding_out_loses_nothing_and_leaks_nothing(pairs, share):
    kept, held = hold_out(pairs, share)
    assert sorted(map(repr, kept + held)) == sorted(map(repr, pairs))
    assert not {pair_key(pair) for pair in kept} & {pair_key(pair) for pair in held}


def test_audit_tells_apart_pairs_that_differ_in_a_symbol(tmp_path):
    train = [Pair("rod 2.5 mm", "bar", 1), Pair("rod 25 mm", "bar", 0), Pair("C# guide", "-18 度", 0)]
    test = [Pair("C++ guide", "-18 度", 1), Pair("C# guide", "18 度", 1), Pair("Bar", "rod 25mm?", 0)]
    found = api.audit([write_pairs(tmp_path / "a.jsonl", train), write_pairs(tmp_path / "b.jsonl", test)])
    assert [(file["duplicates"], file["conflicts"]) for file in found["files"]] == [(0, 0), (0, 0)]
    assert found["leakage"][0]["examples"] == [[2, 3]]


def test_compare_keeps_hard_negatives_that_differ_from_a_test_pair_in_a_symbol(tmp_path, cli):
    test = [
        Pair("cable 1.5 m", "1.5 m cable", 1),
        Pair("C++ guide", "guide to C++", 1),
        Pair("mug", "rug", 0),
    ]
    train = [
        Pair("cable 15 m", "1.5 m cable", 0),
        Pair("C# guide", "guide to C++", 0),
        Pair("a pot", "pot", 1),
    ]
    files = (
        write_pairs(tmp_path / "test.jsonl", test),
        write_pairs(tmp_path / "train.jsonl", [*train, test[2]]),
    )
    result = cli("compare", files[0], "tfidf", "--train", files[1], "-o", "report")
    assert result.code == 0 and "train.jsonl: 1 row also among" in result.err


def test_audit_finds_duplicates_conflicts_and_leaks(tmp_path, cli):
    train = [Pair("a", "b", 1), Pair("B!", "a", 0), Pair("c", "d", 0), Pair("c", "d", 0), Pair("e", " ", 0)]
    files = [
        write_pairs(tmp_path / "train.jsonl", train),
        write_pairs(tmp_path / "pool.jsonl", train[2:3], labelled=False),
    ]
    found = api.audit(files)
    first = found["files"][0]
    assert (first["classes"], first["duplicates"], first["empty_texts"]) == ({"0": 4, "1": 1}, 2, 1)
    assert (first["conflicts"], first["conflict_examples"]) == (1, [[1, 2]])
    assert (found["leakage"][0]["rows"], found["leakage"][0]["examples"]) == ([2, 1], [[3, 1]])
    assert "conflicting labels: 1 (such as rows 1 = 2)" in cli("audit", *files).out
