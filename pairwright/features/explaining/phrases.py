"""The wording of explanations, in English and Chinese."""

from collections.abc import Sequence
from typing import NamedTuple

from pairwright.core.text import Language
from pairwright.features.comparing.comparer import WHOLE

_SHOWN_CHARACTERS = 40


class Wording(NamedTuple):
    match: bool | None  # whether it reads as a reason for a match, or against one
    en: str
    zh: str


PHRASES = {
    "same": Wording(True, "{field} is the same: {values}", "{field}相同：{values}"),
    "close": Wording(True, "{field} is close: {values}", "{field}相近：{values}"),
    "differs": Wording(False, "{field} differs: {values}", "{field}不同：{values}"),
    "alike": Wording(True, "{field} is spelled {values} alike", "{field}的字面相似度为 {values}"),
    "unlike": Wording(False, "{field} is spelled only {values} alike", "{field}的字面相似度只有 {values}"),
    "short form": Wording(True, "{field} may be a short form: {values}", "{field}可能是简称：{values}"),
    "homophones": Wording(True, "{field} sounds the same: {values}", "{field}读音相同：{values}"),
    "empty": Wording(None, "{field} is empty on one side", "{field}有一边为空"),
    "both empty": Wording(None, "{field} is empty on both sides", "{field}两边都为空"),
    "length": Wording(False, "{field} differs in length: {values}", "{field}长度不同：{values}"),
    "shared words": Wording(True, "{field} shares words: {values}", "{field}有相同的词：{values}"),
    "lone words": Wording(
        False, "{field} has words on one side only: {values}", "{field}有只在一边出现的词：{values}"
    ),
    "shared numbers": Wording(True, "{field} shares numbers: {values}", "{field}有相同的数字：{values}"),
    "lone numbers": Wording(
        False, "{field} has numbers on one side only: {values}", "{field}有只在一边出现的数字：{values}"
    ),
    "number order": Wording(
        False, "{field} has its numbers in another order: {values}", "{field}的数字顺序不同：{values}"
    ),
    "shared model": Wording(True, "model number is on both sides: {values}", "两边都有型号：{values}"),
    "other model": Wording(False, "model number differs: {values}", "型号不同：{values}"),
    "lone model": Wording(False, "model number is on one side only: {values}", "型号只在一边出现：{values}"),
    "shared code": Wording(True, "code is on both sides: {values}", "两边都有编号：{values}"),
    "other code": Wording(False, "code differs: {values}", "编号不同：{values}"),
    "lone code": Wording(False, "code is on one side only: {values}", "编号只在一边出现：{values}"),
    "cosine": Wording(None, "the embeddings' cosine is {values}", "向量的余弦相似度为 {values}"),
    "learned shared": Wording(None, "both sides have: {values}", "两边都有：{values}"),
    "learned differing": Wording(None, "only one side has: {values}", "只有一边有：{values}"),
}


class Phrase(NamedTuple):
    kind: str  # a key of PHRASES
    field: int | None
    values: tuple[str, ...] = ()


def render(phrase: Phrase, fields: Sequence[str], language: Language) -> str:
    wording, chinese = PHRASES[phrase.kind], language == "zh"
    whole = "整条记录" if chinese else "the record"
    values = [" ".join(value.split()) for value in phrase.values]
    values = [v if len(v) <= _SHOWN_CHARACTERS else v[: _SHOWN_CHARACTERS - 1] + "…" for v in values]
    return (wording.zh if chinese else wording.en).format(
        field=whole if phrase.field in (None, WHOLE) else fields[phrase.field or 0],
        values=("、" if chinese else ", ").join(values),
    )
