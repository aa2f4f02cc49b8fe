"""Intents found from ten examples each."""

from benchmarks.harness import arguments, read_csv, record, workspace, write_jsonl
from benchmarks.intents import accuracy, catalogue_and_rest
from pairwright import api


def main() -> None:
    given, folder, figures = arguments(__doc__, data=True).parse_args(), workspace("faq", fresh=True), {}
    for name in ("banking77", "cic_zh"):
        catalogue, _ = catalogue_and_rest(given.data.file(f"{name}/train.csv"))
        file, test = (
            write_jsonl(folder / f"{name}.jsonl", catalogue),
            read_csv(given.data.file(f"{name}/test.csv")),
        )
        figures[name] = {}
        for way, learn in {"learned": True, "retrieved": False}.items():
            api.index(file, learn=learn, output=folder / "index")
            figures[name][way] = accuracy(folder / "index", test)
    record(folder, figures)


if __name__ == "__main__":
    main()
