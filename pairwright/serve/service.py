"""What the routes ask of a matcher or an index, which is opened again when its folder is replaced."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

from pairwright.core.errors import InputError, first_line
from pairwright.core.progress import log
from pairwright.core.records import Field, field_names
from pairwright.core.run import Run, resume_after_outage
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import Embedder
from pairwright.matchers.labelling import ResultLayout
from pairwright.matchers.loading import MatcherLike, load
from pairwright.matchers.manifest import MANIFEST, is_saved_matcher
from pairwright.matchers.observing import awaits_statistics
from pairwright.matchers.sides import Side, fields_for, read_pair
from pairwright.matchers.spec import Spec, parse_spec
from pairwright.search.base import BaseIndex
from pairwright.search.documents import Found
from pairwright.search.folder import is_saved_index
from pairwright.search.loading import open_index
from pairwright.tables.table import Row, clean_text

_SECONDS_BETWEEN_CHECKS = 0.5


class Service:
    """Each method gives a result for each item of a batch."""

    def __init__(
        self, served: Matcher | BaseIndex, name: str, run: Run, fields: Sequence[str] | None = None,
        saved_at: datetime | None = None,
    ) -> None:  # fmt: skip
        self.name, self.run, self.saved_at = name, run, saved_at
        self.index = served if isinstance(served, BaseIndex) else None
        matchers = served.matchers if isinstance(served, BaseIndex) else [served]
        self.matcher = next(iter(matchers), None)
        self.embedder = next((each for each in reversed(matchers) if isinstance(each, Embedder)), None)
        self.models = [each.spec.short_name for each in reversed(matchers)] or ["bm25"]
        self.fields = fields_for(self.matcher, fields) if self.matcher else []
        for matcher in matchers:
            _check_servable(matcher, run, self.fields)

    @property
    def routes(self) -> list[str]:
        needs = {
            "/match": self.matcher,
            "/search": self.index,
            "/v1/rerank": self.matcher,
            "/v1/embeddings": self.embedder,
        }
        return [route for route, part in needs.items() if part is not None]

    def warm_up(self) -> None:
        """Shows that a new version can answer, where that costs nothing, before any request depends on it."""
        if self.matcher and self.matcher.capabilities.costs_money:
            return
        if self.index is not None:
            self.search([(self.index.title(next(iter(self.index.keys))), 1)])
        else:
            side = dict.fromkeys(field_names(self.fields), "a") or "a"
            self.match([(side, side)])

    def match(self, sides: list[tuple[Side, Side]]) -> list[Row]:
        assert self.matcher
        resume_after_outage(self.run)
        pairs = [read_pair(a, b, self.fields) for a, b in sides]
        scores = self.matcher.score(pairs, run=self.run)
        return list(ResultLayout([], self.matcher, scores).rows(pairs, scores))

    def lacks_record(self, a: Side, b: Side) -> bool:
        """Whether the matcher refuses this pair because a side is no record."""
        return bool(self.matcher and self.matcher.training.record_errors([read_pair(a, b, self.fields)])[0])

    def search(self, queries: list[tuple[str, int]]) -> list[Found]:
        assert self.index is not None
        resume_after_outage(self.run)
        texts, tops = zip(*queries, strict=True)
        found = self.index.search(texts, top=max(tops), run=self.run)
        return [replace(each, hits=each.hits[:top]) for each, top in zip(found, tops, strict=True)]

    def look_up(self, queries: list[tuple[str, int]]) -> list[list[Row]]:
        assert self.index is not None
        return [
            [
                {"key": each.key, "title": self.index.title(each.key), "text": each.text}
                for each in self.index.look_up(clean_text(text), top)
            ]
            for text, top in queries
        ]

    def embed(self, texts: list[str]) -> Sequence[Any]:
        assert isinstance(self.embedder, Embedder)
        return list(self.embedder.embed(list(map(clean_text, texts))))


def _check_servable(matcher: Matcher, run: Run, fields: Sequence[Field]) -> None:
    if awaits_statistics(matcher):
        raise InputError(f"{matcher.name} must first learn which terms are rare. Use `pairwright train`.")
    if not matcher.capabilities.answers_at_once:
        raise InputError(f"A server must answer at once, so {matcher.name} cannot have batch=true.")
    # An LLM reads the file of its examples with the fields of this sample.
    record = {name: name for name in field_names(fields)}
    sample = [read_pair(record, record, fields)] if fields and matcher.capabilities.uses_prompts else []
    matcher.prepare(sample, run=run)


class _Version(NamedTuple):
    """Of a saved folder. Every save writes a new manifest."""

    inode: int
    modified: float


class ServiceSource:
    """A request takes `service` once, and so is answered by one version from start to end."""

    def __init__(self, served: MatcherLike | BaseIndex, run: Run, fields: Sequence[str] | None) -> None:
        self._run, self._fields = run, fields
        self.folder: Path | None = None
        self.reload_failed = False
        """The folder was replaced by one that does not open, so the earlier version still answers."""
        self._open: Callable[[], Matcher | BaseIndex]
        if isinstance(served, Matcher | BaseIndex):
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


def _open_folder(folder: Path, spec: Spec) -> Matcher | BaseIndex:
    return open_index(folder) if is_saved_index(folder) else load(folder, **spec.options)
