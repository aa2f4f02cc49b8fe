"""Formats whose rows carry their own names: JSON, JSON Lines, Parquet, and Rasa's YAML."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError, first_line
from pairwright.core.records import Field
from pairwright.tables.formats.text import extension, open_bytes, open_text, read_lines
from pairwright.tables.results import LEFT, RIGHT
from pairwright.tables.table import FEWEST_ROWS_IN_BULK, MAX_ROW_CHARACTERS, Row, RowsInBulk, Table

_DEDUPE_LABELS = {"match": 1, "distinct": 0}
_DEDUPE_START = re.compile(r'\W*"(match|distinct)"\s*:\s*\[')
_HALF_A_CHARACTER = re.compile(r"\\u[dD][89a-fA-F]")
_DOCUMENT_START = re.compile(r'\[\s*[\[{\]]|[\[{]\s*\n|\{\s*"[^"]*"\s*:\s*\[\s*\{')
_MOST_LEVELS = 50
_ENTITY = re.compile(r"\[([^][]+)](?:\([^()]+\)|\{[^{}]+}|\[\{[^][]+}])")

Values = Callable[[], Iterator[tuple[int, Any]]]


class _SpelledFloat(float):
    """Its text is the file's, such as 1.50."""

    def __init__(self, spelling: str) -> None:
        self._spelling = spelling

    def __str__(self) -> str:
        return self._spelling


def json_table(path: Path, encoding: str, *, lone_texts: bool, as_spelled: bool = False) -> Table:
    parse_float = _SpelledFloat if as_spelled else None
    values: Values = partial(_lines, path, encoding, parse_float)
    unread = None
    if _is_one_document(path, encoding):
        items, unread = _document(path, encoding, lone_texts, parse_float)
        values = partial(enumerate, items, 1)

    def rows() -> Iterator[tuple[int, Row]]:
        for number, value in values():
            if isinstance(value, list) and len(value) in (2, 3):
                value = dict(zip(("text_a", "text_b", "label"), value, strict=False))
            elif isinstance(value, str) and lone_texts:
                value = {"text": value}
            if not isinstance(value, dict):
                wanted = "a text" if lone_texts else "the two texts"
                raise InputError(f"{path}, row {number}: expected a JSON object with {wanted}.")
            yield number, value

    columns = list({key: None for _, row in rows() for key in row})
    if not columns:
        raise InputError(f"{path} is empty.")
    return Table(str(path), columns, rows, unread)


def _is_one_document(path: Path, encoding: str) -> bool:
    """The extension does not tell: JSON Lines are often named .json."""
    with open_text(path, encoding) as text:
        lines = (line.lstrip("\ufeff") for line in iter(partial(text.readline, MAX_ROW_CHARACTERS), ""))
        head = list(islice(filter(str.strip, lines), 2))
    if len(head) < 2:
        return bool(head) and (extension(path) == ".json" or bool(_DOCUMENT_START.match(head[0].lstrip())))
    try:
        json.loads(head[0])
    except (ValueError, RecursionError):
        cut = head[0].rstrip().endswith((",", "[")) or len(head[0]) == MAX_ROW_CHARACTERS
        return bool(_DOCUMENT_START.match("".join(head).lstrip())) or (cut and extension(path) == ".json")
    return False


def _parse(text: str, path: Path, line: int | None, parse_float: type[float] | None) -> Any:
    """`line` is None for a whole file."""
    place = f"{path}, row {line}" if line else str(path)
    try:
        value = json.loads(text, parse_float=parse_float)
        if text.count("[") + text.count("{") > _MOST_LEVELS and _is_too_deep(value):
            raise RecursionError
        if _HALF_A_CHARACTER.search(text):
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, row {line or error.lineno}: not valid JSON ({error.msg}).") from None
    except UnicodeEncodeError as error:
        near = ascii(error.object[max(error.start - 20, 0) : error.end])
        raise InputError(f"{place}: a character is cut in half, at {near}.") from None
    except RecursionError:
        raise InputError(f"{place}: the JSON is nested more than {_MOST_LEVELS} levels deep.") from None
    except ValueError:
        digits = sys.get_int_max_str_digits()
        raise InputError(f"{place}: a number has more than {digits:,} digits. Put it in quotes.") from None
    return value


def _is_too_deep(value: Any) -> bool:
    """Parsing allows more levels than writing does."""
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(_MOST_LEVELS):
        inner = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        level = [item for item in inner if isinstance(item, list | dict)]
    return bool(level)


def _lines(path: Path, encoding: str, parse_float: type[float] | None) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if content := line.strip():
            yield number, _parse(content, path, number, parse_float)


def _document(
    path: Path, encoding: str, lone_texts: bool, parse_float: type[float] | None
) -> tuple[list[Any], str | None]:
    """The rows, and what else the file holds."""

    def holds_rows(value: Any) -> bool:
        return isinstance(value, list) and any(isinstance(item, list | dict) for item in value)

    with open_text(path, encoding) as text:
        document = _parse(text.read().removeprefix("\ufeff"), path, None, parse_float)
    if isinstance(document, list) and (lone_texts or not document or holds_rows(document)):
        return document, None
    if not isinstance(document, dict):
        return [document], None
    if _holds_columns(document):
        rows = [dict(zip(document, row, strict=True)) for row in zip(*document.values(), strict=True)]
        return rows, "its layout"
    lists = [value for value in document.values() if holds_rows(value) or len(document) == 1]
    if len(lists) > 1:
        raise InputError(f"{path} holds {len(lists)} lists. Save the one with the texts on its own.")
    if not lists or not isinstance(lists[0], list):
        return [document], None
    return lists[0], "the other keys of its JSON object" if len(document) > 1 else "the key above its rows"


def _holds_columns(document: dict[str, Any]) -> bool:
    """As Argilla's `to_dict` gives them."""
    lengths = {len(value) if isinstance(value, list) else None for value in document.values()}
    return "id" in document and len(document) > 1 and len(lengths) == 1 and None not in lengths


def parquet_table(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from pairwright.tables.blocks import Block

    def read(what: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
        with open_bytes(path) as stream:
            try:
                yield from what(pq.ParquetFile(stream))
            except pa.ArrowException as error:
                raise InputError(f"{path} is not a readable Parquet file: {first_line(error)}") from error

    def rows(file: Any) -> Iterator[tuple[int, Row]]:
        return enumerate((row for batch in file.iter_batches(4096) for row in batch.to_pylist()), 1)

    def blocks(file: Any) -> Iterator[Block]:
        first = 1
        for batch in file.iter_batches():
            yield Block.of_arrow(str(path), batch, first)
            first += len(batch)

    ((columns, count),) = read(lambda file: iter([(file.schema_arrow.names, file.metadata.num_rows)]))
    reader = partial(read, rows)
    return Table(
        str(path),
        columns,
        reader if count < FEWEST_ROWS_IN_BULK else RowsInBulk(reader, partial(read, blocks)),
    )


def dedupe_table(path: Path, encoding: str) -> Table | None:
    """The training file of dedupe: lists of pairs of records, under `match` and `distinct`. Else None."""
    with open_text(path, encoding) as stream:
        if not _DEDUPE_START.match(start := stream.read(200).removeprefix("\ufeff")):
            return None
        text = start + stream.read()
    try:
        # It writes a tuple or a set as an object with `__class__` and `__value__`.
        lists = json.loads(text, parse_float=str, object_hook=lambda each: each.get("__value__", each))
    except (ValueError, RecursionError):  # The reader of JSON names the fault.
        return None
    if not isinstance(lists, dict) or lists.keys() != _DEDUPE_LABELS.keys():
        return None
    rows, names = list[Row](), Row()
    for key, pairs in lists.items():
        for number, pair in enumerate(pairs if isinstance(pairs, list) else [pairs], 1):
            if not (isinstance(pair, list) and [type(each) for each in pair] == [dict, dict]):
                raise InputError(f"{path}: item {number} under '{key}' is not a pair of records.")
            names |= pair[0] | pair[1]
            cells = {
                side + name: each[name]
                for side, each in zip((LEFT, RIGHT), pair, strict=True)
                for name in each
            }
            rows.append(cells | {"label": _DEDUPE_LABELS[key]})
    columns = [*(side + name for side in (LEFT, RIGHT) for name in names), "label"]
    fields = tuple(map(Field.named, names))
    return Table(str(path), columns, lambda: enumerate(rows, 1), fields=fields, from_dedupe=True)


def rasa_table(path: Path, encoding: str) -> Table:
    """Its training data, as a catalogue of texts and intents."""
    import yaml

    with open_text(path, encoding) as text:
        try:
            # Nodes keep their line numbers, and every value stays text, even an intent named `yes`.
            root = yaml.compose(text.read(), yaml.BaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{path}, row {mark.line + 1}" if mark else path
            raise InputError(f"{place}: not valid YAML ({getattr(error, 'problem', error)}).") from None
        except RecursionError:
            raise InputError(f"{path}: the YAML is nested too deeply to read.") from None
    items = _items(_keys(root).get("nlu"))
    intents = [item for item in items if "intent" in _keys(item)]
    rows = [row for item in intents for row in _examples(path, item)]
    if not rows:
        raise InputError(
            f"{path}: YAML is read only in Rasa's format, with intents and their examples under `nlu`. "
            "Save other data as CSV or JSON."
        )
    table = Table(str(path), ["text", "intent"], lambda: iter(rows))
    note = f"{path}: only intents are read, and not synonyms, regular expressions or lookup tables."
    return table.with_notice(note) if len(intents) < len(items) else table


def _keys(node: Any) -> dict[str, Any]:
    is_mapping = node is not None and node.id == "mapping"
    return {key.value: value for key, value in node.value if key.id == "scalar"} if is_mapping else {}


def _items(node: Any) -> list[Any]:
    return node.value if node is not None and node.id == "sequence" else []


def _examples(path: Path, item: Any) -> Iterator[tuple[int, Row]]:
    def scalar(node: Any, what: str) -> str:
        if node is None or node.id != "scalar":
            raise InputError(f"{path}, row {(node or item).start_mark.line + 1}: expected {what}.")
        return node.value

    intent = scalar(_keys(item)["intent"], "an intent's name")
    examples: Any = _keys(item).get("examples")
    texts = [
        (each.start_mark.line + 1, scalar(_keys(each).get("text", each), "an example's text"))
        for each in _items(examples)
    ]
    if not texts:
        lines = scalar(examples, "the intent's examples").split("\n")
        for number, line in enumerate(map(str.strip, lines), examples.start_mark.line + 2):
            if line.startswith("-"):
                texts.append((number, line[1:]))
            elif line and not line.startswith("#"):
                raise InputError(f"{path}, row {number}: an example must start with '- '.")
    for number, text in texts:
        yield number, {"text": _ENTITY.sub(r"\1", text).strip(), "intent": intent}
