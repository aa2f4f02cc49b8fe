"""cic_zh as a workbook of standard and similar questions, in each layout, beside the plain catalogue."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import openpyxl

from benchmarks.harness import arguments, read_csv, record, workspace
from benchmarks.intents import EXAMPLES, Rows, catalogue_and_rest
from pairwright import api
from pairwright.candidates.retriever import choose_retriever

HEADER = ["标准问", "答案", "相似问"]
SEPARATORS = {"line breaks": "\n", "##": "##", "||": "||", "semicolons": "；"}

Sheet = list[list[str | None]]


def layouts(faq: dict[str, list[str]]) -> Iterator[tuple[str, Sheet]]:
    def first_cells(question: str) -> list[str | None]:
        return [question, f"关于“{question}”的答案"]

    rows = [(question, place, text) for question, texts in faq.items() for place, text in enumerate(texts)]
    yield "one to a row", [HEADER, *([*first_cells(q), text] for q, _, text in rows)]
    yield "merged cells", [HEADER, *([*([None, None] if n else first_cells(q)), text] for q, n, text in rows)]
    numbered = [*HEADER[:2], *(f"相似问{number}" for number in range(1, EXAMPLES + 1))]
    yield "several columns", [numbered, *([*first_cells(q), *texts] for q, texts in faq.items())]
    for name, separator in SEPARATORS.items():
        yield name, [HEADER, *([*first_cells(q), separator.join(texts)] for q, texts in faq.items())]


def write_workbook(path: Path, rows: Sheet) -> Path:
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def cached(embed: Callable[[Sequence[str]], np.ndarray]) -> Callable[[Sequence[str]], np.ndarray]:
    """All the layouts have the same texts, which need to be embedded only once."""
    known: dict[str, np.ndarray] = {}

    def embed_once(texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, embed(new), strict=True))
        return np.stack([known[text] for text in texts])

    return embed_once


def main() -> None:
    data, folder = arguments(__doc__, data=True).parse_args().data, workspace("faq_layouts", fresh=True)
    catalogue, test = (
        catalogue_and_rest(data.file("cic_zh/train.csv"))[0],
        read_csv(data.file("cic_zh/test.csv")),
    )
    faq = defaultdict(list)
    for row in catalogue:
        faq[row["intent"]].append(row["text"])
    retriever = choose_retriever(None, list(faq))
    for method in ("embed_documents", "embed_queries"):
        setattr(retriever, method, cached(getattr(retriever, method)))

    def accuracy(source: Path | Rows) -> float:
        found = api.search(api.index(source, retriever=retriever, output=folder / "index"), test)
        return (found["match"] == found["intent"]).mean()

    figures = {"plain": accuracy(catalogue)}
    for name, rows in layouts(faq):
        figures[name] = accuracy(write_workbook(folder / "faq.xlsx", rows))
    record(folder, figures)


if __name__ == "__main__":
    main()
