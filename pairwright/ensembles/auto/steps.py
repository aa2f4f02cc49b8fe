"""The encoders that `auto` tries after `features`, from the fastest to the slowest."""

from dataclasses import dataclass

from pairwright.core.text import Language

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Step:
    name: str
    """The option that replaces its model, and its folder."""
    kind: str
    model: str
    work: float
    """Millions of weights outside the word table. From these, one step's time predicts the next one's."""
    fewest_pairs: int
    """It is left out unless the time allows training on this many pairs, or on all."""
    fewest_labels: int = 0
    """With fewer training pairs it is not worth its download, unless the user names a model."""


STEPS: dict[Language, list[Step]] = {
    "en": [
        Step("bi", "bi", "sentence-transformers/all-MiniLM-L6-v2", 11, 200),
        Step("cross", "cross", "cross-encoder/ms-marco-MiniLM-L6-v2", 11, 2000),
        Step("base", "cross", "cross-encoder/stsb-roberta-base", 85, 3000, 500),
    ],
    "zh": [
        Step("bi", "bi", MULTILINGUAL, 21, 200),
        Step("cross", "cross", MULTILINGUAL, 21, 2000),
        Step("base", "cross", "google-bert/bert-base-chinese", 85, 3000, 500),
    ],
}
