import gzip
import math

import pytest

from pairwright import InputError, Pair, api, load
from pairwright.tables.word_vectors import read_word_vectors
from tests.support import column, write_pairs

GLOVE = "the 1 0\nSofa 0 1\nsofa 9 9\ncouch 0.6 0.8\n沙 0 2\n发 2 0\n. . . 1 1\n\u2005 1 2\n"


@pytest.fixture
def vectors(tmp_path):
    (path := tmp_path / "vectors.txt").write_text(GLOVE, encoding="utf-8")
    return path


def test_the_cosine_of_the_mean_and_the_share_of_unknown_words(vectors):
    scores = load(f"wordvec:{vectors}").score([("the sofa", "couch"), ("沙发", "the zzz"), ("zzz", "sofa")])
    assert scores.scores[:2] == pytest.approx([1.4 / 2**0.5, 1 / 2**0.5])
    assert scores.extras["unknown_share"] == [0, pytest.approx(1 / 3), None]
    assert scores.errors[2] == "the first text is mostly outside the model's vocabulary"


def test_idf_makes_a_common_word_count_less(vectors):
    train = [Pair("the sofa", "the bed", 0.0), Pair("the couch", "the bed", 1.0)]
    matcher = load(f"wordvec:{vectors},weights=idf").fit(train)
    rare = 1 + math.log(4 / 2)
    assert matcher.score([("the sofa", "sofa")]).scores == pytest.approx([rare / math.hypot(1, rare)])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("word2vec.vec", ("8 2\n" + GLOVE.replace("\n", " \n")).encode()),
        ("windows.txt", ("8 2\n" + GLOVE + "\n").replace("\n", "\r\n").encode("utf-8-sig")),
        ("wide.txt", GLOVE.encode("utf-16")),
        ("packed.txt.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
)
def test_every_way_to_save_the_file_reads_the_same(vectors, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    clean, other = read_word_vectors(vectors), read_word_vectors(tmp_path / name)
    assert (other.words, other.vectors.tolist()) == (clean.words, clean.vectors.tolist())
    assert clean.words == ["the", "sofa", "couch", "沙", "发", ". . .", " "]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a 1 2\nb 1\n", "row 2: expected 2 numbers, not 1"),
        ("a 1 2\nb 0.5 1.5 2.5\n", "row 2: expected 2 numbers, not 3"),
        ("a 1 2\nb 1 2 3\n", "row 2: expected 2 numbers, not 3"),
        ("a 1 2\nb 1 x\n", "row 2: could not convert"),
        ("a 1 2\nb 1 nan\n", "row 2: a number is not finite"),
        ("text_a,text_b\n", "row 1: expected a word and its numbers"),
        ("5 300\n", "holds no word vectors"),
    ],
)
def test_a_bad_file_names_its_row_and_cause(vectors, content, cause):
    vectors.write_text(content)
    with pytest.raises(InputError, match=f"vectors.txt,? {cause}"):
        load(f"wordvec:{vectors}").score([("a", "b")])


def test_label_and_compare_report_unknown_words_and_a_saved_one_needs_no_file(vectors, cli, tmp_path):
    known = [Pair(f"the sofa {n}", "couch" if n % 2 else "the", float(n % 2)) for n in range(20)]
    pairs = write_pairs(tmp_path / "pairs.jsonl", known)
    assert cli("train", f"wordvec:{vectors}", pairs, "-o", "saved").code == 0
    vectors.unlink()
    said = cli("label", "saved", pairs, "-o", "out.jsonl").err
    share = f"{sum(column(tmp_path / 'out.jsonl', 'unknown_share')) / 20:.1%} of a pair's words"
    assert share in " ".join(said.split())
    assert any(share in note for note in api.compare(pairs, ["saved"], output="report")["notes"])
