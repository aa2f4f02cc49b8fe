"""Decide whether two texts match. The names below and `pairwright.api` are the public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pairwright.core.errors import InputError, StoppedEarly
    from pairwright.core.pair import Pair
    from pairwright.core.run import Run
    from pairwright.core.scores import Scores
    from pairwright.core.usage import Usage
    from pairwright.matchers.base import Matcher
    from pairwright.matchers.capabilities import Capabilities, Embedder
    from pairwright.matchers.loading import load
    from pairwright.matchers.spec import Options

__version__ = "0.2.0"

__all__ = [
    "Capabilities", "Embedder", "InputError", "Matcher", "Options", "Pair", "Run", "Scores", "StoppedEarly",
    "Usage", "load",
]  # fmt: skip

_HOMES = {
    "Capabilities": "matchers.capabilities",
    "Embedder": "matchers.capabilities",
    "InputError": "core.errors",
    "Matcher": "matchers.base",
    "Options": "matchers.spec",
    "Pair": "core.pair",
    "Run": "core.run",
    "Scores": "core.scores",
    "StoppedEarly": "core.errors",
    "Usage": "core.usage",
    "load": "matchers.loading",
}


def __getattr__(name: str) -> Any:
    # Imported on use, so that `pairwright --help` loads neither NumPy nor pydantic.
    if name not in _HOMES:
        raise AttributeError(f"module 'pairwright' has no attribute {name!r}")
    return getattr(import_module(f"pairwright.{_HOMES[name]}"), name)
