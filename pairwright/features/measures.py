"""The comparisons of one field, for many pairs at once."""

from collections.abc import Iterator, Sequence
from operator import contains, itemgetter
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Indel, LCSseq, Postfix, Prefix
from scipy import sparse

from pairwright.features.batch import EDIT_CHARACTERS, Batch, Lookup, Words, score_pairs
from pairwright.features.field_types import amount_of, days_of
from pairwright.features.terms import SOUNDS, WORDS, Array, flatten, hashes
from pairwright.features.values import Value, sounds_of
from pairwright.tables.values import FieldType

INSIDE = 4  # a shorter word turns up inside others by chance
_CHANCE = 60  # any long text comes this near to a Latin word, and ruling that out early is faster
_NEVER = 10**9
_RAREST_VALUE = 1.2
_EVIDENCE_WORTH = 4  # a sum over the fields stands against many single comparisons
_FAR = {"edits": np.log1p(8), "gap": np.log1p(1000), "relative gap": 1, "days": np.log1p(3650)}
"""The distances of a value that cannot be read. Its similarities are 0."""


class Measure(NamedTuple):
    topic: str  # what an explanation says about it
    name: str
    sign: int  # 1 if more of it speaks for a match, -1 if against, 0 if either; beyond that, it counts more
    amounts: Array  # one for each pair, or a row of them for each direction


def overlap(
    batch: Batch, grams: sparse.csr_array, whole: Sequence[sparse.csr_array] = ()
) -> Iterator[Measure]:
    """Shared n-grams, weighted by rarity: with the same field, and with the whole other record.

    `whole` has the n-grams of each pair's left record, and those of its right one.
    """
    sizes = batch.sides(grams.power(2).sum(axis=1))
    left, right = grams[batch.left], grams[batch.right]
    shared = left.multiply(right).sum(axis=1)
    yield Measure("spelling", "cosine", 1, _ratio(shared, np.sqrt(sizes.prod(axis=0))))
    if whole:
        shared = np.stack([left.multiply(whole[1]).sum(axis=1), right.multiply(whole[0]).sum(axis=1)])
    yield Measure("spelling", "grams found", 1, _ratio(shared, sizes))


def field_measures(batch: Batch, values: Sequence[Value], kind: FieldType) -> Iterator[Measure]:
    lengths = batch.sides([len(value.compact) for value in values])
    yield Measure("missing", "empty", 0, (lengths == 0).astype(float))
    direct = [*_edits(batch, values, lengths, kind)]
    if kind in ("number", "code"):  # five-digit prices look like postcodes
        direct += _amounts(batch, values)
    if kind == "date":
        direct += _dates(batch, values)
    elif kind != "number":
        direct += _order(batch, values)
    if kind == "chinese":
        direct += _pinyin(batch, values)
    if kind in ("text", "chinese"):
        direct.append(_acronym(batch, values))
    for measure in direct:
        amounts = np.where(lengths.all(axis=0), measure.amounts, np.nan)
        if kind in ("number", "date"):
            # Trees that never saw a gap in this column would take NaN for no difference.
            is_unread = batch.sides([bool(value.folded) for value in values]).all(axis=0) & np.isnan(amounts)
            amounts[is_unread] = _FAR.get(measure.name, 0)
        yield measure._replace(amounts=amounts)
    if kind in ("text", "chinese"):
        yield Measure("length", "length", 0, np.log1p(np.where(lengths, lengths, np.nan)))
        yield from _words(batch, values, 0 if kind == "chinese" else _CHANCE)
    if kind == "chinese":
        spelled = [sounds_of(value.spaced) for value in values]
        words = Words(spelled, batch.rarity, SOUNDS, inside=_NEVER, limit=300)
        yield from _found("sound", batch.look_up(words, batch.sounds, batch.sounds))
    if kind != "date":
        words = Words([value.numbers for value in values], batch.rarity, WORDS, inside=_NEVER, limit=50)
        yield from _found("numbers", batch.look_up(words, batch.numbers, batch.numbers))
    if kind not in ("number", "date"):
        yield from _codes(batch, values)


def evidence(batch: Batch, kinds: Sequence[FieldType]) -> Iterator[Measure]:
    """Over all fields: how rare the values are that agree, and how many disagree.

    Few labels cannot teach a model to add its fields up, or that a shared 1 January says less than a 17 May.
    """
    agreeing, disagreeing = np.zeros((2, len(batch.left)))
    for values, kind in zip(batch.columns, kinds, strict=True):
        texts = [value.compact for value in values]
        is_worded = kind in ("text", "chinese")
        rows, words = flatten([value.spaced.split() if is_worded else [value.compact] for value in values])
        rarities = np.bincount(rows, batch.rarity.of(WORDS, hashes(words)), len(values))
        rarity = np.minimum(batch.sides(rarities).min(axis=0), _RAREST_VALUE)
        is_given = batch.sides(list(map(bool, texts))).all(axis=0)
        alike = score_pairs(Indel.normalized_similarity, *batch.both(texts))
        # A typo keeps some of the agreement, and is little of a disagreement.
        agreeing += is_given * rarity * np.where(alike == 1, 1, np.interp(alike, (0.6, 0.95), (0, 0.7)))
        disagreeing += is_given * np.interp(alike, (0.5, 0.9), (1, 0))
    yield Measure("spelling", "rarity of what agrees", _EVIDENCE_WORTH, agreeing)
    yield Measure("spelling", "fields that disagree", -_EVIDENCE_WORTH, disagreeing)


def _ratio(above: Array, below: Array) -> Array:
    return above / np.where(below, below, np.nan)


def _edits(batch: Batch, values: Sequence[Value], lengths: Array, kind: FieldType) -> Iterator[Measure]:
    texts = batch.both([value.compact for value in values])
    cut = np.minimum(lengths, EDIT_CHARACTERS)
    common = score_pairs(LCSseq.similarity, *texts)
    topic = "value" if kind in ("number", "date") else "spelling"
    yield Measure(topic, "edit similarity", 1, _ratio(2 * common, cut.sum(axis=0)))
    yield Measure(topic, "edits", -1, np.log1p(score_pairs(OSA.distance, *texts)))
    if topic == "spelling":
        # An abbreviation is a subsequence of the full form: 北大 of 北京大学, "intl" of "international".
        yield Measure(topic, "subsequence", 1, _ratio(common, cut.min(axis=0)))
        yield Measure(topic, "same start", 1, _ratio(score_pairs(Prefix.similarity, *texts), cut.min(axis=0)))
        yield Measure(topic, "same end", 1, _ratio(score_pairs(Postfix.similarity, *texts), cut.min(axis=0)))
        yield Measure("length", "length ratio", 0, _ratio(lengths.min(axis=0), lengths.max(axis=0)))


def _amounts(batch: Batch, values: Sequence[Value]) -> Iterator[Measure]:
    numbers = batch.sides([amount_of(value.folded) for value in values])
    gap = abs(numbers[0] - numbers[1])
    yield Measure("value", "gap", -1, np.log1p(gap))
    yield Measure("value", "relative gap", -1, gap / np.maximum(abs(numbers).max(axis=0), 1e-300))


def _dates(batch: Batch, values: Sequence[Value]) -> Iterator[Measure]:
    left, right = batch.sides([days_of(value.folded) for value in values])
    yield Measure("value", "days", -1, np.log1p(abs(left[:, :, None] - right[:, None, :]).min(axis=(1, 2))))


def _order(batch: Batch, values: Sequence[Value]) -> Iterator[Measure]:
    """Words may change places, but 2-3-404 is not 3-2-404."""
    texts = batch.both([" ".join(sorted(value.spaced[:EDIT_CHARACTERS].split())) for value in values])
    yield Measure("spelling", "sorted words", 1, score_pairs(Indel.normalized_similarity, *texts))
    left, right = batch.both([value.numbers for value in values])
    alike = score_pairs(Indel.normalized_similarity, left, right)
    yield Measure("numbers", "numbers in order", 1, np.where((left != "") & (right != ""), alike, np.nan))


def _pinyin(batch: Batch, values: Sequence[Value]) -> Iterator[Measure]:
    spelled = [sounds_of(value.spaced).replace(" ", "") for value in values]
    lengths = np.minimum(batch.sides(list(map(len, spelled))), EDIT_CHARACTERS)
    common = score_pairs(LCSseq.similarity, *batch.both(spelled))
    yield Measure("sound", "pinyin", 1, _ratio(2 * common, lengths.sum(axis=0)))
    yield Measure("sound", "pinyin subsequence", 1, _ratio(common, lengths.min(axis=0)))


def initials(value: Value) -> str:
    """The first letters of a short value's words, or of its pinyin."""
    if len(value.spaced) > 80:
        return ""
    words = value.spaced if value.spaced.isascii() else sounds_of(value.spaced)
    return "".join(map(itemgetter(0), words.split()))


def _acronym(batch: Batch, values: Sequence[Value]) -> Measure:
    """Whether one value starts with a word that is made of the other's initials, as "IBM Corp" does."""
    letters = batch.both([initials(value) for value in values])
    starts = batch.both([value.spaced.partition(" ")[0] for value in values])
    lengths = np.maximum(
        *(score_pairs(Prefix.similarity, starts[side], letters[1 - side]) for side in (0, 1))
    )
    return Measure("spelling", "acronym", 1, np.clip(lengths - 1, 0, 2) / 2)


def _each_way(topic: str, name: str, sign: int, lookup: Lookup, amounts: Array) -> Measure:
    return Measure(topic, f"{topic}: {name}", sign, np.where(lookup.counts, amounts, np.nan).reshape(2, -1))


def _found(topic: str, lookup: Lookup) -> Iterator[Measure]:
    found, lacking = lookup.found, ~lookup.found
    for name, sign, amounts in (
        ("share found", 1, lookup.share(found)),
        ("rarest found", 1, lookup.rarest(found)),
        ("weight found", 1, np.log1p(lookup.total(lookup.rarities * found))),
        ("rarest lacking", -1, lookup.rarest(lacking)),
        ("second rarest lacking", -1, lookup.rarest(lacking, 1)),
        ("count lacking", -1, np.log1p(lookup.total(lacking))),
        ("weight lacking", -1, np.log1p(lookup.total(lookup.rarities * lacking))),
    ):
        yield _each_way(topic, name, sign, lookup, amounts)


def _nearness(lookup: Lookup, entries: Array, texts: Array, chance: int) -> Array:
    """How nearly its pair's text has each of these words."""
    others = texts[lookup.pairs[entries]]
    scores = score_pairs(fuzz.partial_ratio, lookup.words[entries], others, score_cutoff=chance)
    return np.maximum(scores, chance) / 100


def _words(batch: Batch, values: Sequence[Value], chance: int) -> Iterator[Measure]:
    words = Words([value.spaced for value in values], batch.rarity, WORDS, inside=INSIDE, limit=300)
    lookup = batch.look_up(words, batch.compact, batch.spaced)
    yield from _found("words", lookup)
    rarest = lookup.nth(~lookup.found)
    others = np.concatenate(batch.both([value.compact for value in values])[::-1])
    near = lookup.spread(rarest, _nearness(lookup, rarest, others, chance), 1)
    yield _each_way("words", "nearness of rarest lacking", 1, lookup, near)


def _codes(batch: Batch, values: Sequence[Value]) -> Iterator[Measure]:
    words = Words([value.codes for value in values], batch.rarity, WORDS, inside=0, limit=6)
    lookup = batch.look_up(words, batch.compact, batch.compact)
    yield from _found("codes", lookup)
    near = np.ones(len(lookup.found))
    near[~lookup.found] = _nearness(
        lookup, np.flatnonzero(~lookup.found), batch.compact[batch.others], _CHANCE
    )
    others = batch.codes[batch.others[lookup.pairs]]
    equal = np.fromiter(map(contains, others, " " + lookup.words + " "), bool, len(near))
    weight = np.minimum(lookup.lengths, 12) / 12 * lookup.rarities
    first = lookup.nth(np.ones(len(near), bool))
    for name, sign, amounts in (
        ("nearest", 1, lookup.largest(near)),
        ("farthest", -1, lookup.largest(1 - near)),
        ("nearness of rarest", 1, lookup.spread(first, near[first], 0)),
        ("longest equal", 1, lookup.largest(weight * equal)),
        ("longest found", 1, lookup.largest(weight * lookup.found)),
        # A code that is nearly there can be a typo, or can name a sibling product.
        ("longest variant", 0, lookup.largest(weight * (~lookup.found & (near >= 0.75)))),
    ):
        yield _each_way("codes", name, sign, lookup, amounts)
