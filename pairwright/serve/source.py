"""Opening what is served, and opening it again when its folder is replaced."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

from pairwright.core.errors import first_line
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import MatcherLike, load
from pairwright.matchers.manifest import MANIFEST, is_saved_matcher
from pairwright.matchers.spec import Spec, parse_spec
from pairwright.search.index import Index
from pairwright.search.storage import is_saved_index
from pairwright.serve.service import Service

_SECONDS_BETWEEN_CHECKS = 0.5


class _Version(NamedTuple):
    """Of a saved folder. Every save writes a new manifest."""

    inode: int
    modified: float


class ServiceSource:
    """A request takes `service` once, and so is answered by one version from start to end."""

    def __init__(self, served: MatcherLike | Index, run: Run, fields: Sequence[str] | None) -> None:
        self._run, self._fields = run, fields
        self.folder: Path | None = None
        self.reload_failed = False
        """The folder was replaced by one that does not open, so the earlier version still answers."""
        self._open: Callable[[], Matcher | Index]
        if isinstance(served, Matcher | Index):
            self._name = served.spec.short_name if isinstance(served, Matcher) else "index"
            self._open = lambda: served
        else:
            is_folder = is_saved_index(Path(served)) or is_saved_matcher(Path(served))
            spec = Spec(str(served)) if is_folder else parse_spec(str(served))
            self._name, self._open = spec.short_name, partial(load, served)
            if is_folder or is_saved_matcher(Path(spec.head)):
                self.folder = Path(spec.head).absolute()  # Not resolved, since a link may be moved too.
                self._name = self.folder.name
                self._open = partial(_open_folder, self.folder, spec)
        self._seen = self._version()
        self.service = self._new_service(self._seen)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Loading has a thread of its own, so requests go on meanwhile."""
        ended = Event()

        def watch() -> None:
            while not ended.wait(_SECONDS_BETWEEN_CHECKS):
                self._reload_if_replaced()

        thread = Thread(target=watch, name="pairwright-reload")
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _reload_if_replaced(self) -> None:
        if (version := self._version()) in (None, self._seen):
            return
        try:
            service = self._new_service(version)
            service.warm_up()
        except Exception as error:  # Whatever is wrong with the new folder, the old one can still answer.
            if version == self._version():
                self._seen, self.reload_failed = version, True
                log.warning(f"{self.folder} does not open, so the earlier one stays. {first_line(error)}")
            return
        if version == self._version():  # Otherwise its parts may be from two versions.
            self.service, self._seen, self.reload_failed = service, version, False
            log.info(f"Reloaded {self._name}.")

    def _new_service(self, version: _Version | None) -> Service:
        saved_at = datetime.fromtimestamp(version.modified, UTC) if version else None
        return Service(self._open(), self._name, self._run, self._fields, saved_at)

    def _version(self) -> _Version | None:
        """None without a folder, and for a moment while one is being replaced."""
        if self.folder is None:
            return None
        try:
            status = (self.folder / ("index.json" if is_saved_index(self.folder) else MANIFEST)).stat()
        except OSError:
            return None
        return _Version(status.st_ino, status.st_mtime)


def _open_folder(folder: Path, spec: Spec) -> Matcher | Index:
    return Index.load(folder) if is_saved_index(folder) else load(folder, **spec.options)
