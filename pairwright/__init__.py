"""Decide whether two texts match. The names below and `pairwright.api` are the public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairwright.core.errors import InputError, StoppedEarly
    from pairwright.core.matchers.base import Matcher
    from pairwright.core.matchers.capabilities import Capabilities, Embedder
    from pairwright.core.matchers.loading import load
    from pairwright.core.matchers.spec import Options
    from pairwright.core.pair import Pair
    from pairwright.core.runs.run import Run
    from pairwright.core.scores import Scores
    from pairwright.core.usage import Usage

__all__ = [
    "Capabilities", "Embedder", "InputError", "Matcher", "Options", "Pair", "Run", "Scores", "StoppedEarly",
    "Usage", "load",
]  # fmt: skip

_HOMES = {
    "Capabilities": "matchers.capabilities",
    "Embedder": "matchers.capabilities",
    "InputError": "errors",
    "Matcher": "matchers.base",
    "Options": "matchers.spec",
    "Pair": "pair",
    "Run": "runs.run",
    "Scores": "scores",
    "StoppedEarly": "errors",
    "Usage": "usage",
    "load": "matchers.loading",
}


def __getattr__(name: str) -> Any:
    # Imported on use, so that `pairwright --help` loads neither NumPy nor pydantic.
    if name not in _HOMES:
        raise AttributeError(f"module 'pairwright' has no attribute {name!r}")
    return getattr(import_module(f"pairwright.core.{_HOMES[name]}"), name)
