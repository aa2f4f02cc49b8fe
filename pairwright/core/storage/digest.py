"""Short names for content, by which a rerun knows what it has done already."""

import hashlib
import json
from collections.abc import Iterable

from pairwright.core.pair import Pair


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, default=float).encode()).hexdigest()[:16]


def digest_of_pairs(pairs: Iterable[Pair]) -> str:
    return digest([(pair.text_a, pair.text_b, pair.label, pair.weight) for pair in pairs])
