"""Scores pairs with the ONNX export in this folder. It needs only what requirements.txt lists.

    echo '{"text_a": "How do I pay?", "text_b": "How can I pay?"}' | python score.py

It reads JSON lines, from stdin or the files that you name, and adds `score`, `predicted` and `error` to each.
From Python, call `Model().score(text_a, text_b)`. To port it, check your port against examples.jsonl.
"""

import fileinput
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from pairwright.core.checks import blank_error
from pairwright.core.pair import Pair, Record
from pairwright.core.records import Field, as_records, record_error
from pairwright.core.rules import Rules, ceiling_when_broken
from pairwright.core.scores import Floats
from pairwright.encoders.exported import network_inputs, open_session
from pairwright.matchers.calibration import LEAST_PROBABILITY, log_odds, probabilities_of
from pairwright.matchers.coverage import Alphabet, unknown_error
from pairwright.tables.columns import SideColumns
from pairwright.tables.memory import keys_of
from pairwright.tables.table import clean_text

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or ONNX Runtime reports usage.

import onnxruntime


class Model:
    """A saved matcher: one encoder, or a blend of them."""

    def __init__(self, folder: str | Path = Path(__file__).parent) -> None:
        self.saved = saved = read_json(Path(folder, "matcher.json"))
        self.is_cosine = saved["kind"] == "onnx-bi"
        self.scorer: Blend | Encoder = (Blend if saved["kind"] == "auto" else Encoder)(Path(folder), saved)
        self.classes: list[str] = self.scorer.classes
        self.threshold = 0.5 if saved["threshold"] is None else saved["threshold"]
        if saved["never_match"] or saved["never_match_in_near_copies"]:
            self.rules = Rules(saved["never_match"], saved["never_match_in_near_copies"])

    def score(self, text_a: Any, text_b: Any) -> dict[str, Any]:
        """Raises `ValueError` for a pair that it cannot read."""
        if self.saved["trained_on"].get("fields"):
            return self.verdict(self.scores(pair_of_records(text_a, text_b, self.saved["trained_on"])))
        return self.verdict(self.scores(Pair(text_of(text_a), text_of(text_b))))

    def scores(self, pair: Pair) -> Floats:
        """One score, or a probability for each named class."""
        if self.saved["trained_on"].get("fields"):
            pair = checked_records(pair, self.saved["trained_on"])
        if error := blank_error(pair):
            raise ValueError(error)
        if hasattr(self, "rules") and not self.classes and self.rules.broken_by(pair):
            return np.minimum(self.scorer.scores(pair), ceiling_when_broken(self.threshold))
        return self.scorer.scores(pair)

    def verdict(self, scores: Floats) -> dict[str, Any]:
        score = float(scores[0])
        if self.classes:
            shares = {f"probability_{name}": float(scores[n]) for n, name in enumerate(self.classes)}
            return {"score": score, "predicted": self.classes[scores.argmax()], **shares}
        verdict = {"score": score, "predicted": int(score >= self.threshold)}
        if curve := self.saved["calibration"]:
            logit = curve["slope"] * (log_odds(score) if curve["on_log_odds"] else score) + curve["intercept"]
            verdict["probability"] = probabilities_of(np.array([[logit]])).item()
        return verdict


class Encoder:
    """A cross-encoder gives logits for a pair. A bi-encoder gives a unit vector for each text."""

    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        self.saved, self.prefixes = saved, read_json(folder / "prefixes.json")
        self.classes = read_json(folder / "export.json")["classes"]
        self.session = open_session((folder / "model.onnx").read_bytes(), onnxruntime.SessionOptions())
        self.tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        self.alphabet = Alphabet.of_tokenizer(self.tokenizer, reads_bytes=False)

    def scores(self, pair: Pair) -> Floats:
        a, b = pair.text_a, pair.text_b
        error = unknown_error(pair, self.alphabet.unknown([a, b]))
        if error and self.saved["fails_unknown_texts"]:
            raise ValueError(error)
        if self.saved["kind"] == "onnx-bi":
            return np.array([self.embed(a, "query") @ self.embed(b, "document")])
        return probabilities_of(self.run(a, b))[0]

    def embed(self, text: str, role: str = "default") -> Floats:
        """For a bi-encoder. The role, which may also be "query" or "document", picks the prefix."""
        return self.run(self.prefixes[role] + text)[0]

    def run(self, text: str, second: str | None = None) -> Floats:
        encoding = self.tokenizer.encode(text, second)
        if encoding.overflowing:
            print(f"A text was cut, since only {len(encoding)} tokens are read.", file=sys.stderr)
        names = [each.name for each in self.session.get_inputs()]
        inputs = network_inputs(names, [encoding], [text], self.prefixes["unpooled"])
        return self.session.run(None, inputs)[0].astype(np.float64)


class Blend:
    """The softmax of a weighted sum of its members' logits."""

    def __init__(self, folder: Path, saved: dict[str, Any]) -> None:
        board = read_json(folder / "leaderboard.json")
        self.members, self.stacker = [Model(folder / name) for name in board["members"]], board["stacker"]
        self.classes: list[str] = self.members[0].classes

    def scores(self, pair: Pair) -> Floats:
        logits = np.array(self.stacker["biases"])
        for member, weight in zip(self.members, self.stacker["weights"], strict=True):
            scores = member.scores(pair)
            if self.classes:
                logits += weight * np.log(np.maximum(scores, LEAST_PROBABILITY))
            else:
                logits[1] += weight * (scores if member.is_cosine else log_odds(scores))[0]
        return probabilities_of(logits[None])[0, 0 if self.classes else 1 :]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def text_of(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"a side is a {type(value).__name__}, and not a text")
    return "" if value is None else clean_text(str(value))


def saved_fields(learned: dict[str, Any]) -> list[Field]:
    return [Field(name, learned.get("right_names", {}).get(name, name)) for name in learned["fields"]]


def pair_of_records(a: Any, b: Any, learned: dict[str, Any]) -> Pair:
    """A JSON object is spelled out as `name: value | brand: value`."""

    def side(value: Any, *, right: bool) -> tuple[str, Record | None]:
        if not isinstance(value, dict):
            return text_of(value), None
        keys = {each.left: keys_of(each, value, right=right) for each in saved_fields(learned)}
        return SideColumns(record=keys).read("the record", 1, value)

    (text_a, record_a), (text_b, record_b) = side(a, right=False), side(b, right=True)
    return Pair(text_a, text_b, record_a=record_a, record_b=record_b)


def checked_records(pair: Pair, learned: dict[str, Any]) -> Pair:
    fields = saved_fields(learned)
    pair = as_records(pair, fields)
    if error := blank_error(pair) or record_error(pair, fields, learned.get("plain_sides", [])):
        raise ValueError(error)
    return pair


def main() -> None:
    """A line that fails gets an `error`, and the next is read. The exit code is 2 if all lines fail."""
    model, failed = Model(), set()
    with fileinput.input(mode="rb") as lines:
        for line in filter(bytes.strip, lines):
            row: dict[str, Any] = {}
            try:
                row = {**json.loads(line)}
                row |= model.score(row["text_a"], row["text_b"]) | {"error": None}
            except (ValueError, TypeError, KeyError) as error:
                place = f"{lines.filename()}, line {lines.filelineno()}"
                unread = f"{place}: expected a JSON object in UTF-8, with text_a and text_b"
                cause = str(error) if {"text_a", "text_b"} <= set(row) else unread
                row |= {"score": None, "predicted": None, "error": cause}
            failed.add(bool(row["error"]))
            sys.stdout.buffer.write(json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace"))
            print(flush=True)
    sys.exit(2 if failed == {True} else 0)


if __name__ == "__main__":
    main()
