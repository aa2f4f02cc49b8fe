"""A text or Markdown document, split at its headings and paragraphs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pairwright.core.text import is_blank
from pairwright.tables.table import clean_text

MARKDOWN_ENDINGS = (".md", ".markdown", ".mdx")
DOCUMENT_ENDINGS = (*MARKDOWN_ENDINGS, ".txt", ".text", ".rst")

_LONGEST = 1000
"""A passage's `reading_length`: about 170 English words, or 330 Chinese characters."""
_PARAGRAPH_END, _SENTENCE_END = r"\n\s*\n", r"[。！？；][”’」）]*\s*|[.!?][\"')”]*\s+|\n\s*"
_BREAKS = [re.compile(each) for each in (_PARAGRAPH_END, _SENTENCE_END, r"\s+|[，、]", r".")]
_FRONT_MATTER = re.compile(r"---\n((?:[\w-]+:.*\n)(?:.*\n)*?)---(?:\n|$)")
_TITLE = re.compile(r"^title: *[\"']?(.*?)[\"']? *$", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    title: str
    """The headings above it, from the outermost."""
    text: str
    line: int
    anchor: str
    """Its heading as in a link, with a number where that is empty or would repeat."""


def reading_length(text: str) -> int:
    """A Chinese character says about as much as three letters, and takes three bytes."""
    return len(text.encode(errors="replace"))


def sections_of(document: str, *, is_markdown: bool) -> Iterator[Section]:
    """Short paragraphs under one heading stay together. A long one is split between its sentences."""
    document, used = re.sub(r"\r\n?", "\n", document.removeprefix("\ufeff")), Counter[str]()
    for headings, line, body in _under_headings(document) if is_markdown else [([], 1, document)]:
        title, slug = clean_text(" > ".join(headings)), _slug(headings[-1]) if headings else ""
        for part in split_text(body, _LONGEST):
            if not is_blank(part):
                used[slug] += 1
                anchor = slug if slug and used[slug] == 1 else f"{slug}~{used[slug]}"
                first = line + part.count("\n", 0, len(part) - len(part.lstrip()))
                yield Section(title, clean_text(part), first, anchor)
            line += part.count("\n")


def _under_headings(document: str) -> Iterator[tuple[list[str], int, str]]:
    """Each stretch between two headings, with the headings above it and its first line's number."""
    from markdown_it import MarkdownIt

    above: dict[int, str] = {}
    if front := _FRONT_MATTER.match(document):
        above = {0: title[1]} if (title := _TITLE.search(front[1])) else {}
        document = "\n" * front[0].count("\n") + document[front.end() :]
    lines, tokens = document.split("\n"), MarkdownIt().parse(document)
    headings = [
        (
            int(opening.tag[1]),
            "".join(each.content or " " * ("break" in each.type) for each in words.children or ()),
            opening.map,
        )
        for opening, words in pairwise(tokens)
        if opening.type == "heading_open" and not opening.level and opening.map
    ]
    own_level, own_start, start = 0, 0, 0
    for level, heading, (first, after) in [*headings, (0, "", [len(lines)] * 2)]:
        body, line = "\n".join(lines[start:first]), start
        if is_blank(body) and 0 < own_level >= level:  # No passage would carry this heading.
            body, line = above[own_level], own_start
        yield list(dict.fromkeys(filter(None, above.values()))), line + 1, body
        above = {outer: each for outer, each in above.items() if outer < level} | {level: heading}
        own_level, own_start, start = level, first, after


def split_text(text: str, longest: int) -> list[str]:
    """Into parts of at most this `reading_length`, which together are the text."""
    cuts, start, before = [0], 0, 0
    for end in _breaks(text, 0, len(text), longest, _BREAKS):
        if before > start and reading_length(text[start:end]) > longest:
            cuts.append(start := before)
        before = end
    return [text[first:last] for first, last in pairwise([*cuts, len(text)])]


def _breaks(text: str, start: int, end: int, longest: int, kinds: Sequence[re.Pattern[str]]) -> Iterator[int]:
    """The stretch is cut at the widest kind of break that makes its pieces short enough."""
    if not kinds or reading_length(text[start:end]) <= longest:
        yield end
        return
    cuts = [start, *(found.end() for found in kinds[0].finditer(text, start, end)), end]
    for first, last in pairwise(cuts):
        yield from _breaks(text, first, last, longest, kinds[1:])


def _slug(heading: str) -> str:
    return re.sub(r"[^\w\s-]", "", heading.lower()).strip().replace(" ", "-")
