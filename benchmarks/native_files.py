"""The rows and labels found in seven public files, read as they come."""

from benchmarks.harness import arguments, record, workspace
from pairwright import api

NAMES = (
    "afqmc_clue_dev.json",
    "lcqmc_headerless.txt",
    "mrpc_glue_dev.tsv",
    "quora_cs224n_dev.csv",
    "quora_wang_dev.tsv",
    "scitail_dev.jsonl",
    "wikiqa_dev.tsv",
)


def main() -> None:
    data = arguments(__doc__, data=True).parse_args().data
    files = [data.file(f"native/{name}") for name in NAMES]
    found = {path.name: each for path, each in zip(files, api.audit(files)["files"], strict=True)}
    record(
        workspace("native_files", fresh=True),
        {n: f"{f['rows']} rows, {f['classes']}" for n, f in found.items()},
    )


if __name__ == "__main__":
    main()
