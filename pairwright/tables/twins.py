"""Twin columns, which hold one field of the left and of the right record, as `web_name` and `app_name` do."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from pairwright.core.records import Field
from pairwright.tables.names import (
    GRADE_NAMES,
    GROUP_NAMES,
    LABEL_NAMES,
    LONE_TEXT_NAMES,
    TEXT_NAMES,
    names_an_id,
    plain_name,
    sounds_like_a_header,
)

_SPELLINGS = (("{}_left", "{}_right"), ("left_{}", "right_{}"), ("ltable_{}", "rtable_{}"), ("{}_a", "{}_b"))
_LEFT = re.compile(r"(?:left|ltable)[\W_](.+)|(.+)[\W_](?:left|a)", re.IGNORECASE)

_SIDES = (
    ("left", "right"), ("l", "r"), ("a", "b"), ("x", "y"), ("1", "2"), ("0", "1"), ("first", "second"),
    ("source", "target"), ("src", "tgt"), ("src", "dst"), ("old", "new"), ("query", "candidate"),
    ("左", "右"), ("甲", "乙"), ("一", "二"), ("源", "目标"), ("原", "新"), ("旧", "新"),
)  # fmt: skip
"""Markers that say which side is the left. With any others, it is the one whose columns come first."""
_ONE_RECORDS_PARTS = (
    {"first", "middle", "last", "given", "family", "full", "nick", "short"},
    {"created", "updated", "modified", "deleted"},
    {"start", "end"},
    {"min", "max"},
    {"billing", "shipping", "mailing", "home", "work", "email", "ip"},
)
"""Two markers from one of these sets are no sides: `first_name` and `last_name` belong to one person."""
_HOLDS_WORDS = re.compile(
    "(name|title|address|text|question|query|sentence|description|content|名|名称|标题|地址|文本|问题|句子|描述|内容)$"
)
_ABOUT_THE_PAIR = re.compile(
    ".*(label|score|weight|predicted|error|reason)|.*probability.*|scorefrom|explanation|unknownshare|stratum"
)
"""Also what `label` adds, so that its output is read as its input was."""
_NAME_LIKE = re.compile(r"[\w./()（）-]{1,60}( [\w./()（）-]{1,30}){0,3}")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=[^ -~])|(?=[^ -~])")
_MOST_COLUMNS = 200


class _Marker(NamedTuple):
    """What a side's columns have before or after their fields' names."""

    word: str
    is_prefix: bool


class _Column(NamedTuple):
    name: str
    field: str


_Marked = dict[_Marker, dict[str, _Column]]
"""Each marker's columns, by the plain names of their fields."""


def find_twins(columns: Sequence[str], field: Field) -> list[tuple[str, str]]:
    """The left and the right column, in each spelling that the table has. The usual spellings go first."""
    usual = _in_usual_spellings(columns, field)
    # Which of two ids is the left is for the tables to say. Beside its texts, a file holds only remarks.
    if usual or plain_name(field.left) == "id" or {"text_a", "text_b"} <= set(columns):
        return usual
    named = _by_any_name(columns)
    own, other = (named.get(name) or named.get(plain_name(name)) for name in field)
    if own:
        return [(own, other)] if other and other != own else []
    marked, name, renamed = _marked(tuple(columns)), plain_name(field.left), plain_name(field.right)
    ranked = defaultdict(list)
    for left, right in _sides(marked, {name, renamed}):
        a, b = marked[left].get(name), marked[right].get(renamed) or marked[right].get(name)
        if a and b and _fits_the_texts(columns, marked, left, right):
            ranked[_rank(marked, left, right)].append((a.name, b.name))
    return list(dict.fromkeys(ranked[max(ranked)])) if ranked else []


def twin_fields(columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Each field that has twin columns in a usual spelling, other than ids, with those columns."""
    names = (found[1] or found[2] for column in columns[:_MOST_COLUMNS] if (found := _LEFT.fullmatch(column)))
    found_twins = {
        name: _in_usual_spellings(columns, Field.named(name)) for name in names if not names_an_id(name)
    }
    return {name: twins[0] for name, twins in found_twins.items() if twins}


def guess_twins(columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """As `twin_fields`, under any two markers. Some field must hold words, as a name or an address does."""
    sides = _likeliest_sides(columns)
    if not sides:
        return {}
    left, right = (_marked(tuple(columns))[side] for side in sides)
    shared = [(each, right[name]) for name, each in left.items() if name in right]
    return {a.field: (a.name, b.name) for a, b in shared if not _is_no_field(a.field)}


def holds_only_twins(columns: Sequence[str]) -> bool:
    """Whether reading the guessed twins would leave out nothing that could be part of a side."""
    twins, sides = guess_twins(columns), _likeliest_sides(columns)
    if not (twins and sides) or (len(twins) == 1 and not _is_ordered(*sides)):
        return False
    left, right = (_marked(tuple(columns))[side] for side in sides)
    single = [each for name, each in (left | right).items() if (name in left) != (name in right)]
    paired = {each.name for each in (*left.values(), *right.values())}
    unpaired = (column for column in columns if column not in paired and not _is_no_field(column))
    others = [column for column in unpaired if not _ABOUT_THE_PAIR.fullmatch(plain_name(column))]
    return (
        all(_is_no_field(each.field) for each in single)
        and LONE_TEXT_NAMES.isdisjoint(map(plain_name, others))
        and 2 * len(others) <= len(twins)
    )


def _by_any_name(columns: Sequence[str]) -> dict[str, str]:
    return {plain_name(column): column for column in reversed(columns)} | {each: each for each in columns}


def _in_usual_spellings(columns: Sequence[str], field: Field) -> list[tuple[str, str]]:
    named = _by_any_name(columns)

    def column(spelling: str, name: str) -> str | None:
        return named.get(wanted := spelling.format(name)) or named.get(plain_name(wanted))

    found = ((column(a, field.left), column(b, field.right) or column(b, field.left)) for a, b in _SPELLINGS)
    return [(left, right) for left, right in found if left and right]


@lru_cache(maxsize=32)
def _marked(columns: tuple[str, ...]) -> _Marked:
    """Every way to cut each column's name in two, between words or Chinese characters."""
    marked: _Marked = defaultdict(dict)
    for column in filter(_NAME_LIKE.fullmatch, columns[:_MOST_COLUMNS]):
        for cut in _WORD_BREAK.finditer(column):
            head, tail = column[: cut.start()], column[cut.end() :]
            if any(map(str.isalnum, head)) and any(map(str.isalnum, tail)):
                marked[_Marker(plain_name(head), True)].setdefault(plain_name(tail), _Column(column, tail))
                marked[_Marker(plain_name(tail), False)].setdefault(plain_name(head), _Column(column, head))
    return dict(marked)


def _sides(marked: _Marked, fields: set[str]) -> Iterator[tuple[_Marker, _Marker]]:
    """The left and the right marker, of any two that stand beside one of the `fields`."""
    markers = [marker for marker, columns in marked.items() if not fields.isdisjoint(columns)]
    for first, second in combinations(markers, 2):
        is_one_record = any({first.word, second.word} <= words for words in _ONE_RECORDS_PARTS)
        if first.is_prefix == second.is_prefix and not is_one_record:
            yield (second, first) if _is_ordered(second, first) else (first, second)


def _is_ordered(left: _Marker, right: _Marker) -> bool:
    return any(a in left.word and left.word.replace(a, b, 1) == right.word for a, b in _SIDES)


def _rank(marked: _Marked, left: _Marker, right: _Marker) -> tuple[int, bool]:
    return len(marked[left].keys() & marked[right].keys()), _is_ordered(left, right)


def _fits_the_texts(columns: Sequence[str], marked: _Marked, left: _Marker, right: _Marker) -> bool:
    """Where two columns have the usual names of texts, twins are marked as those are."""
    names = set(map(plain_name, columns))
    texts = [(a, b) for a, b in TEXT_NAMES if a in names and b in names]
    lefts, rights = ({m.word, *(plain_name(each.name) for each in marked[m].values())} for m in (left, right))
    return not texts or any(a in lefts and b in rights for a, b in texts)


def _likeliest_sides(columns: Sequence[str]) -> tuple[_Marker, _Marker] | None:
    """None unless one pair of markers is ahead of every pair that would join other columns."""
    marked = _marked(tuple(columns))
    worded = {name for each in marked.values() for name in each if _HOLDS_WORDS.search(name)}
    ranked = defaultdict(list)
    for left, right in _sides(marked, worded):
        shared = marked[left].keys() & marked[right].keys()
        # `user_name` and `product_name` name two kinds of thing, so they are no two records of one kind.
        are_kinds = all(sounds_like_a_header([side.word]) for side in (left, right))
        if shared & worded and (_is_ordered(left, right) or (len(shared) > 1 and not are_kinds)):
            ranked[_rank(marked, left, right)].append((left, right))
    if not ranked:
        return None
    best = ranked[max(ranked)]
    joined = {
        frozenset(each.name for name, each in marked[side].items() if name in marked[other])
        for left, right in best
        for side, other in ((left, right), (right, left))
    }
    # 甲方名称 is 名称 under 甲方, rather than 方名称 under 甲.
    return max(best, key=lambda sides: len(sides[0].word)) if len(joined) == 2 else None


def _is_no_field(name: str) -> bool:
    """Splink names each record's table in `source_dataset`."""
    return names_an_id(name) or plain_name(name) in (
        *LABEL_NAMES,
        *GRADE_NAMES,
        *GROUP_NAMES,
        "sourcedataset",
    )
