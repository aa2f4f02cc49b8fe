"""Spreadsheets run a CSV cell that starts like a formula. An apostrophe in front keeps it text."""

import re

# Cells that already start with apostrophes get one more, so that reading undoes writing exactly.
_LIKE_A_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")


def _needs_guard(cell: str) -> bool:
    return bool(_LIKE_A_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def guard(cell: str) -> str:
    return f"'{cell}" if _needs_guard(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _needs_guard(cell[1:]) else cell
