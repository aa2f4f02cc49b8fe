"""`export` for a tuned LLM: to a server, and then the check of what that server makes of it."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from pairwright.core.checks import blank_error
from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import counted
from pairwright.export.validation import ExportValidator
from pairwright.llm_match.local.weights import tuned_manifest
from pairwright.llm_match.providers.served import ServedMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import PART_OF_THE_PROMPT, TrainingRecord
from pairwright.matchers.scoring import score_with_progress
from pairwright.tables.columns import Columns
from pairwright.tables.reader import Source, read_labelled

# Noise that leaves a rank correlation of r costs about (1 - r) * (AUC - 0.5) of the AUC.
_LEEWAY = 2


def export_tuned(
    matcher: Matcher,
    folder: Path,
    to: str | None,
    dev: Source | None,
    tolerance: float,
    columns: Columns | None,
) -> Matcher:
    if isinstance(matcher, ServedMatcher):
        if to or dev is None:
            raise InputError(
                f"With base_url=, export checks {matcher.folder} on its server. Give it --dev, and no --to."
            )
        return _check_served(matcher, read_labelled(dev, columns, main=True), folder, tolerance)
    if matcher.spec.kind != "lora":
        raise InputError(f"--to ollama takes a folder that lora saved, and {matcher.name} is none.")
    if to != "ollama":
        raise InputError(
            f"{matcher.name} is a tuned LLM, which does not export to ONNX. Add --to ollama, for Ollama or "
            "llama.cpp. vLLM takes the folder as it is."
        )
    from pairwright.export.ollama import export_for_ollama

    return export_for_ollama(matcher, folder, str(dev) if isinstance(dev, str | Path) else "DEV")


def _check_served(served: ServedMatcher, dev: list[Pair], folder: Path, tolerance: float) -> Matcher:
    if not (served.folder and tuned_manifest(str(served.folder))):
        raise InputError(
            f"{served.folder} does not hold the original to compare with. Name the folder that lora saved. "
            "Without that, `pairwright train` with this spec and dev chooses the threshold again."
        )
    alike = {*PART_OF_THE_PROMPT, "prompt", "examples", "threshold"} & served.spec.options.keys()
    original = _in_full_precision(served.folder, {name: served.spec.options[name] for name in alike})
    original.name = served.name.partition(",")[0]
    # With this, the server is asked anew: it may have other weights than at the last check.
    stamp = (served.training.served or {}) | {"checked_at": datetime.now(UTC).isoformat()}
    served.training |= TrainingRecord(served=stamp, fingerprint=None)
    served.prepare(dev=dev)
    # A server that is down shows before the original's slow turn.
    _scores_of(served, [pair for pair in dev if not blank_error(pair)][:1])
    original.prepare(dev=dev)
    validator = ExportValidator.of(original, dev)
    before, after = validator.original, _scores_of(served, list(validator.pairs))
    outcome = validator.judge(before, after, tolerance, _LEEWAY)
    moved = float(np.abs(after.scores - before.scores).max())
    changed = sum(first != second for first, second in zip(before.predicted, after.predicted, strict=True))
    evidence = (
        f"On the server, {outcome.evidence}. A score moves by {moved:.3f} at most, and {changed:,} of "
        f"{counted(len(after), 'verdict')} {'differs' if changed == 1 else 'differ'}."
    )
    first, second = validator.quality(before), validator.quality(after)
    # A sure model's scores crowd at 0 and 1, where rounding changes their order and nothing else.
    if not (outcome.passed or first - second <= tolerance):
        raise InputError(
            f"{evidence} That is beyond --tolerance {tolerance:g}, so nothing is saved. See that the "
            "server has this very model. If so, quantise it less, or raise --tolerance."
        )
    log.info(evidence)
    served.calibrate(validator.pairs, scores=after)
    figures = {"measure": validator.measure, "pairs": len(after), "largest_difference": moved}
    figures |= {"original": first, "served": second}
    served.training |= TrainingRecord(served=stamp | figures)
    served.save(folder)
    threshold = (
        ""
        if served.classes
        else f", with the threshold {served.threshold:.3g} (it was {original.threshold:.3g})"
    )
    log.info(f"Saved {folder}{threshold}. Name it as {folder},base_url={served.options.base_url}")
    return load(folder, base_url=served.options.base_url)


def _in_full_precision(folder: Path, options: dict[str, Any]) -> Matcher:
    """Where it fits. In bf16, the original's own rounding is as large as that of 8 bits."""
    usual = load(folder, **options)
    import torch

    from pairwright.finetune.engine import fills_the_gpu
    from pairwright.finetune.lora import LoraMatcher

    assert isinstance(usual, LoraMatcher)
    is_large = fills_the_gpu(usual.chat.config, usual.device, torch.float32)
    return usual if is_large else load(folder, **options, precision="fp32")


def _scores_of(served: ServedMatcher, pairs: list[Pair]) -> Scores:
    with Run() as run:
        scores = score_with_progress(served, pairs, run, "Checking the server")
        run.raise_if_stopped()
    if errors := list(filter(None, scores.errors)):
        raise InputError(f"The server gave no score for {counted(len(errors), 'dev pair')}: {errors[0]}.")
    if "reply" in scores.extras["score_from"]:
        raise InputError(
            "The server gave no log-probabilities for the answer words. Update it, and see that it has the "
            "tuned model."
        )
    return scores
