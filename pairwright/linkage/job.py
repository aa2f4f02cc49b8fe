"""What `link` and `dedup` share: reading and checking the inputs, and getting a score for each candidate."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from pairwright.active.teacher import Teacher
from pairwright.candidates.generators import (
    MOST_IN_A_SMALL_JOB,
    CandidateGenerator,
    FieldCandidates,
    TextCandidates,
    distinct_pairs,
)
from pairwright.candidates.ranking import Indices
from pairwright.candidates.retriever import check_binary, choose_retriever, retriever_for
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.text import Language, language_of
from pairwright.linkage.evidence import LinkLabels, PairLabel, RecordPair, as_array
from pairwright.linkage.guards import Guard, is_untrained
from pairwright.linkage.inputs import read_blocks, read_gold, read_tables
from pairwright.linkage.learning import Doubts, InContext, LinkTraining, ask_about_doubts
from pairwright.linkage.matcher import LinkageMatcher
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import DEFAULT_LABELS, LinkageSettings
from pairwright.linkage.widening import widen
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload, end_dry_run
from pairwright.matchers.loading import MatcherLike, as_matcher, load
from pairwright.matchers.scoring import Workers
from pairwright.matchers.sides import with_fields_of
from pairwright.matchers.spec import Spec
from pairwright.tables.blocks import Texts
from pairwright.tables.gold import group_column, open_known
from pairwright.tables.listing import find_ids
from pairwright.tables.reader import Source

_PROMPT = "same_entity"
_LANGUAGE_SAMPLE = 500


class LinkageJob:
    """Making one reads and checks every input but `truth`, and spends nothing."""

    def __init__(
        self, sources: Sequence[Source], settings: LinkageSettings, run: Run, *,
        default_matcher: str, form: Callable[[Texts], Texts] | None = None, checks_ids: bool = True,
    ) -> None:  # fmt: skip
        """Rows whose texts have the same `form` count as one record."""
        self.settings, self.run, teaches = settings, run, settings.teacher is not None
        self.matcher = _student(settings) if teaches else as_matcher(settings.matcher or default_matcher)
        self.truth = None if settings.truth is None else open_known(settings.truth, settings.columns)
        hidden = [group_column(self.truth)] if self.truth and len(sources) == 1 else []
        given = with_fields_of(settings.columns, self.matcher)
        self.tables, columns = read_tables(sources, given, name_one_field=teaches, left_out=hidden)
        if len({bool(table.fields) for table in self.tables}) > 1:
            lacking = next(table for table in self.tables if not table.fields)
            raise InputError(f"{lacking.name} has none of the matcher's fields. Name them with --fields.")
        files = [open_known(source, columns) for source in settings.gold]
        mentioned = [column for file in (self.truth, *files) if file for column in file.columns]
        self.ids = find_ids(self.tables, columns.id, [each for each in mentioned if each not in hidden])
        for ids in self.ids if (teaches and checks_ids) or self.truth else ():
            ids.check_unique()
        gold_rows, self._gold_elsewhere = read_gold(files, self.ids, columns)
        last = len(sources) - 1
        apart = {place for a, b in gold_rows for place in ((0, a), (last, b))}
        blocks = read_blocks(self.tables, settings.block)
        self.records = DistinctRecords(self.tables, blocks, apart=apart, form=form)
        self.answers = LinkLabels()
        for (a, b), is_match in gold_rows.items():
            first, second = int(self.records.of_row[0][a]), int(self.records.of_row[-1][b])
            if min(first, second) >= 0 and first != second:
                self.answers.add("gold", [PairLabel((first, second), float(is_match))])
        self.teacher: Teacher[RecordPair] | None = None
        are_records = len(self.tables[0].fields) > 1
        if settings.teacher is not None:
            teacher = as_matcher(settings.teacher)
            teacher = _asked_about_things(settings.teacher, teacher) if last or are_records else teacher
            self.teacher = Teacher(
                teacher,
                run,
                settings.max_labels or DEFAULT_LABELS,
                pair_of=lambda pair: self.records.pair(*pair),
                place_of=lambda pair: self.records.place(*pair),
                has_gold=lambda pair: pair in self.answers.gold,
            )
        elif settings.matcher and are_records and not given.fields:
            self.matcher = _asked_about_things(settings.matcher, self.matcher)
        check_binary(self.teacher.matcher if self.teacher else self.matcher, run)

    @cached_property
    def language(self) -> Language:
        texts = self.records.texts
        return self.settings.language or language_of(texts[:: len(texts) // _LANGUAGE_SAMPLE + 1])

    def generator(self, workers: Workers, *, by_field: bool) -> CandidateGenerator:
        """Plain texts are searched as records of one field if they are many, or `by_field`."""
        given, texts = self.settings.retriever, self.records.texts
        if self.teacher:
            retriever = None if given is None else choose_retriever(given, texts)
        else:
            own = self.matcher.members if isinstance(self.matcher, LinkageMatcher) else {}
            retriever = retriever_for(self.matcher, given or next(iter(own.values()), None), texts)
        if by_field or self.settings.block or self.tables[0].fields or len(texts) > MOST_IN_A_SMALL_JOB:
            return FieldCandidates(self.records, retriever, workers)
        return TextCandidates(texts, retriever, workers)

    def scorer(
        self,
        matcher: Matcher,
        generator: CandidateGenerator,
        workers: Workers,
        guard: Guard | None = None,
        dry_run_note: str = "",
    ) -> ScoredCandidates:
        """Only a trained matcher may link a row that says very little. A guard sees to that itself."""
        records = self.records
        unscored = records.vague if is_untrained(matcher) and not guard else records.blank
        if self.answers.gold:
            unscored = unscored & ~np.isin(np.arange(len(records)), as_array(self.answers.gold))
        return ScoredCandidates(
            matcher,
            records,
            generator,
            self.run,
            workers,
            unscored=unscored,
            guard=guard,
            dry_run_note=dry_run_note,
        )

    def with_gold(self, pairs: Indices) -> Indices:
        """A gold pair is always a candidate."""
        gold = self.answers.gold
        return distinct_pairs(np.concatenate([pairs, as_array(gold)])) if gold else pairs

    def score(
        self, pairs: Indices, generator: CandidateGenerator, workers: Workers, *,
        in_context: InContext | None = None, guard: Guard | None = None, dry_run_note: str = "",
    ) -> ScoredCandidates:  # fmt: skip
        """With a teacher, the matcher is trained first. `pairs` is then sorted."""
        if not (teacher := self.teacher):
            (scored := self.scorer(self.matcher, generator, workers, guard, dry_run_note)).add(pairs)
            return scored
        assert isinstance(self.matcher, LinkageMatcher)
        if (blank := self.records.blank).any():
            pairs = pairs[~(blank[pairs[:, 0]] | blank[pairs[:, 1]])]
        if not len(pairs):
            raise InputError(
                "No row is like another, so there is nothing to ask. Check --fields and --block."
            )

        def workload() -> Workload:
            some = pairs[np.random.default_rng(0).permutation(len(pairs))[: teacher.most]]
            return [(teacher.matcher, teacher.as_pairs(some.tolist()))]

        note = "This is about the most that it may take. --max-labels sets the number of calls."
        end_dry_run(self.run, workload, note)
        training = LinkTraining(self.matcher, teacher, self.records, self.answers, self._gold_elsewhere)
        # The answers are weighed on their own, so they must not also count through the matcher.
        held_out = training.run(pairs, generator, in_context)
        (scored := self.scorer(self.matcher, generator, workers, guard)).add(pairs, held_out)
        return scored

    def widen(self, generator: CandidateGenerator, scored: ScoredCandidates, queries: Indices) -> None:
        """Not for a matcher that bills each candidate, or takes as long as an LLM."""
        able = scored.matcher.capabilities
        if not (able.costs_money or able.uses_prompts):
            widen(
                generator,
                scored,
                queries,
                self.records.right,
                self.settings.candidates,
                within=len(self.tables) == 1,
            )

    def settle_doubts(self, doubts: Doubts) -> None:
        if self.teacher:
            ask_about_doubts(self.teacher, self.answers, doubts)

    def save_matcher(self) -> None:
        if self.teacher and (folder := self.settings.save):
            self.matcher.training |= self.teacher.provenance(
                self.teacher.tally.answered, self.teacher.tally.usage
            )
            self.matcher.save(folder)
            log.info(f"Saved the matcher in {folder}. For new tables, give --matcher {folder}.")

    def log_scoring(self, scored: ScoredCandidates) -> None:
        if self.teacher:
            self.teacher.log_summary()
        else:
            scored.log_summary()

    def raise_if_incomplete(self, scored: ScoredCandidates) -> None:
        """A job with a teacher is planned to fit the budget, so reaching that is no early stop."""
        if self.teacher:
            self.teacher.raise_if_cut_short()
        else:
            scored.check_answered()


def _asked_about_things(given: MatcherLike, loaded: Matcher) -> Matcher:
    """An LLM compares records and names as things, unless its spec names a prompt."""
    has_prompt = loaded.folder or "prompt" in loaded.spec.options
    if loaded.capabilities.uses_prompts and not (has_prompt or isinstance(given, Matcher)):
        log.info(f"{loaded.name} gets the prompt {_PROMPT}. prompt= in its spec names another.")
        return load(given, prompt=_PROMPT)
    return loaded


def _student(settings: LinkageSettings) -> Matcher:
    """A retriever's cosine is one more comparison."""
    if settings.retriever is None or (retriever := as_matcher(settings.retriever)).spec.kind == "bm25":
        return LinkageMatcher()
    student = LinkageMatcher(Spec("linkage", {"embedding": retriever.name}))
    student.members["embedding"] = retriever
    return student
