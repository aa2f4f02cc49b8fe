"""What a model does not read of its input: the end of a long text, or characters outside its vocabulary."""

import re
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from string import punctuation
from typing import Any, Self

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, texts_of
from pairwright.core.progress import log
from pairwright.core.run import Run
from pairwright.core.scores import BatchScores, Scores, as_scores
from pairwright.core.usage import counted
from pairwright.matchers.base import Matcher
from pairwright.matchers.card import Card
from pairwright.matchers.manifest import Manifest
from pairwright.matchers.spec import Spec

_FIRST_UNKNOWN = "the first text is mostly outside the model's vocabulary"
_SECOND_UNKNOWN = "the second text is mostly outside the model's vocabulary"
_ADVICE = "Choose a model that knows the texts' language and symbols."
_QUOTED_CHARACTERS = 40
_CHINESE = "\u3400-\u9fff"
_PUNCTUATION = re.escape(punctuation) + "\u2010-\u2027\u3001-\u301f！（），：；？"
# The words of WordPiece, which makes a whole word unknown if it cannot spell one part.
_WORDS = re.compile(rf"[^\s{_CHINESE}{_PUNCTUATION}]+|\S")
_ASCII_OR_HAN = re.compile(rf"[\x00-\x7f{_CHINESE}]")
_MOST_WORDS_KEPT = 65_536


class VocabularyMatcher(Matcher):
    """It gives no verdict on a text that is mostly outside its vocabulary.

    A kind provides `_unknown_among`.
    """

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
        errors = zip(pairs, super()._row_errors(pairs), strict=True)
        return [error or unknown_error(pair, unknown) for pair, error in errors]

    def _manifest(self) -> Manifest:
        return super()._manifest().model_copy(update={"fails_unknown_texts": self.fails_unknown_texts})

    def _restore(self, folder: Path, manifest: Manifest, given: Spec) -> None:
        super()._restore(folder, manifest, given)
        self.fails_unknown_texts = manifest.fails_unknown_texts


def unknown_error(pair: Pair, unknown: set[str]) -> str | None:
    return _FIRST_UNKNOWN if pair.text_a in unknown else _SECOND_UNKNOWN if pair.text_b in unknown else None


def is_unknown_text(error: str | None) -> bool:
    return error in (_FIRST_UNKNOWN, _SECOND_UNKNOWN)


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


class Alphabet:
    """The characters that a model has tokens for. `loses` finds the words of which it reads nothing."""

    def __init__(self, knows: Callable[[str], bool], loses: Callable[[str], bool] = lambda _: False) -> None:
        self._knows, self._loses = lru_cache(_MOST_WORDS_KEPT)(knows), lru_cache(_MOST_WORDS_KEPT)(loses)
        self._harmless: set[str] = set()

    @classmethod
    def of_tokenizer(cls, tokenizer: Any, *, reads_bytes: bool = True) -> Self:
        """Of `transformers` or `tokenizers`. Byte-level BPE spells a character that it lacks as bytes.

        An LLM has met such bytes often enough to read them. An encoder has not.
        """

        def spelled(word: str) -> str:
            encoded = tokenizer.encode(word, add_special_tokens=False)
            ids = getattr(encoded, "ids", encoded)
            return "".join(tokenizer.decode([each], skip_special_tokens=True) for each in ids).strip()

        def knows(character: str) -> bool:
            return bool(found := spelled(character)) and (reads_bytes or "\ufffd" not in found)

        return cls(knows, lambda word: not spelled(word))

    def unknown(self, texts: Sequence[str]) -> set[str]:
        """The texts of whose letters, digits and symbols it lacks more than half."""
        new = set("".join(texts)) - self._harmless
        doubtful = {c for c in new if _is_content(c) and not (_ASCII_OR_HAN.match(c) and self._knows(c))}
        self._harmless |= new - doubtful
        return {text for text in texts if not doubtful.isdisjoint(text) and self._lacks_most(text)}

    def _lacks_most(self, text: str) -> bool:
        lacking = total = 0
        for word in _WORDS.findall(text):
            content = list(filter(_is_content, word))
            total += len(content)
            lacking += len(content) if self._loses(word) else sum(not self._knows(each) for each in content)
        return 2 * lacking > total


def _is_content(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNS"


@dataclass(frozen=True, kw_only=True, eq=False)
class CutScores(Scores):
    """What a kind that cuts long texts returns for a chunk."""

    cut: int
    """How many of the pairs were cut."""

    @classmethod
    def of(cls, scores: Scores, cut: int) -> Self:
        return cls(**vars(scores), cut=cut)


@dataclass
class Coverage:
    """Counts add together, over the chunks of a run and over its workers."""

    name: str
    seen: int = 0
    cut: int = 0
    limit: str = ""
    """A sentence that gives `max_length`, and how to raise it."""
    silent: bool = False

    def add(self, other: "Coverage") -> None:
        self.seen += other.seen
        self.cut += other.cut
        self.limit = other.limit or self.limit

    def take(self) -> "Coverage":
        """The counts since the last call, for a worker to send to the driver."""
        taken, self.seen, self.cut = replace(self), 0, 0
        return taken

    def announce(self, noun: str = "pair") -> None:
        if self.cut and not self.silent:
            verb = "was" if self.cut == 1 else "were"
            log.warning(f"{self.name}: {self.cut:,} of {counted(self.seen, noun)} {verb} cut. {self.limit}")


def coverage_of(run: Run, name: str) -> Coverage:
    """The run's one count for the matcher of this name. It is announced when the run ends."""

    def create() -> Coverage:
        coverage = Coverage(name)
        run.resources.on_close(coverage.announce)
        return coverage

    return run.resources.get((Coverage, name), create)


def silent_run(name: str) -> Run:
    """For scoring again pairs whose coverage was already announced."""
    run = Run()
    coverage_of(run, name).silent = True
    return run


def length_limit(tokens: int, advice: str = "Set a higher max_length= to read more.") -> str:
    return f"Text beyond max_length={tokens} tokens is not read. {advice}"


class TokenizingMatcher(VocabularyMatcher):
    """A kind with a vocabulary and a length limit. It says what it did not read."""

    @property
    def alphabet(self) -> Alphabet | None:
        raise NotImplementedError

    @property
    def length_limit(self) -> str:
        """A sentence that gives `max_length`, and how to raise it."""
        raise NotImplementedError

    @property
    def most_tokens(self) -> int | None:
        """Beyond which a text is cut."""
        return getattr(self.options, "max_length", None)

    def _card(self) -> Card:
        return replace(super()._card(), most_tokens=self.most_tokens)

    def _unknown_among(self, texts: Sequence[str]) -> set[str]:
        alphabet = self.alphabet if texts else None
        return alphabet.unknown(texts) if alphabet else set()

    def _count_coverage(self, coverage: Coverage, seen: int, cut: int) -> None:
        coverage.add(Coverage(self.name, seen, cut, self.length_limit if cut else ""))

    def _batch_scorer(self) -> Callable[[list[Pair]], BatchScores]:
        """Scores the batches of one stream, and may remember its work from one to the next."""
        return self.score_batch

    def _score_batches(self, batches: Iterator[list[Pair]], run: Run) -> Iterator[Scores]:
        score = self._batch_scorer()
        for batch in batches:
            started = time.perf_counter()
            scores = as_scores(score(batch), len(batch), len(self.classes), self.name)
            cut = scores.cut if isinstance(scores, CutScores) else 0
            self._count_coverage(coverage_of(run, self.name), len(batch), cut)
            yield replace(scores, usage=replace(scores.usage, seconds=time.perf_counter() - started))
