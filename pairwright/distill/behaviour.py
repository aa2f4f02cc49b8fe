"""The report's part on behaviour: whether the student keeps the teacher's verdicts on minimal pairs."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from pairwright.core.contrasts import HARMLESS, Contrast
from pairwright.core.messages import message, sentences, translate
from pairwright.core.pair import Pair, texts_of
from pairwright.core.rules import plain
from pairwright.distill.job import DistillJob
from pairwright.distill.lessons import verdicts_of
from pairwright.distill.verdicts import Answers, by_contrast
from pairwright.eval.pages import Report
from pairwright.eval.terms import shortened
from pairwright.matchers.base import Matcher
from pairwright.matchers.coverage import silent_run

_FRESH = 40
_LEAST_KEPT = 0.9
_EXAMPLES = 2
_MOST_NAMED = 5


def add_behaviour(report: Report, job: DistillJob, student: Matcher, trained: Sequence[Pair]) -> None:
    """No edit of an asked text was trained on. A fresh text is in none of the `trained` pairs either."""
    answers, language = job.history.edit_answers, report["language"]
    said, verdicts = by_contrast(answers), verdicts_of(answers, job.never_match)
    named = {Contrast("swap", rule) for rule in job.never_match}
    overruled = {frozenset(map(plain, each.words)) for each in named}
    rows, other_swaps, seen = [], Answers(), set(texts_of([*trained, *answers]))
    for contrast in dict.fromkeys([*verdicts, *said]):
        if contrast.words and contrast not in verdicts:
            other_swaps.pairs += [] if frozenset(contrast.words) in overruled else said[contrast].pairs
            continue
        verdict, asked = verdicts.get(contrast), [] if contrast in named else said[contrast].pairs
        fresh = [] if verdict is None else list(islice(job.editor.for_testing(contrast, seen), _FRESH))
        rows.append(_row(student, contrast, asked, fresh, verdict))
    if other_swaps.pairs:
        rows.append(_row(student, Contrast("swap"), other_swaps.pairs, [], None))
    if not rows:
        return
    for row in rows:
        row["name"] = translate(row["name"], language)
    rows.sort(key=lambda row: (not row["fails"], not row["words"], row["kind"] in HARMLESS))
    totals = {key: sum(row[key] for row in rows) for key in ("asked", "agreed")}
    report["behaviour"] = totals | {"edits": rows}
    _warn_of_failures(report, [row for row in rows if row["fails"]], student)


def _row(
    student: Matcher, contrast: Contrast, asked: list[Pair], fresh: list[Pair], verdict: int | None
) -> dict[str, Any]:
    """`fresh` were not asked about, and are held to the `verdict`."""
    pairs, wanted = [*asked, *fresh], [*(pair.hard_label for pair in asked), *[verdict] * len(fresh)]
    with silent_run(student.name) as run:
        given = student.score(pairs, run=run).predicted
    agrees = [ours == theirs for ours, theirs in zip(given, wanted, strict=True)]
    judged = [agreed for agreed, label in zip(agrees, wanted, strict=True) if label == verdict]
    examples = [
        {
            "text_a": shortened(pairs[at].text_a),
            "text_b": shortened(pairs[at].text_b),
            "teacher": wanted[at] if at < len(asked) else None,
            "student": given[at],
        }
        for at in sorted(range(len(pairs)), key=agrees.__getitem__)[:_EXAMPLES]
    ]
    enforced = {"never_match": student.never_match.all, "near_copies": student.never_match.in_near_copies}
    return {
        "name": contrast.name,
        **contrast._asdict(),
        "enforced": next((how for how, rules in enforced.items() if contrast.words in rules), None),
        "verdict": verdict,
        "asked": len(asked),
        "teacher_matches": Answers(asked).count(1),
        "agreed": sum(agrees[: len(asked)]),
        "fresh": len(fresh),
        "kept": sum(agrees[len(asked) :]),
        "fails": sum(judged) < _LEAST_KEPT * len(judged),
        "examples": examples,
    }


def _warn_of_failures(report: Report, failed: list[dict[str, Any]], student: Matcher) -> None:
    if not failed:
        return
    language, advice = report["language"], report["recommendation"]
    names = ("、" if language == "zh" else "; ").join(row["name"] for row in failed[:_MOST_NAMED])
    said = [
        message("behaviour.fails", count=len(failed), names=names + ("…" if failed[_MOST_NAMED:] else ""))
    ]
    if swaps := [row["words"] for row in failed if row["words"] and row["verdict"] == 0]:
        said.append(message("behaviour.enforce", rule=",".join(swaps[0])))
    report["warnings"].append(sentences(said, language))
    if any(row["name"] == advice["matcher"] and row["spec"] == student.name for row in report["matchers"]):
        advice["sentence"] = sentences(
            [advice["sentence"], message("behaviour.but", count=len(failed))], language
        )
