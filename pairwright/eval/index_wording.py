"""What a report says of an index, and of an update."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pairwright.core.messages import message
from pairwright.eval.retrieval import METRIC_TITLES
from pairwright.eval.statistics import SIGNIFICANCE
from pairwright.eval.terms import answer, metric_name

Section = Mapping[str, Any]


@dataclass(frozen=True)
class IndexWords:
    index: Section

    @property
    def headline(self) -> str:
        index = self.index
        if not index["queries"]:
            return message("index.unmeasured")
        (low, high), alone = index["interval"], index["catalogue_alone"]["accuracy"]
        return message(f"index.headline_{index['measured_on']}", low=low, high=high, alone=alone, **index)

    @property
    def caveats(self) -> list[str]:
        role = self.index["measured_on"]
        return [message(f"index.caveat_{role}")] if self.index["queries"] and role != "test" else []

    @property
    def remarks(self) -> list[str]:
        index, remarks = self.index, self.caveats
        if index["already_learned"]:
            remarks.append(message("index.already_learned", count=index["already_learned"]))
        if index["queries"] and index["without_answer"]["queries"]:
            remarks.append(message("index.without_answer", **index["without_answer"]))
        reranking = message("index.reranks" if index["reranks"] else "index.does_not_rerank")
        return [*remarks, message("index.contents", **index), reranking]

    @property
    def versions(self) -> list[tuple[str, Section, str | None]]:
        """Each one's name, its figures, and how it stands against the index in use."""
        rows: list[tuple[str, Section, str | None]] = [(message("index.in_use"), self.index, None)]
        for name in ("before_update", "catalogue_alone"):
            if row := self.index[name]:
                side = "worse" if row["accuracy"] < self.index["accuracy"] else "better"
                standing = side if row["p_value"] < SIGNIFICANCE else "level"
                rows.append((message(f"index.{name}"), row, message(f"index.{standing}")))
        return rows

    @property
    def thresholds(self) -> str:
        apart = self.index["thresholds_from"] != self.index["measured_on"]
        return message("index.thresholds_apart" if apart else "index.thresholds_same")


@dataclass(frozen=True)
class UpdateWords:
    update: Section

    @property
    def sentence(self) -> str:
        update = self.update
        subject, role, metric = update["subject"], update["measured_on"], update["metric"]
        if not update["compared"]:
            return message("update.unchecked", subject=message(f"update.{subject}"))
        return message(
            "update.replaced" if update["replaced"] else "update.refused",
            subject=message(f"update.{subject}"),
            what=message(f"update.{subject}_{role}", count=update["compared"]),
            metric=METRIC_TITLES.get(metric)
            or metric_name({"metric": metric, "measure": "accuracy" if role == "dev" else "agreement"}),
            **{name: len(update[name]) for name in ("fixed", "broke")},
            **{name: update[name] or 0.0 for name in ("before", "after")},
        )

    @property
    def changes(self) -> list[tuple[str, list[tuple[str, str, str]]]]:
        """Under each heading: the text, and its answers before and after. What broke is first."""
        return [
            (message(f"update.{name}", count=len(changes)), list(map(self._cells, changes)))
            for name in ("broke", "fixed")
            if (changes := self.update[name])
        ]

    def _cells(self, change: Section) -> tuple[str, str, str]:
        before, after = (
            (change[when] or message("update.no_match"))
            if self.update["subject"] == "index"
            else answer(change[when])
            for when in ("before", "after")
        )
        return " ↔ ".join(change["texts"]), before, after
