"""The right side of the workbench: the versions' figures, and one version's pairs beside another's."""

from typing import Any

from pairwright.annotate.differences import mark_differences
from pairwright.core.messages import message, say, translate
from pairwright.core.pair import has_grades, named_classes
from pairwright.core.text import Language
from pairwright.eval.terms import amount, answer, title
from pairwright.prompt_search.trial_report import Standings
from pairwright.prompt_search.trials import Trials
from pairwright.prompt_search.versions import Verdict, Version

_SHOWN_CHARACTERS = 2000


class Results:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._standings = trials, Standings(trials)
        pairs = trials.dev.pairs
        self._labels: list[int | str] = [] if has_grades(pairs) else list(named_classes(pairs) or (1, 0))

    def view(
        self, number: int, against: int | None, count: int, language: Language, running: Version | None
    ) -> dict[str, Any]:
        """While a version is running, the figures stay as they were: they take too long for every poll."""
        trials, versions = self._trials, list(self._trials.record.versions)
        if not running:
            self._standings = Standings(trials)
        number = number if 0 < number <= len(versions) else len(versions)
        against = (
            max(number - 1, 0) if against is None or against == number or against > len(versions) else against
        )
        standings, is_measured = self._standings, number and not running
        return {
            "pairs": len(trials.shown),
            "held_out": len(trials.held_out),
            "labels": [{"value": each, "name": translate(answer(each), language)} for each in self._labels],
            "examples": [
                {
                    "id": key,
                    "texts": [pair.text_a, pair.text_b],
                    "label": translate(answer(pair.hard_label), language),
                }
                for key, pair in zip(
                    trials.record.chosen, trials.record.example_pairs(trials.record.chosen), strict=True
                )
            ],
            "metric": title(message(f"metrics.{standings.metric}"), language),
            "versions": [self._version(row, standings.metric, language) for row in standings.rows],
            "version": number,
            "against": against,
            "sentence": standings.verdict(number, against, language) if is_measured else "",
            "held_out_sentence": standings.held_out_verdict(number, language)
            if is_measured and standings.rows[number - 1]["held_out"]
            else "",
            "changes": standings.contrast(number, against)["changes"] if is_measured else [],
            **self._pairs(number, against, count, language),
        }

    def _version(self, row: dict[str, Any], metric: str, language: Language) -> dict[str, Any]:
        return {name: row[name] for name in ("number", "model", "examples", "fixed", "broken")} | {
            "value": row["metrics"][metric],
            "interval": row["intervals"].get(metric),
            "cost": translate(amount(row["cost_per_million"], row["currency"]), language),
        }

    def _pairs(self, number: int, against: int, count: int, language: Language) -> dict[str, Any]:
        """What it broke comes first, then its other mistakes, and then what it fixed."""
        if not number:
            return {"rows": [], "more": False}
        trials, version = self._trials, self._trials.version(number)
        other = trials.version(against) if against else None
        fixed, broken = trials.changes(version, other) if other else ([], [])
        right = [key for key, pair in trials.shown.items() if version.is_right(key, pair)]
        kinds: dict[str, str] = {}
        for kind, ids in {
            "broken": broken,
            "wrong": trials.mistakes(version),
            "fixed": fixed,
            "right": right,
        }.items():
            kinds |= {key: kind for key in ids if key not in kinds}
        rows = []
        for key in list(kinds)[:count]:
            pair = trials.shown[key]
            earlier = other.verdicts[key] if other and kinds[key] in ("broken", "fixed") else None
            rows.append({
                "id": key,
                "kind": kinds[key],
                "texts": mark_differences(pair.text_a[:_SHOWN_CHARACTERS], pair.text_b[:_SHOWN_CHARACTERS]),
                "label": pair.hard_label if self._labels else f"{pair.label:.2f}",
                "is_corrected": key in trials.record.corrections,
                "verdict": shown_verdict(version.verdicts[key], language),
                "other": shown_verdict(earlier, language) if earlier else None,
            })  # fmt: skip
        return {"rows": rows, "more": len(kinds) > count}


def shown_verdict(verdict: Verdict, language: Language) -> dict[str, Any]:
    return {
        "answer": translate(answer(verdict.predicted), language),
        "score": verdict.score,
        "reason": verdict.error or verdict.reason,
        "remark": say("trying.wavers", language) if verdict.wavers else None,
    }
