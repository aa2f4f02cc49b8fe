"""What an export's `score.py` holds in place of definitions that need more than it may import."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pairwright.core.pair import Record

SIMPLIFIED_FILE = "simplified.json"


@dataclass(frozen=True)
class Pair:
    text_a: str
    text_b: str
    record_a: Record | None = None
    record_b: Record | None = None


def simplified(text: str) -> str:
    return text.translate(_simplified_characters())


@cache
def _simplified_characters() -> dict[int, str]:
    """OpenCC's table from traditional characters."""
    return str.maketrans(json.loads(Path(__file__).with_name(SIMPLIFIED_FILE).read_bytes()))
