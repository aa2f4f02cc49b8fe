"""The two ways in which a command fails on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad usage or bad input. The command line exits with 2."""


class MissingKey(InputError):
    """Looking at a prompt or an estimate needs no key, so those catch this."""


class StoppedEarly(RuntimeError):
    """The work stopped (budget, key, arrears, outage, full disk) and can resume. Exit code 3."""


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM on the command line. Typer would turn a KeyboardInterrupt into a silent exit."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest right name, or else all of them."""
    names = list(choices)
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}."


def check_positive(flag: str, number: int) -> None:
    if number < 1:
        raise InputError(f"{flag} must be 1 or more, not {number}.")


def first_line(error: BaseException) -> str:
    """The gist of another library's error, fit for a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
