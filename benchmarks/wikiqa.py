"""A reranker trained with the hinge loss, on WikiQA's questions that have an answer. A rerun resumes."""

from benchmarks.comparison import answerable_wikiqa
from benchmarks.harness import arguments, pairwright, record, rows_of_report, workspace, write_jsonl

MODEL = "cross:cross-encoder/ms-marco-MiniLM-L6-v2"


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--options", default="lr=3e-5,batch_size=4,epochs=1,checks=4")
    given = parser.parse_args()
    folder, files = workspace("wikiqa", fresh=False), {}
    for split in ("train", "dev", "test"):
        files[split] = write_jsonl(folder / f"{split}.jsonl", answerable_wikiqa(given.data, split))
    if not (model := folder / "hinge").exists():
        spec = f"{MODEL},loss=hinge,{given.options}"
        pairwright("train", spec, files["train"], "--dev", files["dev"], "-o", model)
    pairwright("compare", files["test"], model, MODEL, "-o", folder / "report")
    figures = {
        row["name"]: {name: [row["metrics"][name], row["intervals"][name]] for name in ("map", "mrr")}
        for row in rows_of_report(folder / "report")
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
