"""Buying a random sample of labels at once, and training once."""

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair
from pairwright.distill.context import DistillContext, Outcome
from pairwright.distill.student import train_student
from pairwright.matchers.teaching import check_teachable
from pairwright.tables.splits import hold_out

_AGREEMENT_SHARE = 0.1
_MOST_FOR_AGREEMENT = 2000


def learn_from_a_sample(context: DistillContext) -> Outcome:
    bought = context.buy(range(context.most))
    context.write_labels(bought)
    train, notes = bought.labelled, []
    held_out: list[Pair] = []
    if context.run.stop:
        notes.append(f"The budget covered {len(train):,} of {len(bought.indices):,} labels.")
    check_teachable(context.teacher, context.gold.added_to(train), bought.scores)
    if not context.splits.test:
        train, held_out = _hold_out_for_agreement(train)
    student = train_student(context, context.gold.added_to(train), list(context.splits.dev), bought)
    return Outcome(student, bought, train, held_out, notes)


def _hold_out_for_agreement(labelled: list[Pair]) -> tuple[list[Pair], list[Pair]]:
    train, held_out = hold_out(labelled, min(_AGREEMENT_SHARE, _MOST_FOR_AGREEMENT / max(len(labelled), 1)))
    if len({pair.hard_label for pair in held_out}) < 2:
        raise InputError(
            "The teacher's labels hold too few of one class to test on. Label more, or give --test."
        )
    return train, held_out
