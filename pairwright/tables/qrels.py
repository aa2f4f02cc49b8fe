"""Queries with ids, and qrels: the judgements of which passages answer them."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.tables.columns import Columns, find_column, listing
from pairwright.tables.corpus import Passage, beir_file
from pairwright.tables.formats.text import extension, read_lines
from pairwright.tables.ids import KnownIds, id_column, id_text
from pairwright.tables.labels import label_text
from pairwright.tables.listing import open_list
from pairwright.tables.names import GRADE_NAMES, usual_column
from pairwright.tables.reader import Source, encoding_of, open_table
from pairwright.tables.schema import list_schema
from pairwright.tables.table import Table, cell_number

Qrels = dict[str, dict[str, int]]
"""For each query's id, its judged passages' ids with their grades. 0 is no match."""

_QUERY_IDS = ("queryid", "qid", "questionid", "topicid")
_QUERY_NAMES = (*_QUERY_IDS, "topic", "query", "question", "问题", "查询", "text")
_PASSAGE_NAMES = (
    "corpusid", "docid", "passageid", "pid", "documentid", "docno", "chunkid", "match", "passage", "document",
    "doc", "段落", "文档",
)  # fmt: skip
_GRADE_NAMES = ("relevance", "rel", "label", "标签", "相关度", *GRADE_NAMES)
_WITHOUT_A_HEADER = {
    2: ["query_id", "doc_id"],
    3: ["query_id", "doc_id", "relevance"],
    4: ["query_id", "iteration", "doc_id", "relevance"],
}
_WORDS = {"true": 1, "yes": 1, "是": 1, "false": 0, "no": 0, "否": 0}


def read_queries(source: Source, columns: Columns | None = None) -> dict[str, str]:
    """Each id with its text. Without a column of ids, a text is its own id."""
    given = columns or Columns()
    table = open_list(beir_file(source, "queries"), given)
    key = id_column(table, given, right=False) or usual_column(table.columns, _QUERY_IDS)
    side = list_schema(table, replace(given, id=key), second=False).side
    queries, empty = dict[str, str](), []
    for number, row in table.rows():
        if not (text := side.read(table.name, number, row)[0]):
            empty.append(number)
        elif not (own := id_text(table.name, number, row, key) if key else text):
            raise InputError(f"{table.name}, row {number}: '{key}' is empty.")
        elif queries.setdefault(own, text) != text:
            raise InputError(f"{table.name}, row {number}: another query has the '{key}' '{own}' too.")
    if not queries:
        raise InputError(f"{table.name} holds no texts.")
    if empty:
        log.warning(
            f"{table.name}: left out {counted(len(empty), 'row')} with no text, such as row {empty[0]}."
        )
    return queries


def read_qrels(
    source: Source, queries: Mapping[str, str], passages: Sequence[Passage], columns: Columns | None = None
) -> Qrels:
    """Only for these queries, and in their order. A passage that the corpus lacks stays in, as a miss.

    A document's name stands for all its passages.
    """
    table = _open(source, columns or Columns())
    query_ids, passage_ids = _Names(queries), _Names({each.id: each.text for each in passages})
    files, parts = _file_names(passages), defaultdict[str | None, list[str]](list)
    for each in passages:
        parts[each.file].append(each.id)
    qrels, other_queries, unknown, known = Qrels(), dict[str, str](), dict[str, str](), 0
    for place, query, passage, grade in _judgements(table, columns or Columns()):
        if not (asked := query_ids.find(query, place)):
            other_queries.setdefault(query, place)
            continue
        one = passage_ids.find(passage, place)
        if found := [one] if one else parts[files.find(passage, place)]:
            known += 1
        else:
            unknown.setdefault(passage, place)
        for key in found or [passage]:
            if (before := qrels.setdefault(asked, {}).setdefault(key, grade)) != grade:
                raise InputError(f"{place}: this pair has the grade {grade}, but {before} in an earlier row.")
    for lacking, what, is_usable in ((other_queries, "queries' file", qrels), (unknown, "corpus", known)):
        if lacking and not is_usable:
            name, place = next(iter(lacking.items()))
            raise InputError(f"{place}: the {what} has no '{name}', nor any other that is named there.")
    if not any(grade > 0 for grades in qrels.values() for grade in grades.values()):
        raise InputError(f"{table.name} calls no passage relevant.")
    for lacking, what in (
        (other_queries, "Judged queries that are not in the queries' file, and are left out"),
        (unknown, "Judged passages that are not in the corpus, and cannot be found"),
    ):
        if lacking:
            name, place = next(iter(lacking.items()))
            log.warning(f"{what}: {len(lacking):,}, such as '{name}' ({place}).")
    return {key: qrels[key] for key in queries if key in qrels}


def judges_files(source: Source, passages: Sequence[Passage], columns: Columns | None = None) -> bool:
    """Whether the qrels name whole documents of a folder, and none of their parts."""
    if not passages[0].file:
        return False
    given, files = columns or Columns(), _file_names(passages)
    parts = _Names({each.id: each.text for each in passages})
    named = ((name, place) for place, _, name, _ in _judgements(_open(source, given), given))
    return all(files.find(*each) or not parts.find(*each) for each in named)


def _file_names(passages: Sequence[Passage]) -> "_Names":
    """With or without their endings."""
    return _Names({each.file: each.file.rpartition(".")[0] for each in passages if each.file})


class _Names:
    """Finds an id by any of its spellings, or by its text."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._ids, self._by_text = KnownIds(texts), {text: key for key, text in reversed(list(texts.items()))}

    def find(self, name: str, place: str) -> str | None:
        if len(fitting := self._ids.fitting(name)) > 1:
            raise InputError(f"{place}: '{name}' is ambiguous. {self._ids.doubt(name)}")
        return fitting[0] if fitting else self._by_text.get(name)


def _open(source: Source, given: Columns) -> Table:
    source = beir_file(source, "qrels/test", "test")
    if isinstance(source, str | os.PathLike) and (table := _trec_table(Path(source), given)):
        return table
    return open_table(
        source, Columns(encoding=given.encoding, sheet=given.sheet, header=True), lone_texts=True
    )


def _trec_table(path: Path, given: Columns) -> Table | None:
    """TREC's form has no header, and any white space between its cells."""
    if not path.is_file() or extension(path) in (
        ".parquet",
        ".json",
        ".jsonl",
        ".xlsx",
        ".xlsm",
        ".xls",
        ".ods",
    ):
        return None
    lines = [each for each in enumerate(read_lines(path, encoding_of(path, given)), 1) if each[1].strip()]
    first = lines[0][1] if lines else ""
    separator = next((each for each in "\t," if each in first), None)
    cells = first.split(separator)
    columns = _WITHOUT_A_HEADER.get(len(cells))
    if not columns or cell_number(cells[-1]) is None:
        return None
    rows = [(number, line.strip().split(separator)) for number, line in lines]
    for number, row in rows:
        if len(row) != len(columns):
            raise InputError(f"{path}, row {number}: {counted(len(row), 'field')}, not {len(columns)}.")
    return Table(str(path), columns, lambda: ((n, dict(zip(columns, row, strict=True))) for n, row in rows))


def _judgements(table: Table, given: Columns) -> Iterator[tuple[str, str, str, int]]:
    """Each row's place, query, passage and grade. Without a column of grades, every row is a match."""
    name, columns = table.name, table.columns
    query, passage = usual_column(columns, _QUERY_NAMES), usual_column(columns, _PASSAGE_NAMES)
    if not (query and passage):
        raise InputError(
            f"{name}: cannot tell which columns name the query and the passage. Its columns are "
            f"{listing(columns)}. Name them query-id, corpus-id and score."
        )
    graded = find_column(name, columns, "--label", given.label, strict=True)
    # In what `search` wrote, `score` is the index's own.
    graded = graded or usual_column([c for c in columns if (passage, c) != ("match", "score")], _GRADE_NAMES)
    if not graded and passage != "match" and len(columns) > 2:
        log.warning(f"{name}: every row counts as relevant. If a column has grades, name it with --label.")
    for number, row in table.rows():
        place, ids = f"{name}, row {number}", [id_text(name, number, row, each) for each in (query, passage)]
        if passage == "match" and not ids[1]:
            continue
        if not all(ids):
            raise InputError(f"{place}: '{passage if ids[0] else query}' is empty.")
        cell = label_text(name, number, row, graded) if graded else "1"
        grade = _WORDS.get(cell.casefold(), cell_number(cell))
        if grade is None or grade != int(grade):
            raise InputError(
                f"{place}: '{graded}' holds '{cell}'. A grade is a whole number, such as 0 or 1."
            )
        yield place, ids[0], ids[1], int(grade)
