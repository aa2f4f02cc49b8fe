"""The part of a template that a critic may rewrite, and what changed between two wordings."""

import json
import re
from dataclasses import dataclass
from difflib import ndiff
from typing import Self

from pairwright.prompts.template import Template

_BLOCK_START = re.compile(r"\{%[-+]?\s*set\s+instructions\s*[-+]?%\}\n?")
_BLOCK_END = re.compile(r"\{%[-+]?\s*endset\s*[-+]?%\}")
_ASSIGNMENT = re.compile(r"\{%[-+]?\s*set\s+instructions\s*=")
_SENTENCE = re.compile(r".+?(?:[.!?](?:\s+|$)|[。！？]\s*|\n|$)", re.DOTALL)
# Jinja would run a brace, and pairwright reads the shape of a reply from braces and the word JSON.
_NOT_PLAIN = re.compile(r"[{}]|json", re.IGNORECASE)


@dataclass(frozen=True)
class Wording:
    """A template in three parts. `text` is the start of its instructions.

    It ends before the first sentence that holds Jinja or tells how to reply. The rest never changes.
    """

    template: Template
    before: str
    text: str
    after: str

    @classmethod
    def of(cls, template: Template) -> Self:
        source = template.source
        if not (start := _BLOCK_START.search(source)):
            given = "{{ instructions }}\n" if _ASSIGNMENT.search(source) else ""
            source = f"{source.rstrip()}\n{{% set instructions %}}\n{given}{{% endset %}}\n"
            start = _BLOCK_START.search(source)
        assert start
        end = start.end()
        for sentence in _SENTENCE.finditer(source, end):
            if _NOT_PLAIN.search(words := _BLOCK_END.split(sentence[0])[0]) or _names_answers(
                words, template
            ):
                break
            end = sentence.start() + len(words)
            if words != sentence[0]:
                break
        before, text, after = source[: start.end()], source[start.end() : end], source[end:]
        fixed = re.sub(r"\{%.*?%\}", "", before + after, flags=re.DOTALL)
        if not ("reply_format" in template.variables or template.json or _names_answers(fixed, template)):
            after = "{{ reply_format }}\n" + after
        # They are otherwise read from the wording.
        settings = {"answers": dict(template.answers), "prompt_language": template.language}
        pins = (
            f"{{% set {name} = {json.dumps(value, ensure_ascii=False)} %}}\n"
            for name, value in settings.items()
            if not re.search(rf"set\s+{name}\b", source)
        )
        return cls(template, "".join(pins) + before, text.strip(), after)

    def with_text(self, text: str) -> Template:
        """A line that Jinja could take for code is written as a string, so that it stays text."""
        lines = (
            f"{{{{ {json.dumps(line, ensure_ascii=False)} }}}}" if _NOT_PLAIN.search(line) else line
            for line in text.splitlines()
        )
        return Template(
            self.template.name, "".join([self.before, *(f"{line}\n" for line in lines), self.after])
        )


def _names_answers(text: str, template: Template) -> bool:
    text = text.lower().replace("是否", "")  # It means "whether".
    return all(re.search(rf"(?<![a-z]){re.escape(word.lower())}(?![a-z])", text) for word in template.answers)


def changed_lines(old: str, new: str) -> list[dict[str, str]]:
    """Each with its `change`, which is "removed" or "added"."""
    kinds = {"- ": "removed", "+ ": "added"}
    lines = ndiff(old.splitlines(), new.splitlines())
    return [
        {"change": kinds[line[:2]], "line": line[2:]}
        for line in lines
        if line[:2] in kinds and line[2:].strip()
    ]
