"""Writing a report three ways: as a page, as Markdown and as JSON."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, Literal

import jinja2
from markupsafe import Markup

from pairwright.core.messages import message, say, sentences, translate
from pairwright.core.text import Language
from pairwright.core.usage import money
from pairwright.eval.terms import amount, answer
from pairwright.storage.outputs import keeping_edits

PAGES = ("report.json", "report.md", "report.html")
PREDICTIONS = "predictions.parquet"
REPORT_FILES = (*PAGES, PREDICTIONS)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)")
_BLANK_LINES = re.compile(r"\n\s*\n")

_Form = Literal["html", "md"]


class Report(dict[str, Any]):
    """The content of `report.json`. In a notebook, it shows as `report.html`."""

    page: str | None = None
    details: Any = None
    """What the page and the predictions hold of single pairs, which is too much for `report.json`."""

    def _repr_html_(self) -> str | None:
        # A frame keeps the page's styles away from the notebook's.
        style = "width: 100%; height: 45rem; border: 0"
        return (
            self.page
            and f'<iframe sandbox title="Report" style="{style}" srcdoc="{escape(self.page)}"></iframe>'
        )


def write_pages(
    paths: Iterable[Path], template: str, report: Report, *, predictions: bytes = b"", **context: Any
) -> None:
    """Sets `report.page`, and writes to each path what its suffix asks for.

    All files are whole before any replaces an older one.
    """
    page = report.page = _render(template, "html", report, context)
    contents: dict[str, Callable[[], str | bytes]] = {
        ".json": lambda: json.dumps(report, ensure_ascii=False, indent=2, allow_nan=False) + "\n",
        ".md": lambda: _BLANK_LINES.sub("\n\n", _render(template, "md", report, context)).strip() + "\n",
        ".html": lambda: page,
        ".parquet": lambda: predictions,
    }
    with ExitStack() as drafts:
        for path, content in [(path, contents[path.suffix]()) for path in paths]:
            draft = drafts.enter_context(keeping_edits(path))
            if isinstance(content, bytes):
                draft.write_bytes(content)
            else:
                draft.write_text(content, encoding="utf-8")


def _render(template: str, form: _Form, report: Report, context: Mapping[str, Any]) -> str:
    return _environment(report["language"], form).get_template(f"{template}.jinja").render(report, **context)


@cache
def _environment(language: Language, form: _Form) -> jinja2.Environment:
    """One template gives both forms: it extends `layout`, and is made of the macros in `ui`.

    `t(key, **values)` is the message catalogue. Any `Message` that a template shows is translated.
    """

    def shown(value: Any) -> Any:
        text = translate(value, language)
        return text if form == "html" or isinstance(text, Markup) else _as_markdown_text(text)

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pairwright.eval"),
        autoescape=True,
        finalize=shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "money": lambda value, unit: message("common.unknown") if value is None else money(value, unit),
        "amount": amount,
        "answer": answer,
        "figure": _figure,
        "interval": lambda bounds: "–".join(map(_figure, bounds or ())),
        "count": _count,
        "percent": _percent,
        "p_value": _p_value,
        "milliseconds": _milliseconds,
        "sentences": lambda texts: sentences(texts, language),
    }
    environment.globals |= {
        "language": language,
        "t": lambda key, **values: say(key, language, **values),
        "html": form == "html",
        "layout": f"page.{form}.jinja",
    }
    environment.globals["ui"] = environment.get_template(f"blocks.{form}.jinja").module
    return environment


def _as_markdown_text(value: Any) -> Markup:
    """As `Markup`, so that it is escaped once, however many macros it passes through."""
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))
    return Markup(escape(text, quote=False))


def _p_value(value: float) -> str:
    """With spaces at which no line breaks."""
    return ("p < 0.001" if value < 0.001 else f"p = {value:.3f}").replace(" ", "\xa0")


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _count(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def _milliseconds(seconds: float | None) -> str:
    return "–" if seconds is None else _count(max(round(1000 * seconds, 2), 0.01))


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(share * 1000 + 1e-9) / 10:g}%"
