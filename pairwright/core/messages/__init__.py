"""The message catalogue: what reports say, in English and Chinese.

Each `PART.toml` in this folder holds one part's messages, so a new part adds a file:

    left_out.en = "Left out of {file}: {rows:row|rows}."
    left_out.zh = "{file} 中有 {rows:,} 行未计入。"

Its key is `PART.left_out`. Fields are those of `str.format`, and `{n:row|rows}` gives "1 row" or "2 rows".
In a report's template, write `{{ t("PART.left_out", file=name, rows=3) }}`.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Any, get_args

from pairwright.core.errors import InputError
from pairwright.core.text import Language

LANGUAGES: tuple[Language, ...] = get_args(Language)

# Chinese has a space before and after a Latin name, but none around a Chinese one. NUL stands for a space of
# the message itself, so that the spaces in its values stay.
_NEEDLESS_SPACE = re.compile(
    "(?<=[\u4e00-\u9fff])\0(?=[\u4e00-\u9fff“])|(?<=[，。：；）”])\0|\0(?=[，。：；（])"
)


class Message(str):
    """English text that can still be translated, for code that does not know the report's language.

    It survives copying and pickling. Joining, slicing or an f-string gives a plain `str` that stays English,
    so pass one message as a value of another.
    """

    key: str
    values: Mapping[str, Any]


def say(key: str, language: Language, /, **values: Any) -> str:
    """A value that is a `Message` is translated too."""
    part, _, name = key.partition(".")
    given = {field: translate(value, language) for field, value in values.items()}
    text = _Formatter().format(re.sub(r" (?![^{}]*\})", "\0", catalogue(part)[name][language]), **given)
    return (_NEEDLESS_SPACE.sub("", text) if language == "zh" else text).replace("\0", " ")


def message(key: str, /, **values: Any) -> Message:
    text = Message(say(key, "en", **values))
    text.key, text.values = key, values
    return text


def translate(text: Any, language: Language) -> Any:
    """Whatever is no `Message` stays as it is."""
    return say(text.key, language, **text.values) if isinstance(text, Message) else text


def sentences(texts: Iterable[str | None], language: Language) -> str:
    """Each translated, and then joined. The empty ones are left out."""
    return ("" if language == "zh" else " ").join(translate(text, language) for text in texts if text)


def key_of(text: str | None) -> str | None:
    """What code may branch on. None for whatever is no `Message`."""
    return text.key if isinstance(text, Message) else None


def check_language(language: str | None) -> None:
    if language not in (None, *LANGUAGES):
        raise InputError(f"Unknown language '{language}'. Choose from: {', '.join(LANGUAGES)}.")


@cache
def catalogue(part: str) -> dict[str, dict[Language, str]]:
    return tomllib.loads(files(__name__).joinpath(f"{part}.toml").read_text(encoding="utf-8"))


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        one, plural, many = format_spec.partition("|")
        return f"{value:,} {one if value == 1 else many}" if plural else format(value, format_spec)
