"""Metrics, amounts and answers, as a report spells them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pairwright.core.messages import catalogue, message, translate
from pairwright.core.pair import Pair, texts_of
from pairwright.core.text import Language, language_of

_SHOWN_CHARACTERS = 400
_PAIRS_FOR_A_LANGUAGE = 1000


def language_for(pairs: Sequence[Pair]) -> Language:
    return language_of(texts_of(pairs[:: len(pairs) // _PAIRS_FOR_A_LANGUAGE + 1]))


def metric_name(report: Mapping[str, Any]) -> str:
    """Without gold labels, nothing may be called accuracy."""
    name = message(f"metrics.{report['metric']}")
    if report["measure"] == "accuracy":
        return name
    if report["metric"] == "accuracy":
        return message("metrics.agreement_with_teacher")
    return message("metrics.agreement_in", metric=name)


def title(text: str, language: Language) -> str:
    words = translate(text, language)
    return words[0].upper() + words[1:]


def currency_name(currency: str) -> str:
    return message(f"common.{currency}") if currency in catalogue("common") else currency


def amount(value: float | None, currency: str | None = None) -> str:
    """To the cent at most: nobody decides on less."""
    if value is None:
        return message("common.unknown")
    figure = f"{max(value, 0.01):,.{0 if value >= 100 else 2}f}" if value else "0"
    if currency:
        figure = message("common.money", figure=figure, currency=currency_name(currency))
    return message("common.under", amount=figure) if 0 < value < 0.005 else figure


def volume_name(pairs: int) -> str:
    if pairs == 1_000_000:
        return message("report.million_pairs")
    if pairs % 10_000:
        return message("report.pairs", pairs=pairs)
    return message("report.round_pairs", pairs=pairs, ten_thousands=pairs // 10_000)


def answer(label: int | str | None) -> str:
    if isinstance(label, str):
        return label
    return message({1: "common.match", 0: "common.no_match", None: "common.no_answer"}[label])


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
