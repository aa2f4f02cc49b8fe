"""Whitening against the plain cosine of BERT's mean vectors, on LCQMC. A rerun resumes."""

from benchmarks.comparison import Row, comparison_arguments, lcqmc, run_comparison

BERT = "google-bert/bert-base-chinese"


def main() -> None:
    parser = comparison_arguments(__doc__, epochs=None)
    parser.add_argument("--train-pairs", type=int, default=1600, help="whose texts it is fitted on")
    parser.add_argument("--test-pairs", type=int, default=2000)
    given = parser.parse_args()
    rows = {
        "bi": Row(f"bi:{BERT}", learns=False),
        "whitening": Row(f"whitening:{BERT}"),
        "whitening,dimensions=256": Row(f"whitening:{BERT},dimensions=256"),
    }
    run_comparison(
        "whitening", rows, lcqmc(given.data, given.train_pairs, 500, given.test_pairs), given, peer="bi"
    )


if __name__ == "__main__":
    main()
