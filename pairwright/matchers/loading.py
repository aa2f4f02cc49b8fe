"""From a spec or a saved folder to a matcher."""

import os
from pathlib import Path
from typing import Any

from pairwright.core.errors import InputError
from pairwright.matchers.base import Matcher
from pairwright.matchers.capabilities import NamesModelFolder
from pairwright.matchers.hub import downloaded
from pairwright.matchers.kinds import KINDS, class_of
from pairwright.matchers.manifest import MANIFEST, is_saved_matcher, read_manifest
from pairwright.matchers.spec import Spec, parse_spec

MatcherLike = str | os.PathLike[str] | Matcher


def load(spec: str | os.PathLike[str], /, **options: Any) -> Matcher:
    """Open a spec such as `"bm25,tokens=char"`, or a saved folder. Keywords add to its options."""
    text = os.fspath(spec)
    parsed = Spec(text) if is_saved_matcher(Path(text)) else parse_spec(text)
    given = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in options.items()}
    parsed = Spec(parsed.head, {**parsed.options, **given})
    folder = Path(parsed.head)
    if is_saved_matcher(folder):
        return _open_folder(folder, parsed)
    if parsed.kind == "hf":
        return _open_folder(downloaded(parsed.head), parsed)
    if "," in parsed.head and os.sep not in parsed.kind and not os.path.exists(parsed.model or ""):  # noqa: PTH110
        raise InputError(f"{parsed.head}: options are written key=value, with commas between them.")
    try:
        cls = class_of(parsed.kind, saved=False)
    except InputError:
        if parsed.kind not in KINDS and (os.path.isdir(folder) or os.sep in parsed.kind):  # noqa: PTH112
            raise InputError(
                f"{folder} is not a saved matcher: there is no {MANIFEST} in it. "
                f"A pretrained model needs its kind in front, as in cross:{folder}."
            ) from None
        raise
    return _create(cls, parsed)


def as_matcher(matcher: MatcherLike) -> Matcher:
    return matcher if isinstance(matcher, Matcher) else load(matcher)


def model_folders(*matchers: Matcher) -> list[Path | None]:
    """The folders that these matchers still need after they are saved."""
    return [each.model_folder() for each in matchers if isinstance(each, NamesModelFolder)]


def _create(cls: Any, spec: Spec) -> Matcher:
    if not (isinstance(cls, type) and issubclass(cls, Matcher)):
        raise InputError(f"The entry point '{spec.kind}' is not a subclass of pairwright.Matcher.")
    return cls(spec)


def _open_folder(folder: Path, given: Spec) -> Matcher:
    manifest = read_manifest(folder)
    head = f"{manifest.kind}:{manifest.model}" if manifest.model else manifest.kind
    matcher = _create(class_of(manifest.kind, saved=True), Spec(head, {**manifest.options, **given.options}))
    try:
        matcher._restore(folder, manifest, given)  # noqa: SLF001  Only loading may set a matcher's origin.
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError) as error:
        raise InputError(f"The saved matcher in {folder} is damaged: {error}") from error
    return matcher
