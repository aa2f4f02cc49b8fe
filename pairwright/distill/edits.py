"""Minimal pairs: one of the pool's texts or records, beside a small edit of it."""

import random
import re
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from heapq import nsmallest
from itertools import accumulate, islice
from typing import NamedTuple

from pairwright.core.contrasts import CODE, HARMLESS, NEGATION, NUMBER, Contrast, Kind, has_swapped_roles
from pairwright.core.pair import Pair, texts_of
from pairwright.core.records import record_text, without_field_names
from pairwright.core.rules import Rule, Rules, plain, word_pattern
from pairwright.core.text import canonical, dictionary_words, fold, is_chinese, language_of
from pairwright.distill.siblings import find_siblings
from pairwright.storage.digest import digest

_MOST_PAIRS = 10_000
_MOST_SWAPS = 120
_FEWEST_TEXTS = 6
_MOST_FIELDS = 8
_ONE_HELD_BACK_IN = 3
_LENGTHS_OF_ONE_KIND = 2.5

_OPENINGS = {
    "en": ("Hi, ", "Hello, ", "Excuse me, ", "Well, "),
    "zh": ("请问", "你好，", "请问一下，", "您好 "),
}
_ENDINGS = {"en": (" Thanks.", " Thank you!"), "zh": ("，谢谢", "啊", "呀")}
_MARKS = {"en": "?.!", "zh": "？。！"}
_NEGATED = {"can": "can't", "will": "won't", "am": "am not", "有": "没有"}
_NEGATABLE = re.compile(
    r"(?<!how )(?<!what )(?<!where )(?<!when )(?<!who )(?<!which )"
    r"\b(?:can|will|am|is|are|was|were|do|does|did|should|would|could)\b(?!['’])"
    r"|(?<=\bi )(?P<verb>want|need|have|think|know)\b"
    r"|可以|需要|支持|(?<![功才可])能|(?<![所只还])有|(?<![但还于])是|想|会(?!员)",
    re.IGNORECASE,
)
_ROLES = (
    re.compile(r"\bfrom ((?:(?:my|the|an?) )?\w+) (?:to|into) ((?:(?:my|the|an?) )?\w+)", re.IGNORECASE),
    re.compile(r"\bis ((?:(?:my|the|an?) )?\w+) \w+ than ((?:(?:my|the|an?) )?\w+)", re.IGNORECASE),
)
_BETWEEN_ROLES = "(?:的钱|里的钱|怎么|可以|能)?(?:转到|转入|转成|转给|换成|转|到|比|给)"
_UNITS = (
    "day week month year", "days weeks months years", "seconds minutes hours", "mg g kg", "mm cm km",
    "ml l", "mb gb tb", "dollars euros pounds",
    "天 个月 年", "分钟 小时", "克 公斤", "毫升 升", "厘米 米", "元 美元",
)  # fmt: skip

Values = dict[str, str]
"""By field. A plain text is one field without a name."""


class _Side(NamedTuple):
    text: str
    values: Values
    origin: Pair


class Editor:
    """The same text always gets the same edit. A third of the texts is held back from training."""

    def __init__(self, pairs: Sequence[Pair], held_out: Sequence[Pair]) -> None:
        """The texts of `held_out` are edited only to test the student."""
        self._pool, self._held_out = pairs, held_out

    @property
    def has_like_sides(self) -> bool:
        """A query and a passage are not alike, so a text beside its edit is no example of that task."""
        ours, theirs = (
            sum(len(pair.text_b if second else pair.text_a) for pair in self._pairs) for second in (0, 1)
        )
        if self._has_records:
            return all(pair.record_a and pair.record_b for pair in self._pairs)
        return max(ours, theirs) < _LENGTHS_OF_ONE_KIND * min(ours, theirs)

    @cached_property
    def kinds(self) -> list[Contrast]:
        """All but the swaps, where enough texts can be edited in that way."""
        found = [Contrast(kind) for kind in HARMLESS]
        if not self._has_records:
            found += [Contrast("number"), Contrast("code"), Contrast("negation"), Contrast("roles")]
        for field in list(self._sides[0].values)[:_MOST_FIELDS] if self._has_records and self._sides else ():
            found += [Contrast(kind, field=field) for kind in ("field", "code", "number")]
        return list(filter(self._is_common, found))

    @cached_property
    def swaps(self) -> dict[Contrast, float]:
        """With their merits, the highest first. Units follow the pool's own words."""
        units = [Contrast("swap", words) for words in self._units()]
        least = min((merit for _, merit in self._siblings[:10]), default=1.0)
        found = dict.fromkeys(units, least) | {Contrast("swap", words): m for words, m in self._siblings}
        return {
            each: found[each] for each in sorted(found, key=lambda c: -found[c]) if self._is_common(each, 2)
        }

    def held_back(self, contrast: Contrast) -> Iterator[Pair]:
        """For asking the teacher."""
        return self._edits(contrast, self._parts[True])

    def for_training(self, contrast: Contrast) -> Iterator[Pair]:
        return self._edits(contrast, self._parts[False])

    def for_testing(self, contrast: Contrast, seen: Container[str]) -> Iterator[Pair]:
        """Of the texts of dev and test, and then of those held back, unless they are among the `seen`."""
        for sides in (self._held_out_sides, self._parts[True]):
            yield from self._edits(contrast, [(side, text) for side, text in sides if side.text not in seen])

    def beside_matches(self, swap: Contrast, matches: Sequence[Pair]) -> Iterator[Pair]:
        """Where both sides of a match have one of the words, the second gets the other word."""
        rule = Rules([swap.words])
        for pair in matches:
            first, second = _sides_of(pair)
            values = self._edit(swap, second) if rule.sides_in(first.text) else None
            if values and self._may_train(first) and self._may_train(second):
                yield from filter(rule.broken_by, [_pair(first, values, swap)])

    def _is_common(self, contrast: Contrast, fewest: int = _FEWEST_TEXTS) -> bool:
        return len(list(islice(self.held_back(contrast), fewest))) == fewest

    def _may_train(self, side: _Side) -> bool:
        return not (_is_held_back(side.text) or canonical(side.text) in self._banned)

    def _edits(self, contrast: Contrast, sides: list[tuple[_Side, str]]) -> Iterator[Pair]:
        """Each contrast starts at a place of its own, so that they do not all edit the same few texts."""
        words = [plain(word) for word in contrast.words]
        start = int(digest(contrast), 16) % max(len(sides), 1)
        for side, text in (*sides[start:], *sides[:start]):
            if (not words or words[0] in text or words[1] in text) and (values := self._edit(contrast, side)):
                yield _pair(side, values, contrast)

    @cached_property
    def _pairs(self) -> list[Pair]:
        """The same sample, whatever the pool's order."""
        return nsmallest(_MOST_PAIRS, self._pool, key=lambda pair: digest([pair.text_a, pair.text_b]))

    @cached_property
    def _has_records(self) -> bool:
        return any(pair.record_a or pair.record_b for pair in self._pairs)

    @cached_property
    def _banned(self) -> set[str]:
        return set(map(canonical, texts_of(self._held_out)))

    def _distinct_sides(self, pairs: Sequence[Pair]) -> list[_Side]:
        found = {side.text: side for pair in pairs for side in _sides_of(pair)}
        return [side for side in found.values() if self._has_records == ("" not in side.values)]

    @cached_property
    def _sides(self) -> list[_Side]:
        return [
            side for side in self._distinct_sides(self._pairs) if canonical(side.text) not in self._banned
        ]

    @cached_property
    def _held_out_sides(self) -> list[tuple[_Side, str]]:
        return [(side, plain(side.text)) for side in self._distinct_sides(self._held_out[:_MOST_PAIRS])]

    @cached_property
    def _parts(self) -> dict[bool, list[tuple[_Side, str]]]:
        """By whether they are held back. Each side comes with its plain text."""
        parts: dict[bool, list[tuple[_Side, str]]] = {True: [], False: []}
        for side in self._sides:
            parts[_is_held_back(side.text)].append((side, plain(side.text)))
        return parts

    @cached_property
    def _siblings(self) -> list[tuple[Rule, float]]:
        texts = [(each.text_a, each.text_b) for each in map(without_field_names, self._pairs)]
        return find_siblings(texts, _MOST_SWAPS)

    @cached_property
    def _chinese_roles(self) -> re.Pattern[str]:
        names = {word for words, _ in self._siblings for word in words if len(word) > 1}
        name = "|".join(map(re.escape, sorted(names, key=lambda word: (-len(word), word)))) or "(?!)"
        return re.compile(f"({name}){_BETWEEN_ROLES}({name})")

    def _units(self) -> Iterator[Rule]:
        """Of each family, the two that most often follow a number."""
        whole = "\n".join(text for _, text in self._parts[True])
        for family in map(str.split, _UNITS):
            counts = {unit: len(re.findall(rf"\d ?{word_pattern(unit)}", whole)) for unit in family}
            first, second = sorted(family, key=lambda unit: -counts[unit])[:2]
            if counts[first] >= _FEWEST_TEXTS:
                yield min(first, second), max(first, second)

    def _edit(self, contrast: Contrast, side: _Side) -> Values | None:
        chance, values, field = random.Random(f"{contrast}{side.text}"), side.values, contrast.field
        text, edited = values.get(field, ""), None
        match contrast.kind:
            case "swap":
                edited = _swapped(values, contrast.words)
            case "number" | "code":
                edited = _renumbered(values, text, NUMBER if contrast.kind == "number" else CODE, chance)
            case "field":
                other = chance.choice(self._sides or [side]).values.get(field, "")
                edited = (
                    values | {field: other}
                    if text and other and canonical(text) != canonical(other)
                    else None
                )
            case "roles":
                edited = {"": self._with_swapped_roles(text)}
            case "negation":
                edited = {"": text if NEGATION.search(text) else _NEGATABLE.sub(_negated, text, count=1)}
            case _ if self._has_records:
                edited = _in_another_form(values, contrast.kind, chance)
            case _:
                edited = {"": _reworded(text, contrast.kind, chance)}
        return edited if edited and edited != values else None

    def _with_swapped_roles(self, text: str) -> str:
        for pattern in (*_ROLES, self._chinese_roles):
            if found := pattern.search(text):
                between = text[found.end(1) : found.start(2)]
                edited = text[: found.start(1)] + found[2] + between + found[1] + text[found.end(2) :]
                return edited if has_swapped_roles(fold(text), fold(edited)) else text
        return text


def _is_held_back(text: str) -> bool:
    return int(digest(canonical(text)), 16) % _ONE_HELD_BACK_IN == 0


def _sides_of(pair: Pair) -> tuple[_Side, _Side]:
    return (
        _Side(pair.text_a, dict(pair.record_a or {"": pair.text_a}), pair),
        _Side(pair.text_b, dict(pair.record_b or {"": pair.text_b}), pair),
    )


def _pair(side: _Side, edited: Values, contrast: Contrast) -> Pair:
    """It keeps the row that it came from, for a student whose prompt reads other columns."""
    row, names = side.origin.fields, side.origin.right_names
    if "" in edited:
        return Pair(side.text, edited[""], contrast=contrast, fields=row)
    return Pair(
        side.text, record_text(edited), contrast=contrast, fields=row,
        record_a=side.values, record_b=edited, right_names=names,
    )  # fmt: skip


def _everywhere(values: Values, word: str, other: Callable[[re.Match[str]], str]) -> Values:
    """A record may say the same in two fields, and must not contradict itself."""
    pattern = re.compile(word_pattern(word), re.IGNORECASE)
    return {field: pattern.sub(other, value) for field, value in values.items()}


def _swapped(values: Values, words: Sequence[str]) -> Values | None:
    rule, whole = Rules([words]), " | ".join(values.values())
    if (side := rule.sides_in(whole).get(0)) is None:
        return None
    if not _stands_alone(words[side], whole):
        return None
    new = words[1 - side]

    def in_like_case(found: re.Match[str]) -> str:
        if found[0].isupper() and len(found[0]) > 1:
            return new.upper()
        return new[0].upper() + new[1:] if found[0][0].isupper() else new

    edited = _everywhere(values, words[side], in_like_case)
    return edited if any(rule.between(whole, " | ".join(edited.values()))) else None


def _stands_alone(word: str, text: str) -> bool:
    """Chinese has no spaces, and the 用 in 信用卡 is no word."""
    if not is_chinese(word):
        return True
    cuts = {0, *accumulate(map(len, dictionary_words(text)))}
    return all({found.start(), found.end()} <= cuts for found in re.finditer(re.escape(word), text))


def _renumbered(values: Values, text: str, pattern: re.Pattern[str], chance: random.Random) -> Values | None:
    if not (found := pattern.findall(text)):
        return None
    old = chance.choice(found)
    at = chance.choice([digit.start() for digit in re.finditer(r"\d", old.partition(".")[0])])
    new = old[:at] + chance.choice([digit for digit in "123456789" if digit != old[at]]) + old[at + 1 :]
    return _everywhere(values, old, lambda _: new)


def _negated(found: re.Match[str]) -> str:
    word = found[0]
    if not word.isascii():
        return _NEGATED.get(word, f"不{word}")
    if found["verb"]:
        return f"don't {word}"
    return word[0] + _NEGATED.get(word.lower(), f"{word}n't")[1:]


def _reworded(text: str, kind: Kind, chance: random.Random) -> str:
    language, bare = language_of([text]), text.rstrip("?.!？。！ ")
    if kind == "case":
        return text.lower() if text != text.lower() else text[:1].upper() + text[1:]
    if kind == "punctuation":
        return bare if bare and bare != text else text + chance.choice(_MARKS[language])
    if chance.random() < 2 / 3:
        return chance.choice(_OPENINGS[language]) + text
    return (bare if language == "zh" else text) + chance.choice(_ENDINGS[language])


def _in_another_form(values: Values, kind: Kind, chance: random.Random) -> Values | None:
    """A record gets no greeting."""
    worded = [field for field, value in values.items() if re.search(r"[^\W\d_]{2}", value)]
    if kind == "wording" or not worded:
        return None
    value = values[field := chance.choice(worded)]
    if kind == "case":
        return values | {field: value.lower() if value.isupper() else value.upper()}
    plainer = " ".join(re.sub(r"(?<!\d)[,，()（）]|[,，()（）](?!\d)", " ", value).split())
    return values | {field: plainer if plainer != value else value + _MARKS[language_of([value])][1]}
