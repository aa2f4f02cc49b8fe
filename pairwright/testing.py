"""The checks that every kind of matcher passes. A plug-in runs them in its own tests:

    @pytest.mark.parametrize("check", pairwright.testing.CHECKS)
    def test_the_contract(check):
        check(pairwright.load("initials"))

They use the matcher as a user's program does. One that must be trained is trained by the caller first.
"""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pairwright import Matcher, Pair, Run, load
from pairwright.matchers.coverage import is_unknown_text
from pairwright.matchers.manifest import SCRIPT

__all__ = ["CHECKS", "PAIRS", "check_matcher"]

PAIRS = (
    Pair("order 0 for the jacket", "my jacket", 1.0),
    Pair("order 1 for the camera", "my guitar", 0.0),
    Pair("order 2 for the kettle", "our kettle", 1.0),
    Pair("order 3 for the sofa", "my printer", 0.0),
    Pair("花呗怎么还款 还款", "花呗如何还钱 还款", 1.0),
    Pair("借呗的利息是多少", "今天天气很好", 0.0),
)

_PLAIN_DATA = {
    ".json",
    ".jsonl",
    ".txt",
    ".csv",
    ".npy",
    ".npz",
    ".safetensors",
    ".onnx",
    ".svg",
    ".jinja",
    ".model",
    ".md",
}


def check_order_and_batches(matcher: Matcher, pairs: Sequence[Pair] = PAIRS, tolerance: float = 1e-4) -> None:
    """A pair's score does not depend on its place, or on the other pairs."""
    errors = matcher.score(pairs).errors  # A model for one language rightly fails the texts of another.
    pairs = [pair for pair, error in zip(pairs, errors, strict=True) if not is_unknown_text(error)]
    _require(len(pairs) > 1, "it cannot read the pairs")
    together = matcher.score(pairs)
    _require(together.errors == [None] * len(pairs), f"some pairs failed: {together.errors}")
    _require(set(together.predicted) <= set(matcher.classes or (0, 1)), "it predicts an unknown class")
    backwards, alone = matcher.score(pairs[::-1]), [matcher.score([pair]).scores[0] for pair in pairs[-2:]]
    _require(
        np.allclose(together.scores[::-1], backwards.scores, atol=tolerance), "scores depend on the order"
    )
    _require(np.allclose(together.scores[-2:], alone, atol=tolerance), "scores depend on the batch")


def check_empty_input(matcher: Matcher, pairs: Sequence[Pair] = PAIRS, tolerance: float = 1e-4) -> None:
    scores = matcher.score([])
    _require((len(scores), scores.predicted, scores.errors) == (0, [], []), "no pairs must give no scores")


def check_empty_text(matcher: Matcher, pairs: Sequence[Pair] = PAIRS, tolerance: float = 1e-4) -> None:
    """An empty text fails its own row, and no other."""
    scores = matcher.score([replace(pairs[0], text_b=" "), pairs[1]])
    _require(scores.errors == ["the second text is empty", None], f"the errors are {scores.errors}")
    _require(scores.predicted[0] is None and scores.predicted[1] is not None, "a prediction is misplaced")


def check_changes_nothing(matcher: Matcher, pairs: Sequence[Pair] = PAIRS, tolerance: float = 1e-4) -> None:
    before = matcher.score(pairs[:2]).scores, matcher.threshold, matcher.classes
    with Run() as run:
        matcher.check(pairs[2:4], run)
    _require(np.allclose(before[0], matcher.score(pairs[:2]).scores, atol=tolerance), "check changed scores")
    _require(before[1:] == (matcher.threshold, matcher.classes), "check changed the threshold or the classes")


def check_saving(matcher: Matcher, pairs: Sequence[Pair] = PAIRS, tolerance: float = 1e-4) -> None:
    """The saved folder is plain data, and scores as the matcher does."""
    scores = matcher.score(pairs[:2]).scores
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        matcher.save(folder := Path(temporary, "saved"))
        matcher.release()  # Two copies may not fit one GPU.
        saved = load(folder, **matcher.spec.machine_options)
        _require(saved.threshold == matcher.threshold, "the saved threshold differs")
        _require(
            np.allclose(saved.score(pairs[:2]).scores, scores, atol=tolerance), "the saved scores differ"
        )
        saved.release()
        files = [path for path in folder.rglob("*") if path.is_file()]
        others = [path.name for path in files if path.suffix not in _PLAIN_DATA and path.name != SCRIPT]
        _require(not others, f"these may not be plain data: {others}")
        _require(len({path.stat().st_mode for path in files}) == 1, "its files differ in their permissions")
        _require("format_version" in json.loads((folder / "matcher.json").read_bytes()), "it has no version")


CHECKS = (check_order_and_batches, check_empty_input, check_empty_text, check_changes_nothing, check_saving)


def check_matcher(matcher: Matcher, pairs: Sequence[Pair] = PAIRS, tolerance: float = 1e-4) -> None:
    """Run every check, on four `pairs` or more. A failure raises `AssertionError`."""
    for check in CHECKS:
        check(matcher, pairs, tolerance)


def _require(holds: bool, failure: str) -> None:
    if not holds:
        raise AssertionError(f"The matcher breaks the contract: {failure}.")
