"""What `link` and `dedup` share: reading and checking the inputs, and getting a score for each candidate."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from pairwright.candidates.generators import (
    CandidateGenerator,
    FieldCandidates,
    TextCandidates,
    distinct_pairs,
)
from pairwright.candidates.retriever import check_binary, choose_retriever, retriever_for
from pairwright.candidates.terms import Indices
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import Floats
from pairwright.core.text import Language, language_of
from pairwright.linkage.evidence import Answers, as_array
from pairwright.linkage.guards import Guard, is_untrained
from pairwright.linkage.inputs.known import read_gold
from pairwright.linkage.inputs.tables import read_blocks, read_tables
from pairwright.linkage.learning.active_learning import ActiveLearning, InContext, most_doubtful
from pairwright.linkage.learning.matcher import LinkageMatcher
from pairwright.linkage.learning.teacher import Teacher, asked_about_things
from pairwright.linkage.records import DistinctRecords
from pairwright.linkage.scored import ScoredCandidates
from pairwright.linkage.settings import DEFAULT_LABELS, LinkageSettings
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import end_dry_run
from pairwright.matchers.loading import as_matcher
from pairwright.matchers.scoring import Workers
from pairwright.matchers.sides import with_fields_of
from pairwright.matchers.spec import Spec
from pairwright.tables.gold import group_column, open_known
from pairwright.tables.listing import find_ids
from pairwright.tables.reader import Source

_DECIDING_SHARE = 0.9
"""Of the caps. The rest measures agreement. It is kept with `--truth` too, which must change no decision."""
_SMALLEST_ROUND, _ROUNDS = 10, 6
_LANGUAGE_SAMPLE = 500


class LinkageJob:
    """Making one reads and checks every input but `truth`, and spends nothing."""

    def __init__(
        self, sources: Sequence[Source], settings: LinkageSettings, run: Run, *,
        default_matcher: str, form: Callable[[str], Hashable] = str,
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
        for ids in self.ids if teaches or self.truth else ():
            ids.check_unique()
        self._gold, last = read_gold(files, self.ids, columns), len(sources) - 1
        apart = {place for a, b in self._gold.rows for place in ((0, a), (last, b))}
        blocks = read_blocks(self.tables, settings.block)
        self.records = DistinctRecords(self.tables, blocks, apart=apart, form=form)
        self.answers = Answers()
        for (a, b), is_match in self._gold.rows.items():
            first, second = int(self.records.of_row[0][a]), int(self.records.of_row[-1][b])
            if min(first, second) >= 0 and first != second:
                self.answers.gold[first, second] = float(is_match)
        self.teacher, are_records = None, len(self.tables[0].fields) > 1
        if settings.teacher is not None:
            teacher = as_matcher(settings.teacher)
            teacher = asked_about_things(settings.teacher, teacher) if last or are_records else teacher
            self.teacher = Teacher(teacher, self.records, settings.max_labels or DEFAULT_LABELS, run)
        elif settings.matcher and are_records and not given.fields:
            self.matcher = asked_about_things(settings.matcher, self.matcher)
        check_binary(self.teacher.matcher if self.teacher else self.matcher, run)

    @cached_property
    def language(self) -> Language:
        texts = self.records.texts
        return self.settings.language or language_of(texts[:: len(texts) // _LANGUAGE_SAMPLE + 1])

    def generator(self, workers: Workers, *, by_field: bool) -> CandidateGenerator:
        """Records are always searched by field, and plain texts only `by_field`."""
        given, texts = self.settings.retriever, self.records.texts
        if self.teacher:
            retriever = None if given is None else choose_retriever(given, texts)
        else:
            own = self.matcher.members if isinstance(self.matcher, LinkageMatcher) else {}
            retriever = retriever_for(self.matcher, given or next(iter(own.values()), None), texts)
        if by_field or self.settings.block or self.tables[0].fields:
            return FieldCandidates(self.records, retriever, workers)
        return TextCandidates(texts, retriever, workers)

    def scorer(
        self, matcher: Matcher, workers: Workers, guard: Guard | None = None, dry_run_note: str = ""
    ) -> ScoredCandidates:
        """Only a trained matcher may link a row that says very little. A guard sees to that itself."""
        records = self.records
        unscored = records.vague if is_untrained(matcher) and not guard else records.blank
        if self.answers.gold:
            unscored = unscored & ~np.isin(np.arange(len(records)), as_array(self.answers.gold))
        return ScoredCandidates(
            matcher, records, self.run, workers, unscored=unscored, guard=guard, dry_run_note=dry_run_note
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
            (scored := self.scorer(self.matcher, workers, guard, dry_run_note)).add(pairs)
            return scored
        assert isinstance(self.matcher, LinkageMatcher)
        if not len(pairs := pairs[~self.records.blank[pairs].any(axis=1)]):
            raise InputError(
                "No row is like another, so there is nothing to ask. Check --fields and --block."
            )
        some = pairs[np.random.default_rng(0).permutation(len(pairs))[: teacher.most]]
        note = "This is about the most that it may take. --max-labels sets the number of calls."
        end_dry_run(self.run, lambda: [(teacher.matcher, teacher.as_pairs(some.tolist()))], note)
        learning = ActiveLearning(self.matcher, teacher, self.records, self.answers, self._gold.elsewhere)
        trained = learning.run(pairs, generator, in_context)
        (scored := self.scorer(self.matcher, workers, guard)).add(pairs)
        # The answers are weighed on their own, so they must not also count through the matcher.
        scored.replace_scores(trained.labelled, trained.held_out_scores)
        return scored

    def settle_doubts(self, scored: ScoredCandidates, doubts: Callable[[], Floats]) -> None:
        """Asks the teacher about the decisions that are most in doubt. Each answer may settle others too."""
        if not (teacher := self.teacher):
            return
        rounds = _ROUNDS if teacher.matcher.capabilities.answers_at_once else 1
        size = max(-(-teacher.room(_DECIDING_SHARE) // rounds), _SMALLEST_ROUND)
        while teacher.room(_DECIDING_SHARE):
            current = doubts()
            picks = most_doubtful(scored.pairs, [current], size, teacher.asked | set(self.answers.gold))
            count = teacher.affordable(picks, _DECIDING_SHARE)
            self.answers.teacher |= teacher.ask(picks[:count])
            if not picks or count < len(picks):
                break

    def save_matcher(self) -> None:
        if self.teacher and (folder := self.settings.save):
            self.matcher.training |= self.teacher.provenance
            self.matcher.save(folder)
            log.info(f"Saved the matcher in {folder}. For new tables, give --matcher {folder}.")

    def log_scoring(self, scored: ScoredCandidates) -> None:
        if self.teacher:
            self.teacher.log_summary()
        else:
            scored.log_summary()

    def raise_if_incomplete(self, scored: ScoredCandidates) -> None:
        if self.teacher:
            self.teacher.raise_if_cut_short()
        else:
            scored.check_answered()


def _student(settings: LinkageSettings) -> Matcher:
    """A retriever's cosine is one more comparison."""
    if settings.retriever is None or (retriever := as_matcher(settings.retriever)).spec.kind == "bm25":
        return LinkageMatcher()
    student = LinkageMatcher(Spec("linkage", {"embedding": retriever.name}))
    student.members["embedding"] = retriever
    return student
