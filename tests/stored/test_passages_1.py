"""Version 4 of `index.json`, and what came before. The files in passages_1 are never regenerated."""

from pathlib import Path

import pytest

from pairwright import api

STORED = Path(__file__).parent


def test_an_index_of_passages_keeps_its_hits_and_scores():
    index = api.load_index(STORED / "passages_1")
    for searched, seconds, scores in (
        (index, ["shop.md:9", "shop.md:13"], [1.724, -0.45, 1.484, 0.345]),
        (index.without_reranker(), ["shop.md:13", "shop.md:13"], [0.813, 0.299, 1.456, -0.029]),
    ):
        found = searched.search(["退货的运费", "my guitars"], top=2)
        assert [each.match for each in found] == ["shop.md#退货", "notes.txt"]
        assert [each.hits[1].source for each in found] == seconds
        assert [hit.score for each in found for hit in each.hits] == pytest.approx(scores, abs=0.02)


def test_an_earlier_catalogue_still_fuses_ranks_also_after_an_update():
    api.load_index(STORED / "release_18f2c4b/index").save("index")
    updated = api.index(STORED / "inputs/faq.jsonl", update=True, output="index")
    for index in (api.load_index(STORED / "release_18f2c4b/index"), updated):
        (found,) = index.search(["my sofa and my guitar"], top=4)
        # A sum of scores would put the camera before the kettle.
        assert [hit.key for hit in found.hits] == ["faq-sofa", "faq-ladder", "faq-kettle", "faq-camera"]
