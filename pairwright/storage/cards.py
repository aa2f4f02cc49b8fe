"""A model card's file. Its last line is a checksum, which tells it from a README of the user's.

The inventory does not list it, so the other files of a folder are the same with and without a card.
"""

import hashlib
import os
from itertools import filterfalse
from pathlib import Path

from pairwright.storage.atomic import replacing

README, MODEL_CARD = CARD_NAMES = ("README.md", "MODEL_CARD.md")
"""The card takes the second name where the user has the first."""

_MARK = "<!-- pairwright replaces this card on saving, unless it was edited."


def write_card_file(folder: Path, text: str) -> None:
    """In the place of an unedited card, or else under a free name."""
    paths = [folder / name for name in CARD_NAMES]
    if usable := [*filter(is_unedited_card, paths), *filterfalse(os.path.lexists, paths)]:
        with replacing(usable[0]) as draft:
            draft.write_bytes((text + _last_line(text)).encode())


def is_card(path: Path) -> bool:
    """Edited or not."""
    return _MARK in _text_of(path)


def is_unedited_card(path: Path) -> bool:
    text, mark, rest = _text_of(path).rpartition(_MARK)
    return mark + rest == _last_line(text)


def _last_line(text: str) -> str:
    return f"{_MARK} {hashlib.sha256(text.encode()).hexdigest()[:16]} -->\n"


def _text_of(path: Path) -> str:
    """With plain line ends, since git may change them."""
    is_named = path.name in CARD_NAMES and path.is_file()
    return path.read_text(encoding="utf-8", errors="replace") if is_named else ""
