"""De-duplication: clusters in which every text matches the cluster's representative."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pairwright.core.matchers.loading import MatcherLike, as_matcher
from pairwright.core.progress import log
from pairwright.core.runs.run import Run
from pairwright.core.text import canonical, fold, spelled_out
from pairwright.data.listing import EMPTY_TEXT, Listing
from pairwright.data.output import RowOutput
from pairwright.data.table import Row
from pairwright.linkage.cluster import write_clusters
from pairwright.search.neighbours import CandidateGenerator
from pairwright.search.retriever import retriever_for
from pairwright.search.scoring import PairScorer, check_binary
from pairwright.search.terms import Indices
from pairwright.search.ties import details

_DIGITS = re.compile(r"\d+")
_GROUPED_DIGITS = re.compile(r"\d{3,}(?:[- ]\d{3,})+")
_PHONE_DIGITS = 10
_DEFAULT_MATCHER = "tfidf,threshold=0.85"

Groups = dict[int, list[int]]
"""The members of each cluster, by its representative (its centre)."""


def exact_form(text: str) -> tuple[str, str]:
    """Punctuation stays: C++ is not C#. And 10² is not 102, though it folds to that."""
    return " ".join(fold(text).split()), canonical(text)


def symbol_classes(texts: Sequence[str]) -> Indices:
    """A class number for each text. Texts with the same symbols get the same number."""

    def ungrouped(found: re.Match[str]) -> str:
        """The grouping of a telephone number's digits is ignored."""
        digits = "".join(_DIGITS.findall(found[0]))
        return digits if len(digits) >= _PHONE_DIGITS else found[0]

    spelled = [_GROUPED_DIGITS.sub(ungrouped, spelled_out(text)) for text in texts]
    numbers = [tuple(_DIGITS.findall(text)) for text in spelled]
    symbols = [tuple(sorted(each for each in details(text) if not each.isalnum())) for text in spelled]
    spacings: dict[object, set[tuple[str, ...]]] = defaultdict(set)
    for marks, found in zip(symbols, numbers, strict=True):
        spacings[marks, "".join(found)].add(found)
    classes: dict[object, int] = {}
    forms = (
        # Numbers count only where another text has the same digits spaced differently: "1 5", "15".
        (marks, found if len(spacings[marks, "".join(found)]) > 1 else ())
        for marks, found in zip(symbols, numbers, strict=True)
    )
    return np.array([classes.setdefault(form, len(classes)) for form in forms])


def dedup_table(
    source: Listing, output: RowOutput, run: Run, *,
    matcher: MatcherLike | None, retriever: MatcherLike | None, candidates: int,
) -> int:  # fmt: skip
    """Returns the number of clusters."""
    forms: dict[tuple[str, str], int] = {}
    # For each row, the first row with the same text. An empty row is no duplicate.
    firsts = [forms.setdefault(exact_form(text), i) if text else i for i, text in enumerate(source.texts)]
    rows, counts = list(forms.values()), Counter(firsts)
    texts = [source.texts[row] for row in rows]
    if matcher is None:
        log.info(f"{_DEFAULT_MATCHER} finds the near repeats. To find paraphrases too, give --matcher.")
    classes = symbol_classes(texts) if matcher is None else np.zeros(len(texts), dtype=np.int64)
    check_binary(matcher := as_matcher(_DEFAULT_MATCHER if matcher is None else matcher), run)
    generator = CandidateGenerator(texts, retriever_for(matcher, retriever, texts))
    note = "Merging the parts of a large cluster takes some more calls."
    scorer = PairScorer(matcher, texts, run, sources=[source], dry_run_note=note)
    links = _Links(scorer, classes)
    groups = _group(generator, links, [counts[row] for row in rows], candidates)
    centre_of = {rows[member]: rows[centre] for centre, members in groups.items() for member in members}
    errors = {rows[index]: error for index, error in links.errors.items()}
    centres = [centre_of.get(first, first) for first in firsts]
    added: list[Row] = [
        {
            "representative": source.texts[centre],
            "is_representative": int(centre == row),
            "error": errors.get(first) if source.texts[row] else EMPTY_TEXT,
        }
        for row, (first, centre) in enumerate(zip(firsts, centres, strict=True))
    ]
    scorer.log_summary(source, source)
    log.info(f"Exact repeats: {len(firsts) - len(counts):,}. Near ones: {len(counts) - len(set(centres)):,}.")
    count = write_clusters(output, source, centres, added)
    scorer.check_answered(source, source)
    return count


def _group(generator: CandidateGenerator, links: "_Links", repeats: Sequence[int], candidates: int) -> Groups:
    """`repeats` has the number of rows for each text. A text without a link may be in no group."""
    links.add(generator.close_pairs(np.arange(len(generator.texts)), candidates))
    groups = _star_clustering(links.strengths, repeats)
    # Each text is compared with only a few neighbours, so a large cluster is first found in parts.
    while len(large := [centre for centre, members in groups.items() if len(members) > 1]) > 1:
        pairs = generator.close_pairs(np.array(sorted(large)), candidates)
        links.add(pairs)
        if not _merge(groups, [(a, b) for a, b in pairs.tolist() if b in links.strengths[a]], links):
            break
    return groups


class _Links:
    """The pairs that the matcher accepts. No pair is scored twice, or if its `classes` differ."""

    def __init__(self, scorer: PairScorer, classes: Indices) -> None:
        self.strengths: dict[int, dict[int, float]] = defaultdict(dict)
        self.errors: dict[int, str] = {}
        self._scorer, self._classes, self._asked = scorer, classes, np.zeros(0, dtype=np.int64)

    def add(self, pairs: Indices) -> None:
        pairs = pairs[self._classes[pairs[:, 0]] == self._classes[pairs[:, 1]]]
        codes = np.setdiff1d(pairs.min(axis=1) << 32 | pairs.max(axis=1), self._asked)
        self._asked = np.concatenate([self._asked, codes])
        new = np.stack([codes >> 32, codes & 0xFFFFFFFF], axis=1)
        scored = self._scorer(new)
        strengths = 1 + scored.scores[scored.accepted] - self._scorer.matcher.threshold
        for (a, b), strength in zip(new[scored.accepted].tolist(), strengths.tolist(), strict=True):
            self.strengths[a][b] = self.strengths[b][a] = strength
        for index, error in scored.errors.items():
            self.errors |= dict.fromkeys(new[index].tolist(), error)


def _star_clustering(strengths: dict[int, dict[int, float]], repeats: Sequence[int]) -> Groups:
    """The best linked texts become centres. Each other text joins the centre with most shared neighbours."""

    def weight(text: int) -> float:
        return 2 * repeats[text] + sum(repeats[other] * each for other, each in strengths[text].items())

    def support(text: int, centre: int) -> float:
        near = strengths[centre]
        return sum(each for other, each in strengths[text].items() if other == centre or other in near)

    groups: Groups = {}
    linked = sorted(strengths, key=lambda text: (-weight(text), text))
    for text in linked:
        if not any(other in groups for other in strengths[text]):
            groups[text] = [text]
    for text in (text for text in linked if text not in groups):
        centres = (other for other in strengths[text] if other in groups)
        groups[max(centres, key=lambda centre: support(text, centre))].append(text)
    return groups


def _merge(groups: Groups, matching_centres: list[tuple[int, int]], links: _Links) -> bool:
    """A group joins a larger one only if every text in it matches that one's centre."""
    merges = [sorted(pair, key=lambda centre: (-len(groups[centre]), centre)) for pair in matching_centres]
    if merges:
        links.add(np.array([(larger, member) for larger, smaller in merges for member in groups[smaller]]))
    merged = False
    for larger, smaller in merges:
        if larger in groups and smaller in groups and set(groups[smaller]) <= links.strengths[larger].keys():
            groups[larger] += groups.pop(smaller)
            merged = True
    return merged
