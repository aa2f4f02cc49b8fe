"""What a pair must have in order to be scored, or learned from."""

from collections.abc import Sequence

from pairwright.core.errors import InputError
from pairwright.core.pair import Pair, has_grades
from pairwright.core.text import is_blank

FIRST_IS_EMPTY, SECOND_IS_EMPTY = "the first text is empty", "the second text is empty"


def blank_error(pair: Pair) -> str | None:
    return FIRST_IS_EMPTY if is_blank(pair.text_a) else SECOND_IS_EMPTY if is_blank(pair.text_b) else None


def check_labels(pairs: Sequence[Pair], where: str) -> None:
    """Learning and calibrating need a label on every pair, and two classes at least."""
    for number, pair in enumerate(pairs, 1):
        if pair.label is None:
            raise InputError(f"{where}: pair {number} has no label.")
        if not isinstance(pair.label, str) and not 0 <= pair.label <= 1:
            raise InputError(f"{where}: pair {number} has the label {pair.label}, which is outside 0 to 1.")
    found = {pair.hard_label for pair in pairs}
    if len({isinstance(label, str) for label in found}) > 1:
        raise InputError(f"{where}: the labels mix numbers and named classes.")
    if len(found) == 1 and has_grades(pairs):
        raise InputError(
            f"{where}: every grade is in the {'upper' if 1 in found else 'lower'} half of the scale, and "
            "both halves are needed. Check that --scale gives the range of these labels."
        )
    if len(found) < 2:
        held = f"one class only: every label is {found.pop()}" if found else "no pairs"
        raise InputError(f"{where}: {held}. Two classes at least are needed.")


def check_trainable(pairs: Sequence[Pair], where: str) -> None:
    if fault := next(filter(None, map(blank_error, pairs)), None):
        raise InputError(f"Cannot train on a pair in which {fault}.")
    check_labels(pairs, where)


def never_trained(name: str) -> InputError:
    return InputError(
        f"{name} has never been trained on pairs, so its scores would be random. "
        "Train it first, with `pairwright train` or `compare --train`."
    )
