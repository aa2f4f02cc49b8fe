"""A bi-encoder's prompts, against sentence-transformers."""

from pathlib import Path

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

from pairwright import api, load
from tests.support import make_pairs

TEXTS = ["a red kettle", "a much longer text, which pads the first"]
PROMPTS = {"query": "query: ", "document": "a passage of text: ", "topic": "topic: "}


def write_prompted(source, pooled=True):
    model = SentenceTransformer(str(source), prompts=PROMPTS, default_prompt_name="topic")
    model[1].include_prompt = pooled
    model.save("prompted", create_model_card=False)
    return model


def ours(matcher):
    return np.stack([matcher.embed(TEXTS), matcher.embed_queries(TEXTS), matcher.embed_documents(TEXTS)])


def theirs(model):
    ways = (model.encode, model.encode_query, model.encode_document)
    return np.stack([encode(TEXTS, normalize_embeddings=True) for encode in ways])


@pytest.mark.parametrize("pooled", [True, False])
def test_the_models_prompts_apply_and_are_saved_and_exported(pooled, tiny_bert):
    wanted = theirs(write_prompted(tiny_bert, pooled))
    matcher = load("bi:prompted,precision=fp32")
    matcher.save("saved")
    exported = api.export(matcher, output="fast", precision="fp32")
    for each in (matcher, load("saved,precision=fp32"), exported):
        assert ours(each) == pytest.approx(wanted, abs=1e-4)
        assert each.score([TEXTS]).scores[0] == pytest.approx(wanted[1, 0] @ wanted[2, 1], abs=1e-4)


@pytest.mark.parametrize("loss", ["cosent", "inbatch"])
def test_prefix_options_train_as_prefixed_texts_do(loss, tiny_bert):
    pairs, spec = make_pairs(8), f"bi:{tiny_bert},precision=fp32,lr=1e-2,loss={loss}"
    pairs = [type(p)(p.text_a, f"{p.text_b} {n}", p.label) for n, p in enumerate(pairs)]
    by_hand = [type(p)(f"query: {p.text_a}", f"passage: {p.text_b}", p.label) for p in pairs]
    load(f"{spec},query_prefix=query: ,document_prefix=passage: ").fit(pairs, dev=pairs).save("saved")
    saved, wanted = load("saved,precision=fp32"), load(spec).fit(by_hand, dev=by_hand).score(by_hand).scores
    assert saved.score(pairs).scores == pytest.approx(wanted, abs=1e-4)
    assert ours(saved) == pytest.approx(theirs(SentenceTransformer("saved")), abs=1e-4)


def test_a_folder_saved_without_prefixes_keeps_scoring_without_them(tiny_bert):
    write_prompted(tiny_bert)
    load("bi:prompted").save("old")
    Path("old/prefixes.json").unlink()
    load("old").save("again")
    plain = ours(load(f"bi:{tiny_bert},precision=fp32"))
    for spec in ("old", "bi:old", "again", "bi:prompted,prefix="):
        assert ours(load(f"{spec},precision=fp32")) == pytest.approx(plain, abs=1e-5)


def test_whitening_keeps_the_prefixes(tiny_bert):
    write_prompted(tiny_bert)
    fitted = load("whitening:prompted,dimensions=8").fit(make_pairs(40))
    fitted.save("saved")
    _, queries, documents = vectors = ours(load("saved"))
    assert vectors == pytest.approx(ours(fitted), abs=1e-4) and not np.allclose(queries, documents, atol=1e-2)
    assert fitted.score([TEXTS]).scores[0] == pytest.approx(queries[0] @ documents[1], abs=1e-4)
