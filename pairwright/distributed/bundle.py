"""All that a worker needs to rebuild the driver's matcher. Files travel through Ray's object store."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import ray

from pairwright.matchers.base import Matcher
from pairwright.matchers.loading import load, model_folders

Files = dict[str, Any]
"""Each file's relative path, with a reference to its bytes."""


@runtime_checkable
class HasWorkerState(Protocol):
    def worker_state(self) -> Any:
        """What a worker needs besides the saved folder."""

    def set_worker_state(self, state: Any) -> None: ...


@dataclass(frozen=True)
class MatcherBundle:
    name: str
    saved: Files
    model: Files
    options: dict[str, Any]
    state: Any
    """A reference, because it may hold a key, and Ray logs the arguments of an actor that fails."""

    @classmethod
    def of(cls, matcher: Matcher) -> "MatcherBundle":
        with tempfile.TemporaryDirectory() as temporary:
            matcher.save(saved := Path(temporary, "matcher"))
            saved_files = _put([path for path in saved.rglob("*") if path.is_file()], saved)
        model = next(iter(model_folders(matcher)), None)
        model_files = _put([path for path in model.iterdir() if path.is_file()], model) if model else {}
        state = ray.put(matcher.worker_state() if isinstance(matcher, HasWorkerState) else None)
        return cls(matcher.name, saved_files, model_files, matcher.spec.machine_options, state)

    def unpack(self, folder: Path) -> Matcher:
        _get(self.saved, folder / "matcher")
        matcher = load(folder / "matcher", **self.options)
        if self.model:
            _get(self.model, folder / "model")
            matcher.spec = replace(matcher.spec, head=f"{matcher.spec.kind}:{folder / 'model'}")
        matcher.name = self.name
        if isinstance(matcher, HasWorkerState):
            matcher.set_worker_state(ray.get(self.state))
        return matcher


def _put(paths: list[Path], folder: Path) -> Files:
    return {path.relative_to(folder).as_posix(): ray.put(path.read_bytes()) for path in paths}


def _get(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(ray.get(content))
