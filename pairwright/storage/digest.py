"""Short names for content, by which a rerun knows what it has done already."""

import hashlib
import json
from collections.abc import Iterable

from pairwright.core.pair import Pair


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=float).encode()).hexdigest()[:16]


def digest_of_pairs(pairs: Iterable[Pair]) -> str:
    return digest([(p.text_a, p.text_b, p.label, p.weight, *(["graded"] if p.graded else [])) for p in pairs])
