"""The label in a model's answer about one pair, with its probability and its reason.

Whatever is not plainly an answer is unreadable, never a guess.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from pydantic_core import from_json

from pairwright.core.text import fold
from pairwright.llm_match.answer import (
    END_OF_THINKING,
    PLACEHOLDER_LOGPROB,
    Answer,
    Place,
    TokenChoices,
    without_thinking,
)
from pairwright.prompts.json_shape import is_denial, objects_in, verdict_rank
from pairwright.prompts.template import Answers, scale_of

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
_JSON_START = re.compile(r'\{\s*"')
_JSON_ALONE = re.compile(r"(?:```\w*\s*)?\{")
_AROUND_A_JSON_VALUE = ' \n":,}'
_PACKED_LINE = re.compile(r"\W*(\d+)\s*[.:)、：．]\s*(.+)")

TokenReader = Callable[[str], float | str | None]
"""The label whose word a token starts."""


@dataclass(frozen=True, slots=True)
class ParsedAnswer:
    probabilities: dict[float | str, float]
    basis: str
    """`logprobs`; `bound` where a label was not among the likeliest tokens; or `reply`."""
    reason: str | None
    others: dict[str, Any] = field(default_factory=dict)
    """The other keys of a reply in JSON."""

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
    return _usual_sense(clause) if _are_usual(answers) else None


def _are_usual(answers: Answers) -> bool:
    return all(_usual_sense(fold(word)) == label for word, label in answers.items())


def _usual_sense(clause: str) -> int | None:
    if clause in _PLAIN:
        return _PLAIN[clause]
    found = _ENGLISH.fullmatch(clause) or _CHINESE.fullmatch(clause)
    if not found or (found["denied"] and not found["match"]):
        return None
    return int(bool(found["match"]) and not found["denied"])


def read_answer(answer: Answer, answers: Answers, *, with_reason: bool) -> ParsedAnswer | None:
    """A reply may hold JSON, prose or both. Wherever it states an answer, that must be the same."""
    if "{" not in (reply := answer.reply):
        return _read_prose(answer, answers, with_reason)
    objects = [each for each in map(_json_in, [reply, *objects_in(reply)]) if _verdicts_in(each, answers)]
    stated = {label for each in objects for label in _verdicts_in(each, answers).values()}
    prose = None if objects and _JSON_ALONE.match(reply) else _read_prose(answer, answers, with_reason)
    if stated <= {None}:
        return prose
    if prose:
        stated.add(_read_label(_split_reason(reply, with_reason)[1], answers))
    return _read_json(answer, answers, objects[0]) if len(stated) == 1 else None


def read_first_token(answer: Answer, answers: Answers) -> ParsedAnswer | None:
    """From the likeliest tokens at the reply's start, whichever of them the model went on with."""
    if not (answer.tokens and answer.has_logprobs):
        return None
    label_of, choices = _token_reader(answers), answer.tokens[0][1]
    for token, _ in sorted(choices, key=lambda choice: -choice[1]):
        if (label := label_of(token)) is not None:
            found = _from_logprobs((token, choices), answers, label, label_of)
            return found and ParsedAnswer(*found, reason=None)
    return None


def _read_json(answer: Answer, answers: Answers, content: dict[str, Any]) -> ParsedAnswer:
    key, label = next(iter(_verdicts_in(content, answers).items()))
    assert label is not None
    spellings = answers
    if not isinstance(content[key], str):
        values = (True, False) if isinstance(content[key], bool) else sorted(answers.values())
        spellings = {str(v): each for v in values if (each := _json_label(v, answers)) is not None}
    label_of = _token_reader(spellings, _AROUND_A_JSON_VALUE)
    place = _place_of_value(_reply_tokens(answer)[0], key)
    others = {name: value for name, value in content.items() if name != key}
    stated = others.pop("reason", None)
    reason = _joined(answer.thinking, "" if stated is None else str(stated))
    return ParsedAnswer(*_probabilities(answer, answers, label, place, label_of), reason, others)


def _split_reason(reply: str, with_reason: bool) -> tuple[str, str]:
    """What stands before the answer, and the rest."""
    if leads := list(_LEAD.finditer(reply)):
        return reply[: leads[-1].start()].strip(" \n*#"), reply[leads[-1].end() :]
    return reply.rpartition("\n")[::2] if with_reason else ("", reply)


def _read_prose(answer: Answer, answers: Answers, with_reason: bool) -> ParsedAnswer | None:
    stated, text = _split_reason(answer.reply, with_reason)
    label = _read_label(text, answers)
    if label is None:
        return None
    label_of, (tokens, starts_with_reply) = _token_reader(answers), _reply_tokens(answer)
    places = [place for place in tokens if place[1] and label_of(place[0]) is not None]
    if scale_of(answers):  # Other numbers may stand near the grade, as in 4/5.
        places = [place for place in places if label_of(place[0]) == label]
    at_end = with_reason or not starts_with_reply or bool(answer.thinking and stated)
    place = places[-1 if at_end else 0] if places else None
    reason = _joined(answer.thinking, stated.strip()) or "" if with_reason else answer.thinking or None
    return ParsedAnswer(*_probabilities(answer, answers, label, place, label_of), reason)


def _joined(*reasons: str) -> str | None:
    return "\n\n".join(filter(None, reasons)) or None


def _json_in(text: str) -> dict[str, Any]:
    """The first object, or its whole keys if it was cut off. Models break lines within strings."""
    if start := _JSON_START.search(text):
        with suppress(ValueError):
            return from_json(
                text[start.start() :].replace("\n", " "), allow_partial=True, allow_inf_nan=False
            )
    return {}


def _verdicts_in(content: dict[str, Any], answers: Answers) -> dict[str, float | str | None]:
    """The keys that name the answer most plainly, each with its label if it has one."""
    labels = {key: _json_label(value, answers) for key, value in content.items()}
    ranks = {key: verdict_rank(key, graded=bool(scale_of(answers))) for key in content}
    for rank in (0, 1):
        named = {key: label for key, label in labels.items() if ranks[key] == rank}
        if readable := {key: label for key, label in named.items() if label is not None}:
            return dict(readable)
        if named and rank == 0:
            return named
    # Under any other name, only the template's own words count.
    own = {fold(word) for word in answers}
    return {
        key: labels[key]
        for key, value in content.items()
        if fold(str(value)) in own and not (is_denial(key) and _are_usual(answers))
    }


def _json_label(value: Any, answers: Answers) -> float | str | None:
    if isinstance(value, str):
        return _read_label(value, answers) if "_" not in value else _snake_case_label(value, answers)
    if not isinstance(value, bool | int | float):
        return None
    if scale := scale_of(answers):
        return value if not isinstance(value, bool) and scale[0] <= value <= scale[1] else None
    if set(answers.values()) != {0, 1} or value not in (0, 1):
        return None
    # "true" says yes, also where the template's Yes stands for no match.
    as_word = (label for word, label in answers.items() if _PLAIN.get(fold(word)) == value)
    return next(as_word, int(value)) if isinstance(value, bool) else int(value)


def _snake_case_label(value: str, answers: Answers) -> float | str | None:
    label = _read_label(value, answers)
    return _read_label(value.replace("_", " "), answers) if label is None else label


def _reply_tokens(answer: Answer) -> tuple[TokenChoices, bool]:
    """Those after the thinking, and whether the reply's start is known to be the first of them."""
    tokens = answer.tokens or []
    text = "".join(token for token, _ in tokens)
    if END_OF_THINKING in text:
        end = text.rindex(END_OF_THINKING) + len(END_OF_THINKING)
        return tokens[_token_at(tokens, end) :], True
    return tokens, END_OF_THINKING not in answer.text or text.strip().startswith(answer.reply)


def _place_of_value(tokens: TokenChoices, key: str) -> Place | None:
    starts = list(
        re.finditer(rf'"{re.escape(key)}"\s*:\s*"?(?=[^\s"])', "".join(token for token, _ in tokens))
    )
    return tokens[_token_at(tokens, starts[0].end())] if len(starts) == 1 else None


def _token_at(tokens: TokenChoices, offset: int) -> int:
    return bisect_right(list(accumulate(len(token) for token, _ in tokens)), offset)


def _token_reader(answers: Answers, around: str = "") -> TokenReader:
    spellings = {fold(word): label for word, label in answers.items()}

    def label_of(token: str) -> float | str | None:
        start = fold(token).strip().strip(around)
        labels = [label for word, label in spellings.items() if start and word.startswith(start)]
        return spellings.get(start, labels[0] if len(labels) == 1 else None)

    return label_of


def _probabilities(
    answer: Answer, answers: Answers, said: float | str, place: Place | None, label_of: TokenReader
) -> tuple[dict[float | str, float], str]:
    """From the token at `place`, which spells the answer. Without it, the answer is certain."""
    found = _from_logprobs(place, answers, said, label_of) if place and answer.has_logprobs else None
    return found or (dict.fromkeys(answers.values(), 0.0) | {said: 1.0}, "reply")


def _from_logprobs(
    place: Place, answers: Answers, said: float | str, label_of: TokenReader
) -> tuple[dict[float | str, float], str] | None:
    label, choices, graded = label_of(place[0]), place[1], scale_of(answers) is not None
    known = [
        (token, math.exp(min(logprob, 0))) for token, logprob in choices if logprob > PLACEHOLDER_LOGPROB
    ]
    masses = dict.fromkeys(answers.values(), 0.0)
    for token, probability in known:
        if (owner := label_of(token)) is not None:
            masses[owner] += probability
    if label != said or not masses.get(said):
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
    lines = [_PACKED_LINE.fullmatch(line.strip()) for line in without_thinking(reply).splitlines()]
    numbered = [(int(line[1]), line[2]) for line in lines if line]
    if [number for number, _ in numbered] != list(range(1, count + 1)):
        return None
    texts = [text for _, text in numbered]
    return texts if all(_read_label(text, answers) is not None for text in texts) else None
