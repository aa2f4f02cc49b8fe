"""What is needed to repeat or check a comparison: versions, seeds, hashes, the command, and every answer."""

import hashlib
import io
import platform
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pairwright import __version__
from pairwright.core.pair import Pair
from pairwright.eval.mistakes import Details
from pairwright.eval.resampling import SEED
from pairwright.eval.systems import SystemResult, seed_of
from pairwright.storage.digest import digest_of_pairs
from pairwright.storage.migrations import VERSIONS
from pairwright.storage.outputs import existing_paths
from pairwright.tables.reader import Source, display_name

Inputs = Mapping[str, tuple[Source | None, Sequence[Pair]]]
"""For each role, such as dev, the source and the pairs that were taken from it."""

_LIBRARIES = (
    "numpy", "scipy", "scikit-learn", "rjieba", "rapidfuzz", "bm25s", "lightgbm", "torch",
    "transformers", "sentence-transformers", "peft", "onnxruntime", "vllm", "openai", "dashscope",
)  # fmt: skip


def provenance(results: Sequence[SystemResult], inputs: Inputs) -> dict[str, Any]:
    seeds: dict[str, list[int | None]] = {
        result.name: [each.seed for each in result.seeds] or [seed_of(result.matcher)] for result in results
    }
    return environment() | {
        "seeds": {
            "statistics": SEED,
            "matchers": {name: own for name, own in seeds.items() if own != [None]},
        },
        "data": {role: _hashes(source, pairs) for role, (source, pairs) in inputs.items() if pairs},
    }


def environment() -> dict[str, Any]:
    return {"command": _command(), "versions": _versions()}


def _command() -> str | None:
    """None in someone else's program, whose arguments may hold secrets."""
    program = Path(next(iter(sys.argv), ""))
    name = program.parent.name if program.name == "__main__.py" else program.name.removesuffix(".exe")
    return shlex.join(["pairwright", *sys.argv[1:]]) if name == "pairwright" else None


def _versions() -> dict[str, str]:
    from importlib.metadata import PackageNotFoundError, version

    versions = {"python": platform.python_version(), "pairwright": __version__}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _hashes(source: Source | None, pairs: Sequence[Pair]) -> dict[str, Any]:
    """`sha256` is the file's. `digest` is that of the pairs as they were read, in any format."""
    sha256 = None
    for path in filter(Path.is_file, existing_paths([source])):
        with path.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    name = None if source is None else display_name(source)
    return {"name": name, "pairs": len(pairs), "sha256": sha256, "digest": digest_of_pairs(pairs)}


def predictions_file(details: Details) -> bytes:
    """`predictions.parquet`: a row for each test pair, with every matcher's score, answer and reason."""
    import pyarrow as pa

    def array(values: list[Any]) -> Any:
        """A column of mixed types, or of objects, becomes text."""
        try:
            if not pa.types.is_nested((typed := pa.array(values)).type):
                return typed
        except (pa.ArrowException, OverflowError):
            pass
        return pa.array([None if value is None else str(value) for value in values])

    test = details.test
    soft = details.truth.grades is not None
    columns: dict[str, list[Any]] = {
        "text_a": [pair.text_a for pair in test],
        "text_b": [pair.text_b for pair in test],
        "label": [pair.label if soft else pair.hard_label for pair in test],
    }
    for name in {name: None for pair in test for name in pair.fields if name not in columns}:
        if (cells := [pair.fields.get(name) for pair in test]) not in (columns["text_a"], columns["text_b"]):
            columns[name] = cells
    arrays = {name: array(values) for name, values in columns.items()}
    for result in details.results:
        runs = {f"{result.name},seed={each.seed}": each.scores for each in result.seeds}
        for name, scores in (runs or {result.name: result.scores}).items():
            arrays[f"score:{name}"] = pa.array(scores.scores, mask=~scores.answered)
            arrays[f"predicted:{name}"] = array(scores.predicted)
            if reasons := scores.reasons:
                arrays[f"reason:{name}"] = array(reasons)
            if not scores.answered.all():
                arrays[f"error:{name}"] = array(scores.errors)
    return parquet_file(arrays)


def parquet_file(arrays: dict[str, Any]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    content = io.BytesIO()
    pq.write_table(
        pa.table(arrays, metadata={"format_version": str(VERSIONS["predictions.parquet"])}), content
    )
    return content.getvalue()
