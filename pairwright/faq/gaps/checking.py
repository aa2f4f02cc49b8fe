"""A teacher's check of each group: whether an entry answers it, and if none does, a draft of its question."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pairwright.core.pair import Pair
from pairwright.core.progress import progress
from pairwright.core.run import Run
from pairwright.core.text import language_of
from pairwright.core.usage import Usage
from pairwright.faq.gaps.groups import Group
from pairwright.llm_match.matcher import LlmMatcher
from pairwright.matchers.base import Matcher
from pairwright.matchers.dry_run import Workload
from pairwright.search.ranker import Found

HITS_CHECKED = 3

_LEAD = re.compile(r"^\W*((standard )?question|标准问题?|问题)\W*[:：]", re.IGNORECASE)


@dataclass(frozen=True)
class Check:
    verdict: Literal["gap", "covered", "mixed"] | None = None
    """`mixed` is a gap whose messages, by the teacher's account, ask different things."""
    covered_by: str | None = None
    draft: str | None = None
    teacher_error: str | None = None


class GroupChecker:
    def __init__(self, teacher: Matcher, found: Mapping[str, Found], run: Run) -> None:
        self._teacher, self._found, self._run, self.usage = teacher, found, run, Usage()
        self._drafter: Matcher | None = None
        if isinstance(teacher, LlmMatcher):
            # The draft is the reason that the LLM gives before its answer, so the ledger and budget apply.
            prompt = Path(__file__).with_name(f"draft_{language_of(found)}.jinja")
            self._drafter = teacher.variant(
                [],
                prompt=str(prompt),
                shots=0,
                reason=True,
                swap=False,
                pack=1,
                max_tokens=None,
                threshold=None,
            )

    def workload(self, groups: Sequence[Group]) -> Workload:
        """As if no group were covered."""
        yield self._teacher, [pair for group in groups for pair in self._candidates(group)]
        if self._drafter:
            yield self._drafter, list(map(_draft_request, groups))

    def check(self, groups: Sequence[Group]) -> list[Check]:
        """Under a budget it goes group by group, so that the money finishes the largest ones."""
        one_by_one = self._run.budget is not None and self._teacher.capabilities.answers_at_once
        step, checks = 1 if one_by_one else max(len(groups), 1), list[Check]()
        with progress("Checking groups", len(groups)) as advance:
            for some in (groups[start : start + step] for start in range(0, len(groups), step)):
                checks += self._with_drafts(some, self._verdicts(some))
                advance(len(some))
        return checks

    def _candidates(self, group: Group) -> list[Pair]:
        return [
            Pair(text, hit.text, fields={"key": hit.key})
            for text in group.examples
            for hit in self._found[text].hits[:HITS_CHECKED]
        ]

    def _verdicts(self, groups: Sequence[Group]) -> list[Check]:
        """A group is covered if most of its examples match an entry."""
        asked = list(map(self._candidates, groups))
        scores = self._teacher.score([pair for pairs in asked for pair in pairs], run=self._run)
        self.usage += scores.usage
        answers, checks = zip(scores.predicted, scores.errors, strict=True), []
        for group, pairs in zip(groups, asked, strict=True):
            rows = [(pair, *next(answers)) for pair in pairs]
            matches = [pair for pair, label, _ in rows if label == 1]
            matched = {pair.text_a for pair in matches}
            failed = {pair.text_a: error for pair, _, error in rows if error}
            if 2 * len(matched) > len(group.examples):
                checks.append(
                    Check("covered", Counter(p.fields["key"] for p in matches).most_common(1)[0][0])
                )
            elif 2 * len(matched | failed.keys()) > len(group.examples):
                checks.append(Check(teacher_error=next(iter(failed.values()))))
            else:
                checks.append(Check("gap"))
        return checks

    def _with_drafts(self, groups: Sequence[Group], checks: list[Check]) -> list[Check]:
        gaps = [at for at, check in enumerate(checks) if check.verdict == "gap"]
        if self._drafter is None or not gaps:
            return checks
        scores = self._drafter.score([_draft_request(groups[at]) for at in gaps], run=self._run)
        self.usage += scores.usage
        replies = zip(gaps, scores.predicted, scores.extras["reason"], scores.errors, strict=True)
        for at, is_one_question, reason, error in replies:
            if error:
                checks[at] = replace(checks[at], teacher_error=error)
            elif is_one_question:
                checks[at] = replace(checks[at], draft=_question_in(reason))
            else:
                checks[at] = Check("mixed")
        return checks


def _draft_request(group: Group) -> Pair:
    examples = {str(number): text for number, text in enumerate(group.examples, 1)}
    return Pair(" | ".join(group.examples), ", ".join(group.keywords) or group.examples[0], record_a=examples)


def _question_in(reply: str) -> str | None:
    """Without what models put around it: a line of introduction, a label, quotes and emphasis."""
    last_line = reply.strip().rpartition("\n")[2]
    return _LEAD.sub("", last_line).strip(' *"“”「」') or None
