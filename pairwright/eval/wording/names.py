"""Short names for matchers, by which sentences and plots tell them apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from pairwright.core.messages import message
from pairwright.eval.systems import SystemResult
from pairwright.eval.wording.notes import recognised
from pairwright.matchers.spec import Spec, parse_spec

# Addresses and prices are long, and say nothing of what a matcher does.
_UNSHOWN = ("name", "base_url", "price_in", "price_out", "currency", "cost")


def display_names(results: Sequence[SystemResult]) -> list[str]:
    """Each its `name=`, or else the shortest name that no other has."""
    specs = [parse_spec(result.matcher.name) for result in results]
    choices = [_choices(result, spec, specs) for result, spec in zip(results, specs, strict=True)]
    names = [each[0] for each in choices]
    for step in (1, 2, 3):
        counts = Counter(names)
        names = [
            each[min(step, len(each) - 1)] if counts[name] > 1 else name
            for name, each in zip(names, choices, strict=True)
        ]
    counts = Counter(names)
    return [
        message("report.numbered", name=each[0], number=number) if counts[name] > 1 else name
        for number, (name, each) in enumerate(zip(names, choices, strict=True), 1)
    ]


def _choices(result: SystemResult, spec: Spec, everyone: Sequence[Spec]) -> list[str]:
    """From the shortest to the longest."""
    matcher = result.matcher
    if result.name != matcher.name:
        return [*filter(None, [matcher.options.name]), recognised(result.name)]
    if "name" in spec.options:
        return [spec.short_name]
    if matcher.folder:
        parts = PurePath(matcher.folder).parts or (".",)
        short, longer = matcher.options.name or parts[-1], "/".join(parts[-2:])
    else:
        short = longer = f"{spec.kind}:{spec.short_name}" if spec.model else spec.kind
        if spec.kind == "column":
            short = longer = message("report.column", name=spec.model)
        elif matcher.capabilities.uses_prompts and not matcher.capabilities.trains:
            short = spec.short_name  # An LLM is known by its model, whoever serves it.
    twins = [other for other in everyone if other.head == spec.head]
    differing = [
        f"{key}={PurePath(value).name or value}"
        for key, value in spec.options.items()
        if key not in _UNSHOWN and any(other.options.get(key) != value for other in twins)
    ]
    if not differing:
        return [short] if len(twins) > 1 else [short, longer]
    return [
        short,
        *(
            message("report.with_options", name=name, options=", ".join(differing))
            for name in (short, longer)
        ),
    ]


def without_specs(text: str, names: Mapping[str, str]) -> str:
    """A note from elsewhere may hold a matcher's whole spec."""
    for spec in sorted(names, key=len, reverse=True):
        if "=" in spec:
            text = text.replace(spec, names[spec])
    return text
