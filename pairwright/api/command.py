"""What every command gets from `@command`: outputs that cannot replace an input, and a dry run.

A command names the arguments that it writes to. All its other arguments are inputs, so none can be forgotten.
"""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Set
from contextlib import ExitStack
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from pairwright.core.errors import InputError
from pairwright.core.run import is_dry_run
from pairwright.core.usage import Estimate
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import ReadsSavedMatchers
from pairwright.matchers.dry_run import estimate_command
from pairwright.matchers.loading import as_matcher, model_folders
from pairwright.matchers.manifest import MANIFEST, holds_file
from pairwright.storage.atomic import check_writable
from pairwright.storage.journal import recover_for_reading
from pairwright.storage.locking import sole_writer
from pairwright.storage.outputs import check_replaceable, existing_paths, is_part_of, is_replaced_by
from pairwright.tables.columns import Columns
from pairwright.tables.formats.writer import check_output

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_INDEX_MARKER = "index.json"
_SPENDING: list[Callable[..., object]] = []


def command(
    **written: "Callable[[Outputs, Path], None]",
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Each keyword is an argument that names an output, and its value tells `Outputs` what is written there.

    A command that takes a `budget` has a dry run, which it ends with `end_dry_run`.
    """

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        signature = inspect.signature(function)

        @wraps(function)
        def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            with ExitStack() as claims:
                _check_outputs(call, written, claims)
                return function(*call.args, **call.kwargs)

        if "budget" in signature.parameters:
            _SPENDING.append(guarded)
        return guarded

    return decorate


def dry_run(
    command: Callable[Arguments, object], /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Estimate:
    """What `command(*args, **kwargs)` would newly spend. It sends and writes nothing, and needs no key."""
    if command not in _SPENDING:
        names = sorted(f"api.{each.__name__}" for each in _SPENDING)
        raise InputError(f"A dry run takes one of: {', '.join(names)}.")
    return estimate_command(lambda: command(*args, **kwargs))


class _Input:
    """One argument of a call, with each file and folder that it may name."""

    def __init__(self, value: object, annotation: object) -> None:
        self._takes_matchers = _admits(annotation, Matcher)
        self._values: Sequence[Any]
        if isinstance(value, Columns):
            self._values = value.tables or ()
        elif isinstance(value, list | tuple | Set) and _admits(annotation, Sequence):
            self._values = list(value)
        else:
            self._values = [] if value is None else [value]

    @cached_property
    def matchers(self) -> list[Matcher]:
        if not self._takes_matchers:
            return []
        return [as_matcher(value) for value in self._values if not _is_index(value)]

    def paths(self) -> list[Path]:
        """Any text that is the name of a file or folder counts, also within a spec."""
        named = list(self._values)
        for matcher in self.matchers:
            named += [matcher.folder, matcher.spec.model, *matcher.spec.unnamed.options.values()]
        return existing_paths(named)

    def models(self) -> list[Path]:
        """The folders from which its matchers are loaded. A hosted model's name is none."""
        local = [each for each in self.matchers if each.folder or not each.capabilities.costs_money]
        return existing_paths(each.folder or each.spec.model for each in local)


class Outputs:
    """Refuses, before any work, an output that cannot be written or that would destroy an input.

    `may_replace` names the arguments that the command is documented to write over.
    """

    def __init__(self, arguments: dict[str, Any], inputs: dict[str, _Input], claims: ExitStack) -> None:
        self.arguments, self._inputs, self._claims = arguments, inputs, claims

    def folder(self, folder: Path, subfolders: Iterable[str] = ()) -> None:
        """No other command may write it until this one ends. A dry run only reads it."""
        if is_dry_run():
            recover_for_reading(folder)
            check_writable(folder, folder=True)
        else:
            self._claims.enter_context(sole_writer(folder, subfolders))

    def file(self, path: Path, *, may_replace: Collection[str] = ()) -> None:
        check_writable(path, folder=False)
        self._check_not_input(path, may_replace)

    def rows(self, path: Path, *, may_replace: Collection[str] = ()) -> None:
        """A table. If it keeps every row and column of an input, it may replace that."""
        check_output(path)
        self._check_not_input(path, may_replace)

    def matcher(self, folder: Path, *, may_replace: Collection[str] = ()) -> None:
        self._save(folder, MANIFEST, may_replace)

    def index(self, folder: Path, *, may_replace: Collection[str] = ()) -> None:
        self._save(folder, _INDEX_MARKER, may_replace)

    def _save(self, folder: Path, marker: str, may_replace: Collection[str]) -> None:
        """Of `may_replace`, only the saved matcher may go: not its examples, nor a model that it needs."""
        self.folder(folder)
        check_replaceable(folder, marker)
        self._check_not_input(folder, ())
        if not folder.exists():
            return
        for name, given in self._inputs.items():
            kept = existing_paths(model_folders(*given.matchers))
            for matcher in given.matchers:
                if isinstance(matcher, ReadsSavedMatchers):
                    kept += existing_paths(matcher.saved_matchers())
            if name not in may_replace:
                kept += given.models()
            for source in kept:
                if is_replaced_by(source, folder):
                    raise InputError(
                        f"Cannot save to {folder}: it may not replace the input {source}. Name a new folder."
                    )

    def _check_not_input(self, output: Path, may_replace: Collection[str]) -> None:
        if not output.exists():
            return
        kept = [given for name, given in self._inputs.items() if name not in may_replace]
        for source in (path for given in kept for path in given.paths()):
            if source.is_file() and is_replaced_by(source, output):
                cause = "it is also an input" if output.is_file() else f"the input {source} would be lost"
            elif source.is_dir() and output.is_file() and is_part_of(output, source):
                cause = f"it is a part of the input {source}"
            else:
                continue
            raise InputError(f"Cannot write {output}: {cause}. Name another output.")


def _check_outputs(
    call: inspect.BoundArguments, written: dict[str, Callable[[Outputs, Path], None]], claims: ExitStack
) -> None:
    arguments, inputs = call.arguments, {}
    for name, parameter in call.signature.parameters.items():
        if isinstance(arguments[name], Iterator) and _admits(parameter.annotation, Sequence):
            arguments[name] = list(arguments[name])  # The files from a glob can be listed only once.
        if name not in written:
            inputs[name] = _Input(arguments[name], parameter.annotation)
    outputs = Outputs(arguments, inputs, claims)
    for name, declare in written.items():
        if arguments[name] is not None:
            declare(outputs, Path(arguments[name]))


def _admits(annotation: object, kind: type) -> bool:
    if kind in (annotation, get_origin(annotation)):
        return True
    return any(_admits(part, kind) for part in get_args(annotation))


def _is_index(value: object) -> bool:
    """`annotate` takes an index, or its folder, in the place of a matcher."""
    if isinstance(value, str | os.PathLike):
        return holds_file(Path(value), _INDEX_MARKER)
    return not isinstance(value, Matcher)
