"""A corpus of passages: a table, BEIR's files, or a folder of text and Markdown."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.storage.inventory import INVENTORY
from pairwright.tables.columns import Columns, find_columns, listing
from pairwright.tables.formats.prose import DOCUMENT_ENDINGS, MARKDOWN_ENDINGS, reading_length, sections_of
from pairwright.tables.formats.text import extension, open_text
from pairwright.tables.ids import id_column, id_text
from pairwright.tables.listing import open_list
from pairwright.tables.names import INTENT_NAMES, plain_name, usual_column
from pairwright.tables.reader import Source, display_name, encoding_of, peek_table
from pairwright.tables.schema import list_schema
from pairwright.tables.similar import ANSWER_NAMES, bare_name, names_similar_questions
from pairwright.tables.table import Table, cell_text, clean_text

_PASSAGE_NAMES = (
    "passage", "passagetext", "chunk", "chunktext", "pagecontent", "document", "paragraph", "abstract",
    "段落", "正文", "文档",
)  # fmt: skip
_TEXT_NAMES = ("text", *_PASSAGE_NAMES, "content", "contents", "body", "文本", "内容")
_TITLE_NAMES = ("title", "heading", "标题")
_ID_NAMES = ("passageid", "chunkid", "pid", "corpusid", "docid", "documentid", "docno")
_SOURCE_NAMES = (
    "source", "url", "path", "file", "filename", "来源", "出处", "metadatasource", "metadataurl",
)  # fmt: skip
_LONGEST_QUESTIONS, _SHORTEST_STATEMENTS = 200, 60
"""Their mean `reading_length`."""
_SHARE_OF_STATEMENTS = 0.8
_ROWS_FOR_A_GUESS = 1000


@dataclass(frozen=True, slots=True)
class Passage:
    id: str
    text: str
    title: str = ""
    source: str = ""
    """Where a person finds it, such as `guide.md:12`."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Its row."""
    file: str = ""
    """In a folder of documents, the one that it is a part of."""

    @property
    def content(self) -> str:
        """What is searched, and what a model reads."""
        return f"{self.title}\n{self.text}".strip() if self.title else self.text


def read_corpus(source: Source, columns: Columns | None = None) -> list[Passage]:
    """No passage is empty, and no two have the same id."""
    given, source = columns or Columns(), beir_file(source, "corpus")
    if is_prose(source):
        passages = list(_from_documents(Path(str(source)), given))
    else:
        passages = _from_table(open_list(source, given, second=True), given)
    if not passages:
        raise InputError(f"{display_name(source)} holds no texts.")
    return passages


def whole_files(passages: Sequence[Passage]) -> list[Passage]:
    """Each document of a folder, as one passage."""
    texts = defaultdict[str, list[str]](list)
    for each in passages:
        texts[each.file].append(each.content)
    return [Passage(name, "\n".join(parts), source=name, file=name) for name, parts in texts.items() if name]


def beir_file(source: Source, *names: str) -> Source:
    """BEIR's folder stands for its file of one of these names. Any other source stays as it is."""
    if not isinstance(source, str | os.PathLike):
        return source
    endings = (".jsonl", ".jsonl.gz", ".tsv", ".tsv.gz", ".parquet")
    files = (os.path.join(source, name + ending) for name in names for ending in endings)  # noqa: PTH118
    return next(filter(os.path.isfile, files), source)


def holds_passages(source: Source, columns: Columns | None) -> bool:
    """Whether it is plainly a corpus, and no catalogue of questions."""
    given = columns or Columns()
    if is_prose(source):
        return True
    table = peek_table(source, replace(given, text_b=None), lone_texts=True)
    is_faq = any(bare_name(each) in ANSWER_NAMES or names_similar_questions(each) for each in table.columns)
    if is_faq or given.fields or given.label or usual_column(table.columns, INTENT_NAMES):
        return False
    if not (
        column := usual_column(table.columns, [plain_name(given.text_a)] if given.text_a else _TEXT_NAMES)
    ):
        return False
    is_named = Path(table.name).name.lower().startswith(("corpus.", "passages."))
    is_titled = usual_column(table.columns, _TITLE_NAMES) not in (None, column)
    if is_named or is_titled or "_id" in table.columns or plain_name(column) in _PASSAGE_NAMES:
        return True
    texts = [cell_text(table.name, *each, column) for each in islice(table.rows(), _ROWS_FOR_A_GUESS)] or [""]
    are_statements = mean(text.endswith((".", "。")) for text in texts) >= _SHARE_OF_STATEMENTS
    return mean(map(reading_length, texts)) > (_SHORTEST_STATEMENTS if are_statements else _LONGEST_QUESTIONS)


def is_prose(source: Source) -> bool:
    """A lone `.txt` file is a table, with a text on each line."""
    if not isinstance(source, str | os.PathLike):
        return False
    return os.path.isdir(source) or extension(Path(source)) in MARKDOWN_ENDINGS  # noqa: PTH112


def _from_table(table: Table, given: Columns) -> list[Passage]:
    name, rows, texts = table.name, list(table.rows()), _text_columns(table, given)
    others = [each for each in table.columns if each not in texts]
    title, origin = usual_column(others, _TITLE_NAMES), usual_column(others, _SOURCE_NAMES)
    key = id_column(table, given, right=True)
    if not key and (usual := usual_column(others, _ID_NAMES)):  # A document's id may recur in its passages.
        key = usual if len({id_text(name, *each, usual) for each in rows}) == len(rows) else None
    if set(others) - {key, title, origin}:
        log.info(f"{name}: the passages are read from {listing([*filter(None, [title]), *texts])}.")
    passages, first_rows, empty, repeats, file = (
        dict[str, Passage](),
        dict[str, object](),
        [],
        [],
        Path(name).name,
    )
    for number, row in rows:
        text = "\n".join(filter(None, (cell_text(name, number, row, each) for each in texts)))
        heading = cell_text(name, number, row, title) if title else ""
        if not (text or heading):
            empty.append(number)
            continue
        if not (own := id_text(name, number, row, key) if key else f"{heading}\n{text}".strip()):
            raise InputError(f"{name}, row {number}: '{key}' is empty.")
        place = row.get(origin) if origin else None
        source = clean_text(place) if isinstance(place, str) else ""
        passage = Passage(own, text, heading, source or f"{file}, row {number}", row)
        if (first := passages.setdefault(own, passage)) is passage:
            first_rows[own] = number
        elif first.content == passage.content:
            repeats.append(number)
        else:
            raise InputError(
                f"{name}, row {number}: row {first_rows[own]} has the '{key}' '{own}' too. Each passage "
                "needs its own id. Name another column with --id."
            )
    for numbers, cause in ((empty, "with no text"), (repeats, "with a passage that came before")):
        if numbers:
            log.warning(f"{name}: left out {counted(len(numbers), 'row')} {cause}, such as row {numbers[0]}.")
    return list(passages.values())


def _text_columns(table: Table, given: Columns) -> Sequence[str]:
    if given.fields:
        raise InputError("Passages are texts, so they take no --fields. --text-a and --text-b name columns.")
    flag, wanted = ("--text-b", given.text_b) if given.text_b else ("--text-a", given.text_a)
    if named := find_columns(table.name, table.columns, flag, wanted, strict=bool(given.text_b)):
        return named
    if usual := usual_column(table.columns, _TEXT_NAMES):
        return [usual]
    return list_schema(table, given, second=True).roles.texts


def _from_documents(root: Path, given: Columns) -> Iterator[Passage]:
    for path in _documents_in(root) if root.is_dir() else [root]:
        name = path.relative_to(root).as_posix() if root.is_dir() else path.name
        with open_text(path, encoding_of(path, given)) as stream:
            content = stream.read()
        if "\0" in content:
            raise InputError(f"{path} is not plain text. If it is, name its encoding with --encoding.")
        sections = list(sections_of(content, is_markdown=extension(path) in MARKDOWN_ENDINGS))
        for each in sections:
            key = name if len(sections) == 1 and not each.title else f"{name}#{each.anchor}"
            row = {"title": each.title, "text": each.text}
            yield Passage(key, each.text, each.title, f"{name}:{each.line}", row, name)


def _documents_in(root: Path) -> list[Path]:
    """Hidden files are skipped, and so is what pairwright wrote there, such as this corpus's own index."""

    def fail(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    files, links = list[Path](), list[Path]()
    for folder, subfolders, names in os.walk(root, onerror=fail):
        inner = [Path(folder, each) for each in subfolders if not each.startswith(".")]
        links += filter(Path.is_symlink, inner)
        subfolders[:] = [each.name for each in inner if not (each / INVENTORY).exists()]
        files += [Path(folder, each) for each in names if not each.startswith(".")]
    documents = sorted((each for each in files if extension(each) in DOCUMENT_ENDINGS), key=Path.as_posix)
    if not documents:
        raise InputError(f"{root} holds no .md or .txt files, and no corpus.jsonl.")
    if others := sorted(set(files) - set(documents)):
        log.warning(
            f"{root}: only text and Markdown are read. Left out: {counted(len(others), 'file')}, such as "
            f"{others[0].relative_to(root)}."
        )
    for link in links:
        log.warning(f"{link} is a link to a folder, so it is left out.")
    return documents
