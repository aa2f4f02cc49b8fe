"""A writer and a teacher for a corpus, on 127.0.0.1. Both know only its training queries and their qrels."""

import csv
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.harness import arguments, read_jsonl
from benchmarks.teacher import AnswerKey, Conditions, Key, SimulatedTeacher, billed, letters, readings


def texts_in(path: Path) -> dict[str, str]:
    return {row["_id"]: row["text"] for row in read_jsonl(path)}


def matches_in(qrels: Path) -> list[tuple[str, str]]:
    """The ids of each query and passage that match."""
    with qrels.open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [(row["query-id"], row["corpus-id"]) for row in rows if int(row["score"])]


class CorpusKey(AnswerKey):
    """A pair that the qrels do not list is no match."""

    def __init__(self, folder: Path) -> None:
        passages, queries = (texts_in(folder / f"{name}.jsonl.gz") for name in ("corpus", "queries"))
        self.queries_of: dict[str, list[str]] = {letters(text): [] for text in passages.values()}
        self._passages_of = defaultdict[str, set[str]](set)
        for query, passage in matches_in(folder / "qrels/train.tsv"):
            self.queries_of[letters(passages[passage])].append(queries[query])
            self._passages_of[letters(queries[query])].add(letters(passages[passage]))

    def look_up(self, question: str) -> tuple[Key, bool] | None:
        found = next(((a, b) for a, b in readings(question) if b in self.queries_of), None)
        return found and (found, found[1] in self._passages_of[found[0]])


class ReplayingWriter(SimulatedTeacher):
    """It writes a passage's recorded queries, and says that it has none for any other."""

    _key: CorpusKey

    async def _reply(self, body: dict[str, Any]) -> Any:
        question = body["messages"][-1]["content"]
        if not question.startswith("Passage: "):
            return await super()._reply(body)
        passage = letters(question.removeprefix("Passage: ").partition("\n")[0])
        return billed(body, "\n".join(self._key.queries_of.get(passage) or ["I have no query for it."]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("folder", type=Path, help="in BEIR's layout")
    parser.add_argument("--error-rate", type=float, default=0.03)
    given = parser.parse_args()
    with ReplayingWriter(CorpusKey(given.folder), Conditions(error_rate=given.error_rate)) as server:
        print(f"{server.origin}/v1", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
