"""Every stored format, with its newest version. All other code knows only that version.

An older one is brought up to it here, in memory: opening writes nothing. To change a format, raise its
version, add the step from the one before, and add a sample to `tests/stored`.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from pairwright.core.errors import InputError
from pairwright.storage.atomic import JOURNAL, write_text

VERSIONS = {
    "matcher.json": 3,
    "export.json": 1,
    "network.json": 2,
    "head.json": 1,
    "cascade.json": 2,
    "features.json": 2,
    "contrasts.json": 1,
    "rivals.json": 1,
    "leaderboard.json": 2,
    "prefixes.json": 1,
    "chat_format.json": 1,
    "curves.json": 1,
    "index.json": 4,
    "rounds.json": 1,
    "edits.json": 1,
    "history.json": 3,
    "teaching.json": 1,
    "trials.json": 1,
    "report.json": 1,
    "predictions.parquet": 1,
    ".pairwright.json": 1,
    JOURNAL: 1,
    "result notes": 1,
    "serve log": 1,
    "checkpoint": 1,
    # These two take their own steps, in SQL.
    "ledger.sqlite": 1,
    "annotations.sqlite": 2,
}
"""A kind of format goes by its file's name, where that is fixed."""

Content = dict[str, Any]
Record = TypeVar("Record")


class DamagedFile(InputError):
    pass


def check_version(kind: str, version: float, where: object) -> None:
    if version > VERSIONS[kind]:
        raise InputError(f"{where} has format version {version:g}. Upgrade pairwright to open it.")


def upgrade(kind: str, version: int, content: Content, path: Path) -> Content:
    """The content of the file `path`, in the newest version of its kind."""
    check_version(kind, version, path)
    for older in range(version, VERSIONS[kind]):
        content = _STEPS[kind, older](content, path.parent)
    return content


def read_record(path: Path, schema: type[Record], kind: str | None = None) -> Record:
    """Open a JSON file of any version. Give `kind` where it is not the file's name."""
    kind = kind or path.name
    try:
        # A file that a later release added is at version 0 in the folders of earlier ones.
        is_absent = (kind, 0) in _STEPS and not path.exists()
        content = {"format_version": 0} if is_absent else json.loads(path.read_bytes())
        content = upgrade(kind, content["format_version"], content, path)
        return TypeAdapter(schema).validate_python(content)
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
        raise DamagedFile(f"{path} is damaged: {' '.join(str(error).split())[:200]}") from None


def dump_record(kind: str, record: BaseModel, indent: int | None = None) -> str:
    """As JSON, with the kind's newest version."""
    content = {"format_version": VERSIONS[kind], **record.model_dump(mode="json")}
    return TypeAdapter(Content).dump_json(content, indent=indent).decode() + "\n"


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, dump_record(path.name, record, indent=2))


# The steps. Their lists describe what was released, so they never grow.

_LEXICAL_KINDS = ("bm25", "tfidf", "levenshtein", "jaccard", "vsm", "simhash", "wordvec")
_INDEX_PARTS = (
    "vectors.npy", "graph.usearch", "intent_rows.npy", "intent_weights.npy", "retriever", "reranker",
    "unanswerable.jsonl", "unanswerable.npy", "retired.jsonl",
)  # fmt: skip


def _matcher_from_1(content: Content, folder: Path) -> Content:
    """It keeps its scores: it answers for any text, and a lexical one counts the names of fields."""
    content = {"dev_hashes": []} | content | {"fails_unknown_texts": bool(content.get("fails_unknown_texts"))}
    if content["kind"] in _LEXICAL_KINDS:
        content["options"] = {"field_names": True} | content.get("options", {})
    return content


def _network_from_1(content: Content, folder: Path) -> Content:
    return content | {"vocabulary": {"letters": ""} | content["vocabulary"]}


def _index_from_1(content: Content, folder: Path) -> Content:
    """Its parts are those that lie there. It marks no match as doubtful unless it has the threshold."""
    if content.get("parts"):
        return content
    documents = folder / "documents.jsonl"
    return content | {
        "doubt_threshold": content.get("doubt_threshold"),
        "documents": len(documents.read_bytes().splitlines()) if documents.is_file() else 0,
        "parts": [documents.name, *(name for name in _INDEX_PARTS if (folder / name).exists())],
    }


def _adding(**defaults: Any) -> Callable[[Content, Path], Content]:
    return lambda content, folder: defaults | content


_STEPS = {
    ("matcher.json", 1): _matcher_from_1,
    ("matcher.json", 2): _adding(never_match=[], never_match_in_near_copies=[]),
    ("network.json", 1): _network_from_1,
    ("cascade.json", 1): _adding(reuses_dev=False),
    ("features.json", 1): _adding(comparisons=[]),
    ("leaderboard.json", 1): _adding(plan=[], estimated_seconds=None, milliseconds=None),
    ("index.json", 1): _index_from_1,
    ("index.json", 2): _adding(never_match=[]),
    ("index.json", 3): _adding(holds="catalogue", fusion="ranks"),
    ("history.json", 1): _adding(catalogue={}, wrong=[]),
    ("history.json", 2): _adding(edits=[], never_match=[]),
    # It was trained and calibrated without prefixes, whatever its model has.
    ("prefixes.json", 0): _adding(default="", query="", document=""),
    # It learned to answer inside an open <think> block.
    ("chat_format.json", 0): _adding(closes_thinking=False),
}
"""Each leads from a kind's version to the next."""


# A folder without an inventory. The first release wrote none, and a later folder may lose it in a copy.

_FIRST_RELEASE_NAMES = re.compile(
    r"(matcher|index|corpus|shares|words|prompt|cascade|export|curves|network|head|modules|added_tokens|vocab"
    r"|(|adapter_|generation_|tokenizer_|sentence_bert_)config|config_sentence_transformers|tokenizer"
    r"|special_tokens_map|model\.safetensors\.index)\.json"
    r"|(model(-\d+-of-\d+)?|adapter_model|network|head)\.safetensors"
    r"|(vectors|mean|kernel|intent_rows|intent_weights)\.npy|(vocab|merges)\.txt"
    r"|(spiece|tokenizer|sentencepiece\.bpe)\.model|model\.onnx|curves\.svg|chat_template\.jinja"
    r"|documents\.jsonl|graph\.usearch|encoder|student|teacher|retriever|reranker|\d_[A-Z]\w+"
)
_LATER_NAMES = re.compile(
    r"(features|contrasts|rivals|leaderboard|prefixes|chat_format)\.json|features\.npz|trees\.txt"
    r"|unanswerable\.(jsonl|npy)|retired\.jsonl|features|bi|cross|base|lexical|saved-\d+"
)
_TUNING_REPORT = ("report.json", "report.md", "report.html")


def is_part_name(name: str) -> bool:
    return bool(_FIRST_RELEASE_NAMES.fullmatch(name) or _LATER_NAMES.fullmatch(name))


def parts_by_name(folder: Path) -> dict[str, bool]:
    """The paths of what is saved there, and whether each counts as unedited: only the first release's do."""
    names = [path.relative_to(folder) for path in _named_like_parts(folder)]
    parts = {name.as_posix(): not any(map(_LATER_NAMES.fullmatch, name.parts)) for name in names}
    manifest = folder / "matcher.json"
    if manifest.is_file() and b'"tuned_on_pairs"' in manifest.read_bytes():
        parts |= dict.fromkeys(_TUNING_REPORT, True)
    return parts


def _named_like_parts(folder: Path) -> list[Path]:
    found = [path for path in folder.iterdir() if is_part_name(path.name)]
    subfolders = [path for path in found if path.is_dir() and not path.is_symlink()]
    return found + [path for each in subfolders for path in _named_like_parts(each)]
