"""Translating the plain English that matchers and other packages hand to a report, by the forms in
`notes.toml`. Text of any other form stays as it is."""

import re
from functools import cache

from pairwright.core.messages import Message, catalogue, message


def recognised(text: str) -> str:
    if isinstance(text, Message):
        return text
    for key, form in _forms():
        if found := form.fullmatch(text):
            return message(key, **{field: recognised(value) for field, value in found.groupdict().items()})
    return text


@cache
def _forms() -> list[tuple[str, re.Pattern[str]]]:
    def pattern(english: str) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>.*?)", re.escape(english)))

    return [(f"notes.{name}", pattern(forms["en"])) for name, forms in catalogue("notes").items()]
