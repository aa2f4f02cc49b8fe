"""All that a worker needs to rebuild the driver's state. Files travel through Ray's object store."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, Self, runtime_checkable

import ray

from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load, model_folders

Files = dict[str, Any]
"""Each file's relative path, with a reference to its bytes."""


@runtime_checkable
class SavedAsFolder(Protocol):
    """Such as an index."""

    def save(self, folder: str | os.PathLike[str]) -> None: ...

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self: ...


@runtime_checkable
class HasWorkerState(Protocol):
    def worker_state(self) -> Any:
        """What a worker needs besides the saved folder."""

    def set_worker_state(self, state: Any) -> None: ...


class Bundle:
    """Any value. A matcher, and whatever else is saved as a folder, travels as the files of that folder.

    It holds only references, because a matcher's state may hold a key, and Ray logs the arguments of an
    actor that fails.
    """

    def __init__(self, state: Any) -> None:
        self._saved: Files = {}
        self._model: Files = {}
        if isinstance(state, Matcher | SavedAsFolder):
            with tempfile.TemporaryDirectory() as temporary:
                state.save(saved := Path(temporary, "saved"))
                self._saved = _put(saved.rglob("*"), saved)
        if isinstance(state, Matcher):
            if model := next(iter(model_folders(state)), None):
                self._model = _put(model.iterdir(), model)
            extra = state.worker_state() if isinstance(state, HasWorkerState) else None
            state = _MatcherSettings(state.name, state.spec.machine_options, extra)
        elif self._saved:
            state = type(state)
        self._rest = ray.put(state)

    def unpack(self, folder: Path) -> Any:
        """`folder` must last as long as the value is used."""
        saved, model, rest = folder / "saved", folder / "model", ray.get(self._rest)
        _get(self._saved, saved)
        _get(self._model, model)
        if not isinstance(rest, _MatcherSettings):
            return rest.load(saved) if self._saved else rest
        matcher = load(saved, **rest.options)
        if self._model:
            matcher.spec = replace(matcher.spec, head=f"{matcher.spec.kind}:{model}")
        matcher.name = rest.name
        if isinstance(matcher, HasWorkerState):
            matcher.set_worker_state(rest.worker_state)
        return matcher


@dataclass(frozen=True)
class _MatcherSettings:
    """What a matcher's folder does not hold."""

    name: str
    options: dict[str, Any]
    worker_state: Any


def _put(paths: Iterable[Path], folder: Path) -> Files:
    return {
        path.relative_to(folder).as_posix(): ray.put(path.read_bytes()) for path in paths if path.is_file()
    }


def _get(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(ray.get(content))
