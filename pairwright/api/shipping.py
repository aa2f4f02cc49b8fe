"""Putting a matcher to use: made fast, joined to its teacher, or served over HTTP."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from pairwright.api.command import Outputs, command
from pairwright.core.errors import InputError, check_positive, suggest
from pairwright.core.installation import require
from pairwright.ensembles.cascade import build_cascade
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike, as_matcher
from pairwright.matchers.sides import with_fields_of
from pairwright.search.base import BaseIndex
from pairwright.tables.columns import Columns
from pairwright.tables.reader import PairFile, Source

Precision = Literal["int8", "blockwise", "fp32"]
Target = Literal["onnx", "ollama"]


@command(output=Outputs.matcher)
def export(
    matcher: MatcherLike,
    *,
    output: str | os.PathLike[str],
    to: Target | None = None,
    dev: Source | None = None,
    tolerance: float = 0.005,
    precision: Precision | None = None,
    layers: int | None = None,
    pool: Source | None = None,
    epochs: int = 2,
    columns: Columns | None = None,
) -> Matcher:
    """Save an encoder as ONNX, in the fastest precision that costs at most `tolerance` of dev AUC.

    With `precision`, that one is kept if it passes, and otherwise the next more exact one that does.
    With `layers`, it is first distilled into that many, for `epochs` over the unlabelled pairs in `pool`.

    With `to="ollama"`, a tuned LLM is saved for `ollama create`. Given as `TUNED,base_url=…`, it is checked
    on that server against the original, and saved with the threshold that `dev` chooses there.
    """
    for noun, choice, choices in (("precision", precision, Precision), ("target", to, Target)):
        if choice is not None and choice not in get_args(choices):
            raise InputError(f"Unknown {noun} '{choice}'. {suggest(choice, get_args(choices))}")
    if not (math.isfinite(tolerance) and tolerance >= 0):
        raise InputError(f"--tolerance must be 0 or more, not {tolerance}.")
    original = as_matcher(matcher)
    if to == "ollama" or original.spec.kind in ("lora", "served"):
        from pairwright.export.tuned import export_tuned

        if not (precision is None and layers is None and pool is None):
            raise InputError("--precision, --layers and --pool are for encoders. A server quantises an LLM.")
        return export_tuned(original, Path(output), to, dev, tolerance, with_fields_of(columns, original))
    if not original.capabilities.exportable:
        raise InputError(
            f"Only cross:, bi:, features and auto export to ONNX, and {original.name} is none of them."
        )
    if layers is not None and pool is None:
        raise InputError(
            "Give --layers and --pool together: cut layers must be retrained on unlabelled pairs."
        )
    check_positive("--epochs", epochs)
    from pairwright.export.pipeline import export_matcher
    from pairwright.export.validation import ExportSettings

    settings = ExportSettings(tolerance=tolerance, precision=precision, layers=layers, epochs=epochs)
    return export_matcher(
        original, Path(output), settings, dev=dev, pool=pool, columns=with_fields_of(columns, original)
    )


@command(output=Outputs.matcher)
def cascade(
    student: MatcherLike,
    teacher: MatcherLike,
    dev: Source,
    *,
    target: float,
    output: str | os.PathLike[str],
    confidence: float = 0.95,
    budget: float | None = None,
    columns: Columns | None = None,
) -> Matcher:
    """Save, and return, a matcher that sends the teacher as few pairs as `target` allows.

    The target is accuracy if `dev` has labels, and else agreement with the teacher. If it cannot be
    certified, `InputError` says what can.
    """
    for flag, share in {"--target": target, "--confidence": confidence}.items():
        if not 0 < share < 1:
            raise InputError(f"{flag} must lie between 0 and 1, as 0.95 does, and {share:g} does not.")
    first, second = as_matcher(student), as_matcher(teacher)
    source = PairFile(dev, with_fields_of(columns, first, second))
    return build_cascade(
        first, second, source, Path(output), target=target, confidence=confidence, budget=budget
    )


def serve(
    served: MatcherLike | BaseIndex,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    queue: int = 2048,
    budget: float | None = None,
    fields: Sequence[str] | None = None,
    log: str | os.PathLike[str] | None = None,
) -> None:
    """Answer requests until SIGTERM or SIGINT, and then finish those that were accepted.

    `queue` is the most pairs or texts that may wait. Clients must send PAIRWRIGHT_SERVE_KEY, if it is set.
    A record has `fields`; by default those that the matcher was trained on, or else all its keys.
    A folder is opened again whenever it is replaced. An index's queries and feedback are added to `log`.
    """
    require("Serving", "fastapi", "uvicorn")
    from pairwright.serve.server import run_server

    check_positive("--queue", queue)
    if (key := os.environ.get("PAIRWRIGHT_SERVE_KEY")) is not None and not key.strip():
        raise InputError("PAIRWRIGHT_SERVE_KEY is empty. Set a key, or unset it to serve without one.")
    key, log_file = key and key.strip(), None if log is None else Path(log)
    run_server(served, host, port, queue=queue, budget=budget, key=key, fields=fields, log_file=log_file)
