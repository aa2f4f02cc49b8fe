"""Rasa's training data in YAML, as a catalogue of texts and intents."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.tables.formats.text import open_text
from pairwright.tables.table import Notice, Row, Table

_ENTITY = re.compile(r"\[([^][]+)](?:\([^()]+\)|\{[^{}]+}|\[\{[^][]+}])")


def rasa_table(path: Path, encoding: str) -> Table:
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
    note = f"{path}: only intents are read, and not synonyms, regular expressions or lookup tables."
    notices = [Notice(note)] if len(intents) < len(items) else []
    return Table(str(path), ["text", "intent"], lambda: iter(rows), notices=notices)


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
