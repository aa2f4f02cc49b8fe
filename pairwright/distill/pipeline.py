"""The main job, from the inputs to the version that is in use afterwards.

A first run is an update from an empty history. It has nothing to be compared with, so what it builds comes
straight into use. `student.py` has the steps for pairs and for an FAQ, and `corpus/` those for a corpus.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.distill.folder import check_versions, promote_candidate
from pairwright.distill.history import History
from pairwright.distill.in_use import InUse
from pairwright.distill.settings import CANDIDATE, Settings
from pairwright.eval.pages import Report
from pairwright.matchers.dry_run import Workload, end_dry_run


class Steps(ABC):
    """Making one reads and checks the inputs, and writes nothing. Its methods are called in this order."""

    dry_run_note: str
    """How the real bill may differ from that of `workload`."""

    @abstractmethod
    def workload(self) -> Workload: ...

    @abstractmethod
    def prepare_folder(self) -> None:
        """A first run sets aside the results for other inputs."""

    @abstractmethod
    def buy(self) -> None:
        """Adds labels to the history."""

    @abstractmethod
    def has_news(self) -> bool:
        """Whether a new version would differ from the one in use."""

    @abstractmethod
    def build(self, version: Path) -> None:
        """From all the labels, in this folder."""

    @abstractmethod
    def compare(self) -> dict[str, Any]:
        """What was built, with what is in use. It gives the report's part on the update."""

    @abstractmethod
    def report(self, *, replaced: bool) -> Report:
        """On what is in use from now on. `replaced` says whether that is what was built."""

    @abstractmethod
    def write_report(self, version: Path, report: Report) -> None: ...


def run_pipeline(settings: Settings, in_use: InUse, start: Callable[[InUse, History, Run], Steps]) -> Report:
    folder = settings.folder
    if in_use.exists:
        check_versions(folder)
    with Run(budget=settings.budget, retry_failed=settings.retry_failed) as run:
        history = in_use.next_history(folder)
        steps = start(in_use, history, run)
        end_dry_run(run, steps.workload, steps.dry_run_note)
        steps.prepare_folder()
        if in_use.is_unsaved:
            in_use.history.write(folder)

        steps.buy()

        # The version of an update is a candidate until it proves no worse.
        version = folder / CANDIDATE if in_use.exists else folder
        decision, replaced = None, False
        if steps.has_news():
            steps.build(version)
            decision = steps.compare() if in_use.exists else None
            replaced = decision is None or bool(decision["replaced"])
            history.decision = decision if replaced else None
            history.write(version)
        else:
            log.info(f"Nothing is new, so {folder} stays as it is.")

        report = steps.report(replaced=replaced)
        if section := decision or in_use.history.decision:
            report["update"] = section
        steps.write_report(version if replaced else folder, report)

        if in_use.exists and replaced:
            promote_candidate(folder)
        run.raise_if_stopped()
    return report
