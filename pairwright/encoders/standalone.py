"""The files with which an export runs without pairwright, and with which a port of it can be checked."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from pairwright.core.pair import Pair
from pairwright.core.text import simplified_characters
from pairwright.encoders.bundling import bundled
from pairwright.encoders.stand_ins import SIMPLIFIED_FILE
from pairwright.matchers.base import Matcher
from pairwright.matchers.composite import CompositeMatcher
from pairwright.matchers.coverage import Alphabet, coverage_of, silent_run
from pairwright.matchers.labelling import ResultLayout
from pairwright.matchers.manifest import SCRIPT
from pairwright.tables.memory import pair_of

# Each has something that tokenizers get wrong: case, accents, width, numbers, symbols, or its length.
_EXAMPLES = (
    ("How do I reset my password?", "How can I change my password?"),
    ("How do I reset my password?", "When will my parcel arrive?"),
    ("Crème brûlée at the CAFÉ, $4.50", "creme brulee at the cafe, 4.5 dollars"),
    ("It's an ＸＬ T-shirt 🙂", "tabs\tand  spaces"),
    ("怎么修改登录密码？", "如何更改密碼"),
    ("订单 2024-0815 什么时候发货", "iPhone 15 Pro 有现货吗"),
    (" ".join(["a long text that is cut"] * 100), "a short one"),
    ("Is this empty?", ""),
)


@runtime_checkable
class RunsOnnx(Protocol):
    @property
    def alphabet(self) -> Alphabet: ...

    def network_runs(self, pair: Pair) -> list[dict[str, Any]]:
        """What goes into the network and comes out of it, each time that it runs for this pair."""


def write_standalone(matcher: Matcher, folder: Path) -> None:
    """Nothing is written unless it is an ONNX encoder, or a blend of those alone."""
    parts = dict(_parts(matcher, ""))
    encoders = {place: part for place, part in parts.items() if isinstance(part, RunsOnnx)}
    if any(part.spec.kind != "auto" for place, part in parts.items() if place not in encoders):
        return
    import onnxruntime
    import tokenizers

    left_out = []
    if not any(part.training.fields for part in parts.values()):
        left_out += ["pair_of_records", "checked_records"]
    if any(part.never_match for part in parts.values()):
        _write(folder / SIMPLIFIED_FILE, [simplified_characters()])
    else:
        left_out += ["Rules", "ceiling_when_broken"]
    script = bundled("pairwright.encoders.score", "pairwright.encoders.stand_ins", tuple(left_out))
    (folder / SCRIPT).write_bytes(script.encode())
    # Another release of either may round otherwise.
    needs = f"onnxruntime=={onnxruntime.__version__}\ntokenizers=={tokenizers.__version__}\nnumpy>=2\n"
    (folder / "requirements.txt").write_bytes(needs.encode())
    _write(folder / "examples.jsonl", _examples(matcher, list(parts.values()), encoders))


def _parts(matcher: Matcher, place: str) -> Iterator[tuple[str, Matcher]]:
    yield place, matcher
    for name, member in matcher.members.items() if isinstance(matcher, CompositeMatcher) else ():
        yield from _parts(member, f"{place}{name}/")


def _examples(
    matcher: Matcher, parts: list[Matcher], encoders: Mapping[str, RunsOnnx]
) -> list[dict[str, Any]]:
    """The matcher itself scores them. For records, each text is the first field's value."""
    fields = matcher.training.named_fields
    rows = []
    with silent_run(matcher.name) as run:
        for part in parts:
            coverage_of(run, part.name).silent = True
        for texts in _EXAMPLES:
            if any(encoder.alphabet.unknown(texts) for encoder in encoders.values()):
                continue
            a, b = ({fields[0].left: text} if fields else text for text in texts)
            scores = matcher.score(pairs := [pair_of(a, b, fields=fields)], run=run)
            runs = [
                {"model": f"{place}model.onnx", **each}
                for place, encoder in encoders.items()
                for each in ([] if scores.errors[0] else encoder.network_runs(pairs[0]))
            ]
            answer = next(ResultLayout([], matcher, scores).rows(pairs, scores))
            rows.append({"text_a": a, "text_b": b, **answer, "runs": runs})
    return rows


def _write(path: Path, rows: list[dict[str, Any]]) -> None:
    path.write_bytes("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode())
