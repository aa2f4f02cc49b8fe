"""What each version of a prompt reached, and what it fixed and broke."""

from collections.abc import Sequence
from typing import Any

from pairwright.core.messages import message, say, sentences
from pairwright.core.pair import Pair
from pairwright.core.text import Language
from pairwright.core.usage import Usage, spending
from pairwright.eval.comparison import headline_metric
from pairwright.eval.pages import PAGES, Report, write_pages
from pairwright.eval.statistics import SIGNIFICANCE, measure, paired_test
from pairwright.eval.terms import amount, shortened, title
from pairwright.eval.truth import Truth, failures_as_wrong
from pairwright.matchers.spec import Spec, parse_spec
from pairwright.prompt_search.trials import MOST_REASONS, Trials
from pairwright.prompt_search.versions import Version
from pairwright.prompt_search.wording import changed_lines
from pairwright.storage.migrations import VERSIONS

# They name addresses and files, which a report does not show and a page cannot change.
PRIVATE_OPTIONS = ("base_url", "examples", "extra_body", "tokenizer", "prompt")


def public_spec(spec: str) -> str:
    parsed = parse_spec(spec)
    return str(Spec(parsed.head, {k: v for k, v in parsed.options.items() if k not in PRIVATE_OPTIONS}))


class _Part:
    """The shown or the held-out pairs. They are measured by today's labels, whenever they were answered."""

    def __init__(self, pairs: dict[str, Pair], versions: Sequence[Version]) -> None:
        self._ids = list(pairs)
        self.truth = Truth.of(list(pairs.values()), [name for each in versions for name in each.classes])

    def figures(self, version: Version) -> dict[str, Any]:
        scores = version.scores(self._ids)
        metrics, intervals = measure(self.truth, failures_as_wrong(scores, self.truth))
        asked = sum(key in version.verdicts for key in self._ids)
        failed = asked - int(scores.answered.sum())
        return {"pairs": asked, "failed": failed, "metrics": metrics, "intervals": intervals}

    def p_value(self, version: Version, other: Version, metric: Any) -> float | None:
        first, second = (failures_as_wrong(each.scores(self._ids), self.truth) for each in (version, other))
        test = paired_test(self.truth, first, second, metric)
        return test.p_value if test else None


class Standings:
    """Versions go by their numbers, from 1."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._versions = trials, list(trials.record.versions)
        self._shown, self._held_out = (
            _Part(part, self._versions) for part in (trials.shown, trials.held_out)
        )
        self.metric = trials.metric or headline_metric(self._shown.truth)
        self.rows = [self._row(number) for number in range(1, len(self._versions) + 1)]

    def _row(self, number: int) -> dict[str, Any]:
        version = self._versions[number - 1]
        was_tested = any(key in version.verdicts for key in self._trials.held_out)
        return {
            "number": number,
            "model": public_spec(version.spec),
            "examples": len(version.examples),
            **self._shown.figures(version),
            "cost_per_million": version.cost_per_million,
            "currency": version.currency,
            **self.contrast(number, number - 1),
            "held_out": self._held_out.figures(version) if was_tested else None,
        }

    def contrast(self, number: int, against: int) -> dict[str, Any]:
        if not against:
            return {"fixed": 0, "broken": 0, "p_value": None, "changes": []}
        version, other = self._versions[number - 1], self._versions[against - 1]
        fixed, broken = self._trials.changes(version, other)
        return {
            "fixed": len(fixed),
            "broken": len(broken),
            "p_value": self._shown.p_value(version, other, self.metric),
            "changes": changed_lines(other.template, version.template),
        }

    def verdict(self, number: int, against: int, language: Language) -> str:
        row, metric = self.rows[number - 1], message(f"metrics.{self.metric}")
        said = [
            message(
                "trying.reached", number=number, metric=metric, value=self._value(row), pairs=row["pairs"]
            )
        ]
        if unasked := len(self._trials.shown) - row["pairs"]:
            said.append(message("trying.unasked", pairs=unasked))
        if row["failed"]:
            said.append(message("trying.failed", pairs=row["failed"]))
        if against:
            contrast, other = self.contrast(number, against), self.rows[against - 1]
            said.append(
                message("trying.against", number=against, value=self._value(other, bare=True), **contrast)
            )
            said += (
                self._chance(contrast["p_value"], row, other)
                if contrast["fixed"] or contrast["broken"]
                else []
            )
        cost = row["cost_per_million"]
        said.append(
            message("trying.no_price" if cost is None else "trying.cost", cost=amount(cost, row["currency"]))
        )
        return sentences(said, language)

    def held_out_verdict(self, number: int, language: Language) -> str:
        """Against the earliest version that was tested too."""
        if not (count := len(self._trials.held_out)):
            return say("trying.none_held_out", language)
        if not (own := self.rows[number - 1]["held_out"]):
            return say("trying.unseen", language, pairs=count)
        tested, metric = [row for row in self.rows if row["held_out"]], message(f"metrics.{self.metric}")
        said = [
            message(
                "trying.held_out", number=number, metric=metric, value=self._value(own), pairs=own["pairs"]
            )
        ]
        if (first := tested[0]["number"]) != number:
            other = tested[0]["held_out"]
            said.append(message("trying.first_held_out", number=first, value=self._value(other, bare=True)))
            p_value = self._held_out.p_value(
                self._versions[number - 1], self._versions[first - 1], self.metric
            )
            said += self._chance(p_value, own, other)
        if len(tested) > 2:
            said.append(message("trying.worn", versions=len(tested)))
        return sentences(said, language)

    def _value(self, row: dict[str, Any], *, bare: bool = False) -> str:
        if (value := row["metrics"][self.metric]) is None:
            return message("common.unknown")
        low, high = row["intervals"][self.metric]
        return f"{value:.3f}" if bare else message("trying.interval", value=value, low=low, high=high)

    def _chance(self, p_value: float | None, row: dict[str, Any], other: dict[str, Any]) -> list[Any]:
        values = row["metrics"][self.metric], other["metrics"][self.metric]
        if p_value is None or None in values:
            return []
        outcome = "chance" if p_value >= SIGNIFICANCE else "better" if values[0] > values[1] else "worse"
        return [message(f"trying.{outcome}", p="p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}")]


def write_trial_report(trials: Trials, usage: Usage) -> Report:
    standings, language = Standings(trials), trials.language
    last = len(standings.rows)
    version, before = trials.version(last), trials.version(last - 1) if last > 1 else None
    fixed, broken = trials.changes(version, before) if before else ([], [])

    def listed(ids: Sequence[str]) -> list[dict[str, Any]]:
        rows = []
        for key in ids[:MOST_REASONS]:
            pair, verdict = trials.shown[key], version.verdicts[key]
            earlier = before.verdicts.get(key) if before else None
            texts = {"text_a": shortened(pair.text_a), "text_b": shortened(pair.text_b)}
            reason_before = {"reason_before": earlier.reason if earlier else None}
            rows.append(texts | {"label": pair.hard_label} | verdict.model_dump() | reason_before)
        return rows

    report = Report(
        sentence=standings.verdict(last, last - 1, language),
        held_out_sentence=standings.held_out_verdict(last, language),
        format_version=VERSIONS["report.json"],
        language=language,
        metric=standings.metric,
        metric_name=say(f"metrics.{standings.metric}", "en"),
        dev=trials.dev.name,
        pairs={
            "shown": len(trials.shown),
            "held_out": len(trials.held_out),
            "examples": len(trials.dev.pairs) - len(trials.shown) - len(trials.held_out),
            "corrected": len(trials.record.corrections),
        },
        spending=spending(usage),
        versions=standings.rows,
        broken_pairs=listed(broken),
        fixed_pairs=listed(fixed),
        mistakes=listed([key for key in trials.mistakes(version) if key not in broken]),
    )
    heading = title(message(f"metrics.{standings.metric}"), language)
    with trials.writing:
        write_pages([trials.folder / name for name in PAGES], "trying", report, heading=heading)
    return report
