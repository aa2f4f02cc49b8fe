"""The papers' models over a BERT against a plain cross-encoder, on the same LCQMC pairs. A rerun resumes."""

from benchmarks.comparison import Row, comparison_arguments, lcqmc, run_comparison

# Twelve layers, as BERTGAT expects, at a quarter of BERT-base's arithmetic.
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    parser = comparison_arguments(__doc__, epochs=1)
    parser.add_argument("--model", default=MINILM)
    given = parser.parse_args()
    model = f"{given.model},batch_size=32,epochs={given.epochs}"
    rows = {
        "cross": Row(f"cross:{model}", "0.845"),
        "bert-mvlstm": Row(f"bert-mvlstm:{model}", "private data"),
        "bertgat": Row(f"bertgat:{model}", "0.886"),
        "bertgat,contrastive=true": Row(f"bertgat:{model},contrastive=true", "0.899"),
    }
    run_comparison("over_bert", rows, lcqmc(given.data, 10_000, 2000, 12_500), given, peer="cross")


if __name__ == "__main__":
    main()
