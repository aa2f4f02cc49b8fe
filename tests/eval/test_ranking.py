from itertools import permutations

import ir_measures
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pairwright import InputError, Pair, api, load
from pairwright.core.metrics import group_metrics
from pairwright.training.classifier import hinge_loss, ranking_groups
from tests.support import write_jsonl

CANDIDATES = st.lists(st.tuples(st.booleans(), st.integers(0, 3)), min_size=1, max_size=5).filter(
    lambda rows: any(label for label, _ in rows)
)


@given(CANDIDATES, st.integers(1, 6))
def test_metrics_are_those_of_ir_measures_averaged_over_every_order_of_the_ties(rows, top):
    orders = list(permutations(range(len(rows))))
    gold = {str(q): {str(i): int(label) for i, (label, _) in enumerate(rows)} for q in range(len(orders))}
    run = {
        str(q): {str(i): score + order[i] / 10 for i, (_, score) in enumerate(rows)}
        for q, order in enumerate(orders)
    }
    measures = [ir_measures.AP, ir_measures.RR, ir_measures.nDCG @ top, ir_measures.R @ top]
    theirs = ir_measures.calc_aggregate(measures, gold, run)
    pairs, scores = [Pair("q", "d", float(label)) for label, _ in rows], np.array([s for _, s in rows], float)
    ours = group_metrics(pairs, scores, [list(range(len(rows)))], top)[0]
    assert ours == pytest.approx([theirs[measure] for measure in measures])


def test_compare_ranks_the_groups_that_have_a_match_and_file_order_earns_nothing(cli, tmp_path):
    rows = [
        {"topic": f"t{q}", "text_a": f"q{q}", "text_b": f"d{d}", "label": int(d == 0 and q > 0), "old": d / 4}
        for q in range(6)
        for d in range(4)
    ]
    test = write_jsonl(tmp_path / "test.jsonl", rows)
    assert "MAP" in cli("compare", test, "column:old", "--group", "topic", "-o", "out").out
    assert "| MAP | MRR | NDCG@10 | Recall@10 |" in (tmp_path / "out" / "report.md").read_text()
    report = api.compare(test, ["column:old"], output="out", top=2, columns=api.Columns(group="topic"))
    old, majority = (row["metrics"] for row in report["matchers"][:2])
    assert report["ranking"] == {"groups": 5, "top": 2}
    assert (old["map"], old["recall@2"]) == (0.25, 0)
    assert (majority["mrr"], majority["recall@2"]) == pytest.approx((25 / 48, 0.5))
    assert "map" not in api.compare(test, ["column:old"], output="out")["matchers"][0]["metrics"]


def test_contests_stay_within_a_group_and_use_every_pair_that_has_a_rival():
    pairs = [Pair("q", f"d{n}", float(n < 2), group="big") for n in range(20)]
    pairs += [Pair("r", "yes", 1.0), Pair("r", "no", 0.0), Pair("s", "no", 0.0)]
    *big, small = ranking_groups(pairs, seed=0)
    assert small == [20, 21] and [each[0] for each in big] == [0, 1, 0]
    assert sorted(index for each in big for index in each[1:]) == list(range(2, 20))
    with pytest.raises(InputError, match="both a match and a non-match"):
        ranking_groups([pairs[0], pairs[-1]], seed=0)


def test_the_hinge_charges_only_for_rivals_within_the_margin():
    scores = torch.tensor([2.0, 0.0, 1.5, 0.0, 1.0])
    assert hinge_loss(scores, [3, 2], [1.0, 0.5]).item() == pytest.approx((0.25 + 0.5 * 2) / 2)


def test_a_cross_encoder_learns_to_rank_by_the_hinge(tiny_bert, tmp_path):
    things = ["kettle", "sofa", "guitar", "ladder"]
    rows = [
        {"qid": q, "text_a": f"order {q}", "text_b": f"my {thing}", "label": int(thing == "sofa")}
        for q in range(11)
        for thing in things
    ]
    dev = write_jsonl(tmp_path / "dev.jsonl", rows[:20])
    spec = f"cross:{tiny_bert},loss=hinge,lr=1e-2,epochs=8,batch_size=2"
    api.train(spec, write_jsonl(tmp_path / "train.jsonl", rows[20:]), dev=dev, output="model")
    model = load("model")
    assert model.score([("order 99", f"my {thing}") for thing in things]).scores.argmax() == 1
    assert (model._curves.dev_metric, max(model._curves.dev_ratings)) == ("MAP", 1)
