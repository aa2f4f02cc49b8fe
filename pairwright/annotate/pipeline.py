"""The work of `annotate`, from top to bottom."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from pairwright.annotate.page.server import PageServer
from pairwright.annotate.page.session import Session
from pairwright.annotate.planning import Request, plan
from pairwright.annotate.project import Project
from pairwright.annotate.results import write_results
from pairwright.annotate.store import Store
from pairwright.annotate.summary import sentences, summarise
from pairwright.annotate.workbook import read_sheet, write_sheets
from pairwright.core.errors import Interrupted
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.usage import counted
from pairwright.data.reader import Source


def annotate_into(
    folder: Path, request: Request, *,
    overlap: float, sheets: Sequence[Source], excel: Sequence[str], port: int | None, budget: float | None,
) -> dict[str, Any]:  # fmt: skip
    """Without a `port`, no page is served."""
    # The port is taken first, so that a busy one is reported before any work.
    with nullcontext() if port is None else PageServer(port) as server:
        store = Store(folder)
        with Run(budget=budget) as run:
            task, items, given = plan(request, store, run)
        store.save(task, items)
        project = Project(store, overlap)
        project.record(given)
        if count := project.labels.outdated:
            log.warning(
                f"The catalogue no longer has the key of {counted(count, 'label')}. They are asked again."
            )
        if sheets:
            events = [
                event for each in sheets for event in read_sheet(project, each, request.columns.encoding)
            ]
            log.info(f"Imported {counted(len(events), 'row')}: {project.record(events):,} new or changed.")
        if server:
            _serve(server, project)
    written = write_results(project) | (write_sheets(project, excel) if excel else {})
    summary = summarise(project)
    for line in [
        *sentences(summary),
        *(f"Wrote {counted(n, 'row')} to {path}." for path, n in written.items()),
    ]:
        log.info(line)
    return summary | {"files": list(map(str, written))}


def _serve(server: PageServer, project: Project) -> None:
    server.session = Session(project)
    with suppress(Interrupted, KeyboardInterrupt):
        log.info(f"Labelled so far: {len(project.labelled()):,} of {len(project.items):,}.")
        log.info(f"Open {server.url} in a browser. Ctrl-C ends this, and writes the files.")
        server.serve_forever()
    server.session.close()
    project.refresh()
