"""Whether a template's wording asks for a reply in JSON, and the shape of that reply."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pairwright.core.scores import REASON_KEYS

Schema = dict[str, Any]

ASKS_FOR_JSON = re.compile(
    r"(?<!not )(?<!n't )(?<!never )\b"
    r"(?:reply|respond|response|answer|return|output|produce|emit|write|give)\b"
    r"(?:(?!\b(?:no|not|never|without)\b)[^.\n]){0,60}\bjson\b"
    r"|\bjson\b[ -](?:only|reply|response|output|answer)\b"
    r"|(?<!不要)(?<![不别勿])(?:回答|回复|返回|输出|给出)[^。\n不别勿]{0,20}json"
    r"|(?<!不要)(?<!不要使)(?<![不别勿])[用以按][^。，\n]{0,8}json[^。，\n]{0,12}(?:回答|回复|返回|输出|给出|作答)",
    re.IGNORECASE,
)
_PLAIN_VERDICT = re.compile(
    r"(?:is|are|final)? ?(?:a |the )?(?:match(?:es|ed|ing)?|same|duplicates?|answer|verdict|label|decision)"
    r"|(?:是否)?(?:匹配|相同)|答案|结论"
)
_VERDICT = re.compile(
    r"match|same|similar|duplicate|equivalent|relevant|entail|paraphrase|answer|verdict|label|decision|result"
    r"|output|predict|judge?ment|conclusion|class|匹配|相同|相似|相关|一致|同一|答案|回答|结果|结论|判断|判定|标签"
)
_GRADE = re.compile(r"grade|score|rating|similarity|分")
_DENIAL = re.compile(
    r"\b(?:not|no|non)\b|mismatch|differ|distinct|(?:dis|ir|un|non)(?:sim|rel|match|dup)|[不非无]"
)
_ENTRY = re.compile(r"""["'“]([^"'”\n]+)["'”]\s*[:：]\s*(\[[^\]]*\]|"[^"]*"|[^,，}\n]*)""")


def verdict_rank(key: str, *, graded: bool) -> int | None:
    """How plainly a key names the answer: 0 as in `match`, 1 as in `same_product`, else None."""
    name = _words(key)
    if is_denial(key):
        return None
    if _PLAIN_VERDICT.fullmatch(name) or (graded and _GRADE.search(name)):
        return 0
    return 1 if _VERDICT.search(name) and not _GRADE.search(name) else None


def is_denial(key: str) -> bool:
    """Whether "yes" under this key would mean no match."""
    return bool(_DENIAL.search(_words(key)))


def _words(key: str) -> str:
    return re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", key).lower().strip()


@dataclass(frozen=True)
class JsonShape:
    properties: dict[str, Schema]
    """From the example in the template. Empty if it shows none."""
    verdict_key: str | None

    @property
    def has_reason(self) -> bool:
        return any(key.lower() in REASON_KEYS for key in self.properties)

    def response_format(self, *, with_reason: bool) -> dict[str, Any]:
        """The parameter that makes a server keep to this shape."""
        if not self.verdict_key:
            return {"type": "json_object"}
        reason = {"reason": {"type": "string"}} if with_reason and not self.has_reason else {}
        schema = _object(reason | self.properties)
        return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": schema}}

    def reply(self, word: str, label: float | str) -> str:
        """The answer to a few-shot example."""
        key = self.verdict_key or "answer"
        kind = self.properties.get(key, {}).get("type")
        return json.dumps(
            {key: {"boolean": bool(label), "number": label}.get(kind or "", word)}, ensure_ascii=False
        )


def json_shape(wording: str, words: Collection[str], labels: Collection[float | str]) -> JsonShape | None:
    """None unless the wording asks for JSON. One that only shows its input as JSON does not."""
    asks, graded = bool(ASKS_FOR_JSON.search(wording)), len(labels) > 2 and not _are_names(labels)
    for properties in reversed(list(map(_properties, objects_in(wording)))):
        ranks = {key: rank for key in properties if (rank := verdict_rank(key, graded=graded)) is not None}
        key = min(ranks, key=ranks.__getitem__, default=None)
        if key and (asks or (ranks[key] == 0 and "json" in wording.lower()) or _is_flag(properties[key])):
            return JsonShape(properties | {key: _verdict_schema(properties[key], words, labels)}, key)
    return JsonShape({}, None) if asks else None


def _are_names(labels: Collection[float | str]) -> bool:
    return any(isinstance(label, str) for label in labels)


def _is_flag(schema: Schema) -> bool:
    return schema["type"] == "boolean"


def _verdict_schema(shown: Schema, words: Collection[str], labels: Collection[float | str]) -> Schema:
    if _is_flag(shown) and set(labels) == {0, 1}:
        return shown
    if shown["type"] == "number" and not _are_names(labels):
        return {"type": "number", "enum": sorted(labels)}
    return {"type": "string", "enum": list(words)}


def objects_in(text: str) -> Iterator[str]:
    """Each outermost pair of braces."""
    depth = start = 0
    for brace in re.finditer("[{}]", text):
        start = start if depth else brace.start()
        if brace[0] == "}" and depth == 1:
            yield text[start : brace.end()]
        depth = max(depth + (1 if brace[0] == "{" else -1), 0)


def _properties(example: str) -> dict[str, Schema]:
    """People also write what is no JSON, such as {"match": true or false, "why": <a sentence>}."""
    with suppress(ValueError):
        content = json.loads(example)
        if content.get("type") == "object" and isinstance(listed := content.get("properties"), dict):
            return {key: _declared(each) for key, each in listed.items()}
        return _schema_of(content)["properties"]
    return {key: _schema_of_sketch(value) for key, value in _ENTRY.findall(example)}


def _declared(schema: Any) -> Schema:
    """A property of a JSON Schema, cut down to what every server can enforce."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    return _schema_of_sketch("[" if kind == "array" else str(kind))


def _schema_of(value: Any) -> Schema:
    if isinstance(value, dict):
        return _object({key: _schema_of(each) for key, each in value.items()})
    if isinstance(value, list):
        return {"type": "array", "items": _schema_of(value[0] if value else "")}
    return _schema_of_sketch(json.dumps(value))


def _schema_of_sketch(sketch: str) -> Schema:
    if sketch.startswith("["):
        return _schema_of([])
    if re.match(r"<?(?:true|false|bool)", sketch, re.IGNORECASE):
        return {"type": "boolean"}
    is_number = re.match(r"<?(?:-?\d|number|float|int)", sketch, re.IGNORECASE)
    return {"type": "number" if is_number else "string"}


def _object(properties: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
