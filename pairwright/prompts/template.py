"""One Jinja template. Its body asks about a pair; `answers` and `instructions` are optional variables."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import permutations
from pathlib import Path
from traceback import walk_tb
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pairwright.core.errors import InputError, suggest
from pairwright.core.messages import LANGUAGES
from pairwright.core.text import Language, language_of
from pairwright.prompts.json_shape import json_shape
from pairwright.tables.formats.text import guess_encoding, open_text
from pairwright.tables.labels import Scale

Answers = Mapping[str, float | str]
"""Each word that the model may answer, with the label or the grade that it stands for."""

_SANDBOX = ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_VARIABLES = ("text_a", "text_b", "record_a", "record_b", "fields", "examples", "reply_format")
_BUILT_IN = files("pairwright.prompts") / "templates"
_USUAL_ANSWERS: Sequence[tuple[str, Answers]] = (
    (r"(?i)\byes\b.{0,80}\bno\b|\bno\b.{0,80}\byes\b", {"Yes": 1, "No": 0}),
    (r"相同.{0,40}不同|不同.{0,40}相同", {"相同": 1, "不同": 0}),
    (r"是.{1,40}否|否.{1,40}是", {"是": 1, "否": 0}),
)


class TemplateError(InputError):
    def __init__(self, name: str, line: int | None, fault: str) -> None:
        super().__init__(f"{name}, line {line}: {fault}" if line else f"{name}: {fault}")
        self._parts, self.line = (name, line, fault), line

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray's workers send it to the driver."""
        return TemplateError, self._parts


class Template:
    def __init__(self, name: str, source: str) -> None:
        self.name, self.source = name, source
        try:
            tree = _SANDBOX.parse(source)
            self.variables = meta.find_undeclared_variables(tree)
            self._compiled = _SANDBOX.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            raise TemplateError(name, error.lineno, str(error.message)) from None
        self._compiled.globals = dict(self._compiled.globals)  # Jinja's ChainMap doubles a render's time.
        for node in tree.find_all(nodes.Name):
            if node.name in self.variables and node.name not in _VARIABLES:
                fault = f"it uses the unknown variable '{node.name}'. {suggest(node.name, _VARIABLES)}"
                raise TemplateError(name, node.lineno, fault)
        if not all({f"text_{side}", f"record_{side}"} & self.variables for side in "ab"):
            raise InputError(
                f"{name} must use both {{{{ text_a }}}} and {{{{ text_b }}}}, or the two records."
            )
        wording = " ".join(node.data for node in tree.find_all(nodes.TemplateData))
        named = self._constant(tree, "prompt_language")
        self.language: Language = named if named in LANGUAGES else language_of([wording])
        self.about = str(self._constant(tree, "about") or "")
        self.answers = self._checked(self._constant(tree, "answers") or self._answers_in(wording), tree)
        self.scale = scale_of(self.answers)
        self.names_its_answers = all(word.lower() in source.lower() for word in self.answers)
        self.json = json_shape(wording, self.answers.keys(), self.answers.values())
        """None unless it asks for a reply in JSON."""

    def render(self, **variables: Any) -> tuple[str, str]:
        """The instructions, which may be empty, and the question."""
        try:
            module = self._compiled.make_module(variables)
            return str(getattr(module, "instructions", "")).strip(), str(module).strip()
        except Exception as error:  # A template can raise whatever its expressions do.
            raise TemplateError(self.name, self._line_of(error), f"it cannot be rendered: {error}") from None

    def _line_of(self, error: Exception) -> int | None:
        lines = [
            line for frame, line in walk_tb(error.__traceback__) if frame.f_code.co_filename == "<template>"
        ]
        return self._compiled.get_corresponding_lineno(lines[-1]) if lines else None

    def _constant(self, tree: nodes.Template, variable: str) -> Any:
        for assignment in tree.find_all(nodes.Assign):
            if getattr(assignment.target, "name", None) == variable:
                try:
                    return assignment.node.as_const()  # type: ignore[attr-defined]
                except nodes.Impossible:
                    fault = f"'{variable}' must be written out in full."
                    raise TemplateError(self.name, assignment.lineno, fault) from None
        return None

    def _answers_in(self, wording: str) -> Answers:
        for pattern, answers in _USUAL_ANSWERS:
            if re.search(pattern, wording, re.DOTALL):
                return answers
        return _USUAL_ANSWERS[0 if self.language == "en" else 2][1]

    def _checked(self, answers: Any, tree: nodes.Template) -> Answers:
        line = next((node.lineno for node in tree.find_all(nodes.Name) if node.name == "answers"), None)
        labels = list(answers.values()) if isinstance(answers, dict) else []
        named = all(isinstance(label, str) for label in labels) and len(set(labels)) == len(labels) > 1
        numbers = {label for label in labels if isinstance(label, int | float) and math.isfinite(label)}
        graded = len(numbers) == len(labels) > 2
        if not (named or graded or labels in ([1, 0], [0, 1])) or not all(
            isinstance(w, str) and w.strip() for w in answers
        ):
            raise TemplateError(
                self.name,
                line,
                'write answers as {"Yes": 1, "No": 0}, or give each word a class name, '
                "or give three or more words a different grade each.",
            )
        for short, long in permutations(answers if graded else (), 2):
            if long.startswith(short):  # Its probability would count for the shorter one.
                raise TemplateError(
                    self.name,
                    line,
                    f"the grade '{long}' starts with the grade '{short}', so a model's "
                    "first token cannot tell them apart. Use single digits, such as 0 to 9.",
                )
        return {word: label if named or graded else int(label) for word, label in answers.items()}


def scale_of(answers: Answers) -> Scale | None:
    """The lowest and the highest grade. None where the answers are yes and no, or classes."""
    grades = [float(label) for label in answers.values() if not isinstance(label, str)]
    return (min(grades), max(grades)) if len(grades) > 2 else None


def built_in_names() -> list[str]:
    return sorted(entry.name.removesuffix(".jinja") for entry in _BUILT_IN.iterdir())


def find_templates(name: str) -> list[Template]:
    """A built-in name gives its English and Chinese templates. `_en`, `_zh` or a file gives one."""
    names = built_in_names()
    if found := [known for known in names if name in (known, known.rpartition("_")[0])]:
        return list(map(_built_in, found))
    path = Path(name)
    if not path.is_file():
        families = dict.fromkeys(known.rpartition("_")[0] for known in names)
        raise InputError(f"The prompt '{name}' is neither built in nor a file. {suggest(name, families)}")
    return [Template(name, read_source(path))]


def read_source(path: Path) -> str:
    """With plain line ends, as Jinja reads them."""
    with open_text(path, guess_encoding(path)) as text:
        return text.read().replace("\r\n", "\n")


@cache
def _built_in(name: str) -> Template:
    return Template(name, (_BUILT_IN / f"{name}.jinja").read_text(encoding="utf-8"))
