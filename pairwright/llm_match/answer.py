"""A model's answer about one pair, and the label in it.

Whatever is not plainly an answer is unreadable, never a guess.
"""

import hashlib
import json
import math
import re
from dataclasses import dataclass
from typing import Any

from pairwright.core.text import fold
from pairwright.prompts.template import Answers, scale_of

TokenChoices = list[tuple[str, list[tuple[str, float]]]]
"""Tokens of a reply, each with the likeliest tokens at its place and their log-probabilities."""

_PLACEHOLDER_LOGPROB = -9000
"""Providers write -9999 for a token whose probability they do not give."""

GAVE_UP = "gave up"
"""The ledger's mark of a temporary failure, at the start of its error. The next run asks again unbidden."""

_THINKING = re.compile(r"\A.*</think>", re.DOTALL)
_LEAD = re.compile(
    r"(?:(?:the |my )?(?:final )?(?:answer|verdict|label)|答案|回答|结论)"
    r"\W{0,2}?(?:(?: is|是|为)?[:：]| is )",
    re.I,
)
# These count only at the very start, since a remark after the answer may begin with the same words.
_OPENING = re.compile(
    r"\W*(?:(?:the |my )?(?:final )?(?:output|result|response|reply|prediction|decision|judge?ment|conclusion"
    r"|classification|match|assistant|answer|verdict|label|a)|(?:最终|我的|判断|匹配)?(?:输出|结果|判断|判定|回复|标签|答案|答))"
    r"\W{0,2}?(?:(?: is|是|为)?\s?[:：]| is )",
    re.I,
)
_CLAUSE_END = re.compile(r"[,.;:!\n。、(){}]|\s[-–]+\s|—")
_DECORATION = re.compile(r"[*_`#\"'“”‘’「」【】\[\]]")
_ENGLISH = re.compile(
    r"(?:(?:they|these|it|this|both|the(?: two)? \w+|these two \w+) ?(?:are|re|is|s|do|does|have)? ?)?"
    r"(?P<denied>not |no |nt |non-?)?(?:mean |have )?(?:a |an |the )?"
    r"(?:(?P<match>same|match(?:es)?|similar|equivalent|relevant|duplicates?)|different|irrelevant|mismatch)"
    r"(?: (?:meaning|product|intent|thing|question)s?)?"
)
_CHINESE = re.compile(
    r"(?:(?:这?两[句个条段款](?:话|句子|问题|文本|商品)?|两者|二者|它们)的?)?(?:意思|含义|语义)?"
    r"(?:(?P<denied>并?不是?)|是)?(?:(?P<match>相同|相似|一样|一致|匹配|相关)|不同|无关)的?"
)
_PLAIN = {"yes": 1, "true": 1, "是": 1, "是的": 1, "no": 0, "false": 0, "否": 0, "不是": 0, "不是的": 0}
_NUMBER = r"-?\d+(?:\.\d+)?"
_GRADE = re.compile(
    r"\s*(?:(?:the |my )?(?:final )?(?:similarity ?)?(?:grade|score|rating)?(?: ?:| is)"
    r"|(?:相似度)?(?:分数|得分|评分|打分)?(?:(?:是|为):?|:))?"
    rf"\s*(?P<grade>{_NUMBER})\s*分?(?:\s*(?:/|out of)\s*(?P<top>{_NUMBER})\s*分?)?"
    r"(?=\s*$|\s*[\n(;:!。—]|[.,](?!\d)|\s+[-–]+\s+\D)(?P<remark>.*)",
    re.DOTALL,
)
_OTHER_GRADE = re.compile(
    rf"(?:^|[,;:(\n。]|\.\s|\b(?:or|maybe|perhaps)|或者?|也许|可能是?)\s*({_NUMBER})\s*分?\s*(?=$|[,.;)\n。])"
)
_PACKED_LINE = re.compile(r"\W*(\d+)\s*[.:)、：．]\s*(.+)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """As the ledger keeps it. Its fields are the ledger's columns, in order."""

    text: str = ""
    tokens: TokenChoices | None = None
    error: str | None = None
    """Why there is no text."""
    input_tokens: float = 0
    output_tokens: float = 0
    cost: float | None = 0.0
    currency: str | None = None
    seconds: float = 0.0
    """Its share of the wall time of the run that bought it."""
    latency: float | None = None

    @property
    def has_logprobs(self) -> bool:
        """A list of nothing but 0 and placeholders only repeats the reply."""
        return any(
            _PLACEHOLDER_LOGPROB < logprob < 0 for _, choices in self.tokens or () for _, logprob in choices
        )

    @property
    def gave_up(self) -> bool:
        return (self.error or "").startswith(GAVE_UP)


def question_key(*parts: Any) -> bytes:
    """Part of the ledger's format: any change here makes users buy their answers again."""
    return hashlib.sha256(json.dumps(parts, separators=(",", ":"), sort_keys=True).encode()).digest()[:16]


@dataclass(frozen=True, slots=True)
class ParsedAnswer:
    probabilities: dict[float | str, float]
    basis: str
    """`logprobs`; `bound` where a label was not among the likeliest tokens; or `reply`."""
    reason: str | None

    @property
    def expected_grade(self) -> float:
        return sum(float(grade) * probability for grade, probability in self.probabilities.items())


def _read_label(reply: str, answers: Answers) -> float | str | None:
    """The first clause must be an answer, and no later clause may be another."""
    opening = _OPENING.match(reply)
    for text in (reply, reply[opening.end() :]) if opening else (reply,):
        if _numbers_are_grades(answers):
            if (grade := _read_grade(text, answers)) is not None:
                return grade
            continue
        clauses = [part.strip() for part in _CLAUSE_END.split(_DECORATION.sub("", fold(text)))]
        labels = [_clause_label(clause, answers) for clause in clauses if clause]
        if labels and labels[0] is not None and len(set(labels) - {None}) == 1:
            return labels[0]
    return None


def _numbers_are_grades(answers: Answers) -> bool:
    """Whether the words are the grades themselves, and not such as low, medium and high."""
    return bool(scale_of(answers)) and all(
        re.fullmatch(_NUMBER, word) and float(word) == label for word, label in answers.items()
    )


def _read_grade(text: str, answers: Answers) -> float | None:
    """One number within the scale, as in 4, 4.5, 4/5 or 4分. A remark may follow, but no other grade."""
    found, scale = _GRADE.match(_DECORATION.sub("", fold(text))), scale_of(answers)
    if not found or not scale:
        return None
    grade = float(found["grade"])
    others = {float(number) for number in _OTHER_GRADE.findall(found["remark"])} - {grade}
    fits = scale[0] <= grade <= scale[1] and float(found["top"] or scale[1]) == scale[1]
    return grade if fits and not any(scale[0] <= other <= scale[1] for other in others) else None


def _clause_label(clause: str, answers: Answers) -> float | str | None:
    for word, label in answers.items():
        if clause == _DECORATION.sub("", fold(word)):
            return label
    # Other ways of saying it count only where the template's own words have their usual sense.
    usual = all(_usual_sense(fold(word)) == label for word, label in answers.items())
    return _usual_sense(clause) if usual else None


def _usual_sense(clause: str) -> int | None:
    if clause in _PLAIN:
        return _PLAIN[clause]
    found = _ENGLISH.fullmatch(clause) or _CHINESE.fullmatch(clause)
    if not found or (found["denied"] and not found["match"]):
        return None
    return int(bool(found["match"]) and not found["denied"])


def read_answer(answer: Answer, answers: Answers, *, with_reason: bool) -> ParsedAnswer | None:
    text = _THINKING.sub("", answer.text).strip()
    leads = list(_LEAD.finditer(text))
    reason = None
    if leads:
        reason, text = text[: leads[-1].start()].strip(" \n*#"), text[leads[-1].end() :]
    elif with_reason:
        reason, _, text = text.rpartition("\n")
    label = _read_label(text, answers)
    if label is None:
        return None
    reason = (reason or "").strip() if with_reason else None
    at_end = with_reason or "</think>" in answer.text
    if answer.has_logprobs and (found := _from_logprobs(answer.tokens or [], answers, label, at_end)):
        return ParsedAnswer(*found, reason)
    return ParsedAnswer(dict.fromkeys(answers.values(), 0.0) | {label: 1.0}, "reply", reason)


def _from_logprobs(
    tokens: TokenChoices, answers: Answers, said: float | str, at_end: bool
) -> tuple[dict[float | str, float], str] | None:
    spellings = {fold(word): label for word, label in answers.items()}

    def label_of(token: str) -> float | str | None:
        start = fold(token).strip()
        labels = [label for word, label in spellings.items() if start and word.startswith(start)]
        return spellings.get(start, labels[0] if len(labels) == 1 else None)

    places = [(label_of(token), choices) for token, choices in tokens if label_of(token) is not None]
    graded = scale_of(answers) is not None
    if graded:  # Other numbers may stand near the grade, as in 4/5.
        places = [place for place in places if place[0] == said]
    if not places:
        return None
    label, choices = places[-1 if at_end else 0]
    known = [
        (token, math.exp(min(logprob, 0))) for token, logprob in choices if logprob > _PLACEHOLDER_LOGPROB
    ]
    masses = dict.fromkeys(answers.values(), 0.0)
    for token, probability in known:
        if (owner := label_of(token)) is not None:
            masses[owner] += probability
    if label != said or not masses[said]:
        return None
    if graded:  # Bounds for the many grades outside the list would pull the expected one to the middle.
        listed = sum(masses.values())
        return {each: mass / listed for each, mass in masses.items()}, "logprobs"
    # A label outside the list is at most as likely as the list's last token, and as all that is left.
    bound = max(min(1 - sum(p for _, p in known), *(p for _, p in known)), 1e-9)
    if 0.0 in masses.values() and bound >= masses[said]:
        return None
    total = sum(mass or bound for mass in masses.values())
    basis = "bound" if 0.0 in masses.values() else "logprobs"
    return {each: (mass or bound) / total for each, mass in masses.items()}, basis


def split_packed(reply: str, count: int, answers: Answers) -> list[str] | None:
    """The answer to each of `count` numbered pairs, or None unless all of them line up."""
    lines = [_PACKED_LINE.fullmatch(line.strip()) for line in _THINKING.sub("", reply).splitlines()]
    numbered = [(int(line[1]), line[2]) for line in lines if line]
    if [number for number, _ in numbered] != list(range(1, count + 1)):
        return None
    texts = [text for _, text in numbered]
    return texts if all(_read_label(text, answers) is not None for text in texts) else None
