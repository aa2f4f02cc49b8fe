import numpy as np
import pytest

from pairwright import Pair, load
from pairwright.core.pair import sides_of
from pairwright.demo.sample import sample_splits
from pairwright.export.merging import merge_layers
from pairwright.export.shrinking import cut, mined_pairs, shrink
from pairwright.tables.splits import pair_key
from tests.support import BI, make_pairs
from tests.tiny_models import write_encoder, write_layered

SAMPLE = sample_splits()
TEXTS = [pair.text_a for pair in SAMPLE["test"]]


def distance(shallow, original):
    return np.square(shallow.embed(TEXTS) - original.embed(TEXTS)).sum(axis=1).mean()


def test_merged_layers_start_far_closer_than_kept_ones():
    original = load(BI, precision="fp32")
    shallow = cut(original, 2)
    kept = distance(shallow, original)
    merge_layers(original, shallow, [range(3), range(3, 6)], original.inputs(SAMPLE["pool"]))
    assert distance(shallow, original) < kept / 3


@pytest.mark.parametrize(("architecture", "layers"), [("roberta", 1), ("bert", 3), ("modernbert", 2)])
def test_other_architectures_and_uneven_runs_shrink_too(architecture, layers, tmp_path):
    if architecture == "modernbert":
        model = write_layered(tmp_path / "model", architecture)
    else:
        model = write_encoder(tmp_path / "model", architecture, num_hidden_layers=4)
    original = load(f"bi:{model},precision=fp32")
    wanted = original.embed(TEXTS)
    shallow, _ = shrink(original, layers, SAMPLE["pool"], 2, [])
    assert distance(shallow, original) < distance(cut(original, layers), original)
    assert np.array_equal(original.embed(TEXTS), wanted)


def test_mined_pairs_are_new_and_keep_each_text_on_its_side():
    pool = [Pair(f"how to return item {n}", f"policy {n * 7 % 40} on returns") for n in range(40)]
    held_out = mined_pairs(pool, [])[:5]
    mined, (firsts, seconds) = mined_pairs(pool, held_out), sides_of(pool)
    assert 2 * len(pool) < len(mined) <= 3 * len(pool)
    assert all(pair.text_a in firsts and pair.text_b in seconds for pair in mined)
    assert not set(map(pair_key, mined)) & set(map(pair_key, pool + held_out))


def test_mining_fills_the_pool_only_to_what_is_enough(monkeypatch):
    monkeypatch.setattr("pairwright.export.shrinking._ENOUGH_PAIRS", 30)
    assert [len(mined_pairs(make_pairs(count), [])) for count in (25, 30)] == [5, 0]


def test_texts_without_terms_give_no_pairs():
    assert mined_pairs([Pair("!", "?")], []) == []
