"""An index of version 1 with its optional parts. The files in faq_index_1 are never regenerated."""

from pathlib import Path

from pairwright import api


def test_an_index_keeps_its_similar_questions_its_doubts_and_its_unanswerable_queries():
    index = api.load_index(Path(__file__).parent / "faq_index_1")
    lost, fee, vague = index.search(
        [
            "stolen card",
            "my card was charged a yearly fee",
            "refund 明天天气预报说有大雨请带好雨伞出门注意安全早点回家",
        ]
    )
    assert (lost.match, lost.doubtful, lost.hits[0].entry["answer"]) == ("I lost my card", False, "Call us")
    assert fee.match is None and fee.score > index.threshold
    assert (vague.match, vague.doubtful) == ("I want a refund", True)
