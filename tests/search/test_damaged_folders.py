"""A saved index or lexical matcher that has lost a file, or part of one, is refused."""

import shutil
from pathlib import Path

import pytest

from pairwright import InputError, api, load
from pairwright.candidates import vectors
from pairwright.storage.inventory import INVENTORY
from tests.search.faq import ROWS, table
from tests.support import make_pairs, write_vectors

STORED = Path(__file__).parents[1] / "stored" / "version_1"


def check_every_damage(folder, open_folder, paths):
    assert paths
    for path in paths:
        whole = path.read_bytes()
        cuts = [whole[:20], whole[: len(whole) // 2], whole[:-3]]
        if path.suffix == ".jsonl":
            cuts.append(b"".join(whole.splitlines(keepends=True)[:-1]))
        for content in (None, b"", b"[]", b"{}", b"null", *cuts):
            path.unlink() if content is None else path.write_bytes(content)
            if path.name in (INVENTORY, "README.md"):  # No score depends on these.
                open_folder(folder)
                continue
            with pytest.raises(InputError, match=f"{path.name}|reranker has lost"):
                open_folder(folder)
        path.write_bytes(whole)
    open_folder(folder)


@pytest.mark.parametrize("kind", ["tfidf", "bm25", "simhash", "vsm", "majority", "wordvec:words.txt"])
def test_a_damaged_matcher_names_the_file(kind):
    write_vectors(Path("words.txt"), ["sofa", "kettle", "my", "order", "for", "the"])
    load(kind).fit(make_pairs(8)).save("model")
    check_every_damage("model", load, list(Path("model").iterdir()))


def test_a_matcher_that_was_saved_before_it_saw_a_text_opens():
    load("tfidf").save("model")
    assert load("model").score([("a sofa", "a sofa")]).scores == pytest.approx([1])


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("retriever", ["bm25", STORED / "onnx-bi"], ids=["terms", "vectors"])
def test_a_damaged_index_names_the_file(retriever, learn, monkeypatch):
    monkeypatch.setattr(vectors, "MOST_WITHOUT_A_GRAPH", 5)
    api.index(table("faq", ROWS), retriever=retriever, reranker="tfidf", learn=learn, output="faq")
    check_every_damage("faq", api.load_index, [*Path("faq").glob("*.*"), *Path("faq/reranker").iterdir()])


def test_a_file_of_the_users_is_not_taken_for_a_part_of_an_index():
    api.index(table("faq", ROWS), retriever="bm25", reranker="tfidf", output="faq")
    Path("faq/reranker/notes.txt").write_text("mine")
    Path("faq/vectors.npy").write_text("mine")
    api.index("faq.jsonl", retriever="bm25", output="faq")
    assert api.load_index("faq")._ranker.reranker is None
    assert Path("faq/reranker/notes.txt").read_text() == "mine"


def test_an_index_that_does_not_list_its_parts_is_checked_too():
    folder = Path(shutil.copytree(STORED / "index", "faq"))
    check_every_damage(folder, api.load_index, list(folder.glob("*.*")))
    shutil.rmtree(folder / "retriever")
    (folder / "vectors.npy").unlink()
    with pytest.raises(InputError, match="retriever is missing"):
        api.load_index(folder)
