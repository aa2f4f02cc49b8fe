"""The base of matchers that hold other matchers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pairwright.core.pair import Pair
from pairwright.core.run import Run
from pairwright.core.scores import Scores
from pairwright.core.usage import Usage
from pairwright.matchers.base import Matcher, Preparation
from pairwright.matchers.capabilities import Capabilities
from pairwright.matchers.card import Card
from pairwright.matchers.loading import load
from pairwright.matchers.manifest import TrainingRecord
from pairwright.matchers.scoring import billed
from pairwright.matchers.spec import Spec


class CompositeMatcher(Matcher):
    """It prepares, checks, saves and releases its members, and adds up their costs."""

    def __init__(self, spec: Spec | None = None) -> None:
        super().__init__(spec)
        self.members: dict[str, Matcher] = {}
        """Each is saved in a folder of its name."""

    @property
    def capabilities(self) -> Capabilities:
        theirs = [member.capabilities for member in self.members.values()]
        return replace(
            super().capabilities,
            costs_money=any(each.costs_money for each in theirs),
            answers_at_once=all(each.answers_at_once for each in theirs),
            accelerators=max((each.accelerators for each in theirs), default=0),
        )

    def check(self, sample: Sequence[Pair], run: Run) -> None:
        for member in self.members.values():
            member.check(sample, run)

    def release(self) -> None:
        for member in self.members.values():
            member.release()

    def write_files(self, folder: Path) -> None:
        for name, member in self.members.items():
            member.save(folder / name)

    def _card(self) -> Card:
        members = {name: member._card() for name, member in self.members.items()}  # noqa: SLF001
        return replace(super()._card(), members=members)

    def _load_member(self, folder: Path, name: str, **options: Any) -> None:
        self.members[name] = load(folder / name, **options)

    def _adapt(self, given: Preparation) -> list[str]:
        """Its members are trained already, so they get no training pairs."""
        return [
            note
            for member in self.members.values()
            for note in member.prepare(given.sample, dev=given.dev, test=given.test, run=given.run)
        ]

    def _member_scores(self, member: Matcher, batches: Iterable[list[Pair]], run: Run) -> Iterator[Scores]:
        """Batch for batch, with the member's decisions, and its time counted as this machine's."""
        # `stream` would cut the batches anew, and they must stay aligned with the other members'.
        for _, scores in member._answers(batches, run):  # noqa: SLF001
            yield replace(scores, usage=billed(member, scores.usage))

    def _one_off_costs(self, members: Iterable[Matcher], extra: Usage) -> TrainingRecord:
        """What these members' labels and training took, and `extra`."""
        records = [member.training for member in members]
        labels = sum((record.labels_usage for record in records), Usage()) + extra
        return TrainingRecord(seconds=sum(each.seconds for each in records)) | TrainingRecord.of_labels(
            labels
        )
