"""A folder of a prompt's versions, and asking a new one about dev."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from threading import RLock

from pairwright.core.errors import InputError
from pairwright.core.metrics import DecisionMetric
from pairwright.core.pair import Pair
from pairwright.core.progress import log, progress
from pairwright.core.records import fields_of
from pairwright.core.run import Run, is_dry_run, stopped_by
from pairwright.core.scores import Scores, concatenate
from pairwright.core.text import Language
from pairwright.core.usage import Usage
from pairwright.eval.costs import Rates, cost_per_1000
from pairwright.eval.terms import language_for
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import write_card
from pairwright.matchers.dry_run import Workload
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.spec import MACHINE_OPTIONS, Spec, parse_spec
from pairwright.prompt_search.versions import TRIALS, Example, TrialRecord, Version, by_id
from pairwright.prompts.prompt import ExampleBank
from pairwright.prompts.template import Template, find_templates, read_source
from pairwright.storage.atomic import free_name, write_text
from pairwright.storage.digest import digest_of_pairs
from pairwright.storage.migrations import dump_record, read_record
from pairwright.storage.outputs import keeping_edits
from pairwright.tables.formats.writer import write_rows

CORRECTED = "corrected_dev.csv"
MOST_REASONS = 100
_VERSIONS = "versions"


@dataclass(frozen=True)
class Dev:
    name: str
    pairs: list[Pair]
    label_column: str | None = None
    """None where the pairs are not the rows of a file."""


@dataclass(frozen=True)
class Draft:
    """A version that is ready to be asked. It joins the others with its first answer."""

    matcher: LlmMatcher
    version: Version


class PromptFile:
    """What `--prompt` names: the user's file, or a built-in template, which cannot be written."""

    def __init__(self, name: str, dev: Dev) -> None:
        self.name, self.path = name, Path(name) if Path(name).is_file() else None
        if self.path:
            self.source = read_source(self.path)
        else:
            built_in, language = find_templates(name), language_for(dev.pairs)
            self.source = next((each for each in built_in if each.language == language), built_in[0]).source


class Trials:
    def __init__(
        self, folder: Path, dev: Dev, metric: DecisionMetric | None, language: Language | None
    ) -> None:
        self.folder, self.dev, self._given = folder, dev, by_id(dev.pairs)
        self.metric, self.language = metric, language or language_for(dev.pairs)
        self.record = (
            read_record(folder / TRIALS, TrialRecord) if (folder / TRIALS).exists() else TrialRecord()
        )
        self.record.place_new(dev.pairs)
        self.writing = RLock()
        self._split()

    def _split(self) -> None:
        self._pairs = self.record.corrected(self._given)
        self.held_out = {key: pair for key, pair in self._pairs.items() if self.record.holds_out(pair)}
        self.shown = {key: pair for key, pair in self._pairs.items() if key not in self.held_out}

    def version(self, number: int) -> Version:
        if not 1 <= number <= (count := len(self.record.versions)):
            raise InputError(f"{self.folder} has no version {number}. It has {count}.")
        return self.record.versions[number - 1]

    def draft(self, given: LlmMatcher, template: Template, run: Run, like: Version | None = None) -> Draft:
        """With the examples that are chosen now, or else with those of `like`."""
        chosen = list(like.examples if like else self.record.chosen)
        matcher = self.matcher(given, template, chosen)
        for note in matcher.prepare(list(self.shown.values()), dev=list(self._pairs.values()), run=run):
            log.info(note)
        spec = parse_spec(given.name)
        options = {
            key: value for key, value in spec.options.items() if key not in ("prompt", *MACHINE_OPTIONS)
        }
        version = Version(
            spec=str(Spec(spec.head, options)), template=template.source, examples=chosen,
            all_examples=digest_of_pairs(matcher.examples), classes=list(matcher.classes),
        )  # fmt: skip
        known = [like] if like else self.record.versions[-1:]
        return Draft(matcher, next((each for each in known if each.asks_as(version)), version))

    def matcher(self, given: LlmMatcher, template: Template, examples: list[str]) -> LlmMatcher:
        """The picked examples are always shown, unless the spec shows each pair its nearest."""
        picked, plain = self.record.example_pairs(examples), given.variant([], [template], shots=given.shots)
        if given.shots:
            given.read_examples_like(self.dev.pairs)
            plain.examples = list(given.examples)
            if not plain.needs_as_examples(self.dev.pairs):
                plain.withhold(self.dev.pairs)
        own, options = plain.examples, plain.options
        if picked and own and options.pick == "fixed":
            own = ExampleBank(own, plain.shots, options.pick, options.seed).choose(None)
        return plain.variant([*own, *picked], shots=plain.shots + len(picked))

    def first_with_spec(self, draft: Draft, given: LlmMatcher, run: Run) -> Draft | None:
        """What the draft is held against on the held-out pairs. No stored spec is ever loaded for it."""
        first = next((each for each in self.record.versions if each.spec == draft.version.spec), None)
        if first is None or first.asks_as(draft.version):
            return None
        earlier = self.draft(given, Template("the first version", first.template), run, like=first)
        return earlier if earlier.version is first else None

    def workload(self, draft: Draft) -> Workload:
        """Until the answers are there, any pair may need a reason."""
        pairs, version = self.shown, draft.version
        yield draft.matcher, list(pairs.values())
        if self._buys_reasons(draft):
            ids = self._without_reason(version) if pairs.keys() <= version.verdicts.keys() else list(pairs)
            yield draft.matcher.with_reasons(), [pairs[key] for key in ids[:MOST_REASONS]]

    def ask(self, draft: Draft, run: Run, *, watched: bool = False) -> Usage:
        """About the shown pairs, and then for the reasons of those that are worth a look."""
        matcher, version = draft.matcher, draft.version
        if twin := self._earlier_twin(version):
            version.verdicts = {
                key: each for key, each in twin.verdicts.items() if key in self.shown
            } | version.verdicts

        def add(ids: list[str], scores: Scores) -> None:
            version.add(ids, scores)
            if version.verdicts and not any(each is version for each in self.record.versions):
                self.record.versions.append(version)

        try:
            scores = _asking(matcher, self.shown, add, run, "Asking", watched=watched)
            rates, usage = Rates.settle(None, None, [scores.usage.currency]), scores.usage
            if (cost := cost_per_1000(matcher, scores, rates)) is not None:
                version.cost_per_million, version.currency = 1000 * cost, rates.currency
            if self._buys_reasons(draft) and not scores.reasons and not run.stop:
                pairs = self.shown
                pairs = {key: pairs[key] for key in self._without_reason(version) if key in pairs}
                asked = matcher.with_reasons()
                usage += _asking(asked, pairs, version.add_reasons, run, "Asking why", watched=watched).usage
        finally:
            self.save()
        return usage

    def ask_held_out(self, draft: Draft, run: Run) -> Usage:
        try:
            return _asking(
                draft.matcher, self.held_out, draft.version.add, run, "Testing", watched=False
            ).usage
        finally:
            self.save()

    def _earlier_twin(self, version: Version) -> Version | None:
        first = next((each for each in self.record.versions if each.asks_as(version)), version)
        return None if first is version else first

    def _buys_reasons(self, draft: Draft) -> bool:
        """Going back to an earlier prompt is free. What it fixes has the reasons of the one before."""
        return not (draft.matcher.gives_reasons or self._earlier_twin(draft.version))

    def _without_reason(self, version: Version) -> list[str]:
        """What it broke comes first, then what it fixed, then its other mistakes."""
        earlier = [each for each in self.record.versions if each is not version]
        fixed, broken = self.changes(version, earlier[-1]) if earlier else ([], [])
        notable = list(dict.fromkeys([*broken, *fixed, *self.mistakes(version)]))[:MOST_REASONS]
        return [key for key in notable if not (version.verdicts[key].reason or version.verdicts[key].error)]

    def changes(self, version: Version, before: Version) -> tuple[list[str], list[str]]:
        """The ids of the pairs that it fixed, and of those that it broke."""
        right = {key: (before.is_right(key, p), version.is_right(key, p)) for key, p in self.shown.items()}
        return (
            [key for key, both in right.items() if both == (False, True)],
            [key for key, both in right.items() if both == (True, False)],
        )

    def mistakes(self, version: Version) -> list[str]:
        """The surest first, since those show a wrong rule or a wrong label."""
        wrong = [key for key, pair in self.shown.items() if version.is_right(key, pair) is False]
        scores = {key: version.verdicts[key].score for key in wrong}
        return sorted(wrong, key=lambda key: -1 if (score := scores[key]) is None else -abs(score - 0.5))

    def pair(self, key: str) -> Pair:
        if key not in self.shown:
            raise InputError("There is no such pair. Load the page again.")
        return self.shown[key]

    def correct(self, key: str, label: int | str) -> None:
        if self.pair(key).graded or label not in {pair.hard_label for pair in self.dev.pairs}:
            raise InputError("There is no such label. Load the page again.")
        with self.writing:
            self.record.corrections.pop(key, None)
            if label != self._given[key].hard_label:
                self.record.corrections[key] = label if isinstance(label, str) else float(label)
            self._changed_dev()

    def choose_examples(self, ids: list[str]) -> None:
        """For the next version. A pair that no version has shown returns to dev when it is dropped."""
        with self.writing:
            for key in ids:
                if key not in self.record.examples or key in self.shown:
                    self.record.examples[key] = Example.of(self.pair(key))
            self.record.chosen = list(dict.fromkeys(ids))
            self._changed_dev()

    def _changed_dev(self) -> None:
        self._split()
        if not is_dry_run():
            self.save()

    def restore(self, number: int, file: PromptFile) -> Version:
        """Its template and its examples."""
        version = self.version(number)
        self.choose_examples(version.examples)
        file.source = version.template
        if not is_dry_run():
            self.write_prompt(file, version.template)
        return version

    def write_prompt(self, file: PromptFile, source: str) -> None:
        """What the file holds is never lost."""
        if file.path and file.path.is_file():
            if (old := read_source(file.path)) == source:
                return
            self.keep_untried(old)
        if file.path:
            write_text(file.path, source)

    def keep_untried(self, source: str) -> None:
        folder = self.folder / _VERSIONS
        kept = [each.template for each in self.record.versions] + list(
            map(read_source, folder.glob("untried*"))
        )
        if source.strip() and source not in kept:
            path = folder / "untried.jinja"
            write_text(path := free_name(path, "more") if path.exists() else path, source)
            log.info(f"An edit that was never tried is kept as {path}.")

    def save(self) -> None:
        record = self.record
        with self.writing:
            write_text(self.folder / TRIALS, dump_record(TRIALS, record))
            for number, version in enumerate(record.versions, 1):
                if not (path := self.folder / _VERSIONS / f"{number}.jinja").exists():
                    write_text(path, version.template)
            if record.corrections or record.examples or (self.folder / CORRECTED).exists():
                rows = list(self._corrected_rows())
                with keeping_edits(self.folder / CORRECTED) as draft:
                    write_rows(draft, list(dict.fromkeys(name for row in rows for name in row)), rows)

    def _corrected_rows(self) -> Iterator[dict[str, object]]:
        """A label is spelled as in the file's other rows."""
        column = self.dev.label_column
        spelled = {pair.label: pair.fields.get(column or "") for pair in self.dev.pairs}
        for key, pair in self._pairs.items():
            if column is None:
                yield {"text_a": pair.text_a, "text_b": pair.text_b, "label": pair.hard_label}
            elif key in self.record.corrections:
                yield {**pair.fields, column: spelled.get(pair.label, pair.hard_label)}
            else:
                yield dict(pair.fields)

    def save_matcher(self, draft: Draft) -> None:
        matcher = draft.matcher
        matcher.training = matcher.training | TrainingRecord.of_fields(fields_of(self.dev.pairs))
        with self.writing:
            matcher.save(self.folder)
            write_card(matcher, self.folder)  # Only now does it see the answers beside it.


def _asking(
    matcher: LlmMatcher, pairs: dict[str, Pair], add: Callable[[list[str], Scores], None], run: Run,
    what: str, *, watched: bool,
) -> Scores:  # fmt: skip
    ids, listed, parts = iter(pairs), list(pairs.values()), []
    batches = matcher.trickle(listed, run) if watched else (s for _, s in matcher.stream(listed, run=run))
    with progress(what, len(listed)) as advance:
        for scores in batches:
            add(list(islice(ids, len(scores))), scores)
            parts.append(scores)
            advance(len(scores))
            if stopped_by(run, "requested") and not matcher.capabilities.costs_money:
                break
    return concatenate(parts or [matcher.score([], run=run)])
