"""Texts that are mostly outside a model's vocabulary. The model gives them no verdict."""

from collections.abc import Sequence
from pathlib import Path

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.spec import Spec

_UNKNOWN = "text is mostly outside the model's vocabulary"
_ADVICE = "Choose a model that knows the texts' language and symbols."
_QUOTED_CHARACTERS = 40


class VocabularyMatcher(Matcher):
    """A kind provides `_unknown_among`."""

    fails_unknown_texts = True
    """False for a folder that was saved without this rule, since stored matchers keep their scores."""
    _has_warned = False

    def _unknown_among(self, texts: Sequence[str]) -> set[str]:
        raise NotImplementedError

    def unknown_texts(self, texts: Sequence[str]) -> set[str]:
        """Those that it refuses."""
        unknown = self._unknown_among(texts)
        if self.fails_unknown_texts:
            return unknown
        if unknown and not self._has_warned:
            self._has_warned = True
            log.warning(
                f"The vocabulary of {self.name} lacks most of the text {quoted(min(unknown))}, so its score "
                "means nothing. An earlier release saved it. Train or export it again to fail such rows."
            )
        return set()

    def _row_errors(self, pairs: Sequence[Pair]) -> list[str | None]:
        unknown = self.unknown_texts(texts_of(pairs))

        def unknown_error(pair: Pair) -> str | None:
            if pair.text_a in unknown:
                return f"the first {_UNKNOWN}"
            return f"the second {_UNKNOWN}" if pair.text_b in unknown else None

        errors = zip(pairs, super()._row_errors(pairs), strict=True)
        return [error or unknown_error(pair) for pair, error in errors]

    def _manifest(self) -> Manifest:
        return super()._manifest().model_copy(update={"fails_unknown_texts": self.fails_unknown_texts})

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self.fails_unknown_texts = bool(manifest.fails_unknown_texts)


def is_unknown_text(error: str | None) -> bool:
    return error is not None and error.endswith(_UNKNOWN)


def quoted(text: str) -> str:
    return repr(text[:_QUOTED_CHARACTERS])


def split_readable(matcher: Matcher, pairs: Sequence[Pair]) -> tuple[list[Pair], list[str]]:
    """The pairs that it can read, and the texts that it cannot."""
    texts = texts_of(pairs)
    unknown = matcher.unknown_texts(texts) if isinstance(matcher, VocabularyMatcher) else set()
    readable = [pair for pair in pairs if pair.text_a not in unknown and pair.text_b not in unknown]
    return readable, [text for text in texts if text in unknown]


def check_readable(matcher: Matcher, pairs: Sequence[Pair], role: str) -> tuple[list[Pair], list[str]]:
    """As `split_readable`. A few odd pairs stop no job, but a model for another language does."""
    readable, unknown = split_readable(matcher, pairs)
    if 2 * len(readable) < len(pairs):
        raise InputError(
            f"{matcher.name} cannot read {len(pairs) - len(readable):,} of the {len(pairs):,} {role} pairs: "
            f"its vocabulary lacks most of texts such as {quoted(unknown[0])}. {_ADVICE}"
        )
    return readable, unknown


def without_unreadable(matcher: Matcher, pairs: Sequence[Pair], role: str) -> list[Pair]:
    readable, unknown = check_readable(matcher, pairs, role)
    if unknown:
        log.warning(
            f"Left out: {counted(len(pairs) - len(readable), f'{role} pair')} that {matcher.name} cannot "
            f"read. Its vocabulary lacks most of texts such as {quoted(unknown[0])}."
        )
    return readable
