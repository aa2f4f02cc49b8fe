"""The work of `annotate`, from top to bottom."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from pairwright.annotate.flags import Request, with_remembered
from pairwright.annotate.importing import import_sheets, read_sheet
from pairwright.annotate.page.server import PageServer
from pairwright.annotate.page.session import Session
from pairwright.annotate.planning import plan
from pairwright.annotate.project import Project
from pairwright.annotate.results import write_results
from pairwright.annotate.store import Store
from pairwright.annotate.summary import sentences, summarise
from pairwright.annotate.task import Cell, Filled, Sheet, item_and_annotator
from pairwright.annotate.workbook import CONFLICTS, sheet_name, write_sheets
from pairwright.core.errors import InputError
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.usage import counted
from pairwright.tables.reader import Source, display_name

_OVERLAP = 0.1


def annotate_into(
    folder: Path, request: Request, *,
    sheets: Sequence[Source], excel: Sequence[str], port: int | None, budget: float | None,
) -> dict[str, Any]:  # fmt: skip
    """Without a `port`, no page is served."""
    # The port is taken first, so that a busy one is reported before any work.
    with nullcontext() if port is None else PageServer(port) as server:
        store = Store(folder)
        earlier, kept = store.read() if store.revision() else (None, [])
        request = with_remembered(request, earlier)
        with Run(budget=budget) as run:
            task, items, given = plan(request, earlier, kept, folder, run)
        store.save(task, items)
        project = Project(store, _OVERLAP if request.overlap is None else request.overlap)
        if count := project.labels.outdated:
            log.warning(
                f"The catalogue no longer has the key of {counted(count, 'label')}. They are asked again."
            )
        if earlier and not earlier.flags:
            _find_sheets_without_id(project)
        filled = [*filter(None, [given]), *_named_sheets(project, sheets, request.columns.encoding)]
        import_sheets(project, [*filled, *_sheets_in_the_way(project, excel, filled)])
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


def _named_sheets(project: Project, sources: Sequence[Source], encoding: str | None) -> list[Filled]:
    sheets = []
    for source in sources:
        sheets += (found := read_sheet(project, source, encoding))
        if not any(map(_has_answers, found)):
            log.warning(f"{display_name(source)} holds no label and no note.")
    return sheets


def _sheets_in_the_way(project: Project, annotators: Sequence[str], read: Sequence[Filled]) -> list[Filled]:
    """A file that --excel may replace is imported first, so that no filled cell is set aside unread."""
    sheets, done = [], {each.file for each in read}
    for name in [*map(sheet_name, annotators), CONFLICTS] if annotators else ():
        if (path := project.store.folder / name).is_file() and str(path.resolve()) not in done:
            try:
                sheets += (found := read_sheet(project, path, None))
            except InputError as error:
                raise InputError(
                    f"{error} --excel would replace this file: correct it, or move it."
                ) from error
            if any(map(_has_answers, found)):
                log.info(f"{path} has filled cells, so it is imported first.")
    return sheets


def _has_answers(sheet: Filled) -> bool:
    return any(cell != Cell() for cell in sheet.cells.values())


def _find_sheets_without_id(project: Project) -> None:
    """Version 1 did not store which items it handed out, but its sheets in the folder show it."""
    out: dict[str, list[str]] = defaultdict(list)
    for path in sorted(project.store.folder.glob("sheet-*.xlsx")):
        with suppress(InputError):  # Its fault is named when it is imported.
            for key in (key for filled in read_sheet(project, path, None) for key in filled.cells):
                item, name = item_and_annotator(key)
                out[name].append(item)
    known = {sheet.annotator for sheet in project.sheets.values()}
    found = [
        Sheet(id=f"out with {n}", annotator=n, items=[*dict.fromkeys(out[n])]) for n in out.keys() - known
    ]
    project.record([], found)


def _serve(server: PageServer, project: Project) -> None:
    session = Session(project)
    log.info(f"Labelled so far: {len(project.labelled()):,} of {len(project.items):,}.")
    server.serve_until_interrupted(session, "Ctrl-C ends this, and writes the files.")
    session.close()
    project.refresh()
