"""The networks trained from scratch and the baselines, on 30,000 LCQMC pairs. A rerun resumes."""

from benchmarks.contest import Row, contest_arguments, hold_contest, lcqmc

BASELINES = ("tfidf", "bm25", "vsm", "jaccard", "simhash", "levenshtein")
NETWORKS = ("dssm", "cdssm", "arc1", "arc2", "matchpyramid", "mvlstm", "esim", "bimpm", "drcn", "re2", "ditm")
PUBLISHED = {"bimpm": "0.834"}


def main() -> None:
    given = contest_arguments(__doc__, epochs=2).parse_args()
    vectors = given.data / "vectors" / "zh_char_100d_bq.txt.gz"
    rows = {kind: Row(kind) for kind in BASELINES}
    rows["wordvec"] = Row(f"wordvec:{vectors},tokens=char")
    rows["wordvec,weights=idf"] = Row(f"wordvec:{vectors},tokens=char,weights=idf")
    rows |= {kind: Row(f"{kind},epochs={given.epochs}", PUBLISHED.get(kind, "")) for kind in NETWORKS}
    hold_contest("networks", rows, lcqmc(given.data, 30_000, 2000, 12_500), given, peer="tfidf")


if __name__ == "__main__":
    main()
