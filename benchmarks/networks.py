"""The networks trained from scratch and the baselines, on 30,000 LCQMC pairs. A rerun resumes."""

from benchmarks.comparison import Row, comparison_arguments, lcqmc, run_comparison

BASELINES = ("tfidf", "bm25", "vsm", "jaccard", "simhash", "levenshtein")
LIGHT = ("dssm", "cdssm", "arc1", "arc2", "matchpyramid", "mvlstm", "decatt")
"""An epoch of these takes a fraction of the time, so they get twice as many."""
HEAVY = ("esim", "bimpm", "drcn", "re2", "ditm")
PUBLISHED = {"esim": "0.836", "bimpm": "0.836", "re2": "0.842"}


def main() -> None:
    given = comparison_arguments(__doc__, epochs=2).parse_args()
    vectors = given.data.file("vectors/zh_char_100d_bq.txt.gz")
    rows = {kind: Row(kind) for kind in BASELINES}
    rows["wordvec"] = Row(f"wordvec:{vectors},tokens=char")
    rows["wordvec,weights=idf"] = Row(f"wordvec:{vectors},tokens=char,weights=idf")
    for kind in LIGHT + HEAVY:
        epochs = given.epochs * (2 if kind in LIGHT else 1)
        rows[kind] = Row(f"{kind},epochs={epochs},batch_size=64,checks=2", PUBLISHED.get(kind, ""))
    run_comparison("networks", rows, lcqmc(given.data, 30_000, 2000, 12_500), given, peer="tfidf")


if __name__ == "__main__":
    main()
