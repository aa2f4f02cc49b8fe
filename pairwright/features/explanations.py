"""Choosing the comparisons that moved a score most."""

from collections.abc import Sequence

import numpy as np

from pairwright.core.text import Language
from pairwright.features.comparer import WHOLE, Comparer, Comparisons
from pairwright.features.ensemble import Ensemble
from pairwright.features.phrases import SPEAKS_FOR_A_MATCH, Describer, Phrase, render
from pairwright.features.terms import Array, terms_of
from pairwright.features.values import Record, Value


class Explainer:
    """Adds up the inputs' contributions by field and topic, and describes the largest sums."""

    def __init__(self, comparer: Comparer, ensemble: Ensemble, cosines: bool, language: Language) -> None:
        self.comparer, self.ensemble, self.language = comparer, ensemble, language
        symmetric, directed = ([(c.field, c.topic) for c in columns] for columns in comparer.columns)
        inputs = (
            symmetric + ([(WHOLE, "cosine")] if cosines else []) + (directed if ensemble.directed else [])
        )
        inputs += [(WHOLE, "learned")] * len(ensemble.intercepts)
        self.groups = list(dict.fromkeys(inputs))
        self.members = np.array([[group == own for group in self.groups] for own in inputs], float)

    def explain(
        self, left: Sequence[Record], right: Sequence[Record], pairs: Comparisons, top: int
    ) -> list[str]:
        scores, shares = self.ensemble.predict(pairs), self.ensemble.contributions(pairs)
        binary = scores.shape[1] == 1
        outputs = scores.argmax(axis=1)
        moves = np.einsum("pi,ig->pg", shares[np.arange(len(pairs)), :, outputs], self.members)
        lines = []
        for row, records in enumerate(zip(left, right, strict=True)):
            describer = Describer(self.comparer, *records)
            said: list[Phrase] = []
            for group in np.argsort(-(abs(moves[row]) if binary else moves[row]), kind="stable"):
                if len(said) >= top or not moves[row, group]:
                    break
                field, topic = self.groups[group]
                rose = bool(moves[row, group] > 0)
                if topic == "cosine" and pairs.cosines is not None:
                    cosine = pairs.cosines[row]
                    phrases = [] if np.isnan(cosine) else [Phrase("cosine", None, (f"{cosine:.2f}",))]
                elif topic == "learned":
                    phrases = self._learned(describer.left, describer.right, int(outputs[row]), rose)
                else:
                    phrases = describer.describe(field, topic)
                # Say only what pulls the way that the score moved. For a class, any fact may speak for it.
                for phrase in phrases:
                    if not binary or SPEAKS_FOR_A_MATCH[phrase.kind] in (None, rose):
                        if not _repeats(phrase, said):
                            said.append(phrase)
                        break
            lines.append(
                ("；" if self.language == "zh" else "; ").join(
                    render(phrase, self.comparer.fields, self.language) for phrase in said
                )
            )
        return lines

    def _learned(self, left: list[Value], right: list[Value], output: int, rose: bool) -> list[Phrase]:
        first, second = set(terms_of(left)), set(terms_of(right))
        terms = sorted(first | second)
        shared = [term in first and term in second for term in terms]
        effects: Array = self.ensemble.words.effects(terms, shared)[:, output] * (1 if rose else -1)
        strongest = [place for place in np.argsort(-effects, kind="stable") if effects[place] > 0]
        if not strongest:
            return []
        both = shared[strongest[0]]
        words = [terms[place] for place in strongest if shared[place] == both][:3]
        return [Phrase("learned_shared" if both else "learned_differing", None, tuple(words))]


def _repeats(phrase: Phrase, said: list[Phrase]) -> bool:
    """A word that two fields hold, or that two comparisons find, is named once."""
    if phrase.kind.startswith(("shared", "lone", "other", "learned")):
        return any(phrase.values[0] in earlier.values for earlier in said)
    return phrase in said
