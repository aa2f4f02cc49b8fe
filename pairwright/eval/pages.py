"""Writing a report three ways: as a page, as Markdown and as JSON."""

import json
import re
from contextlib import ExitStack
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2

from pairwright.core.messages import say, translate
from pairwright.core.text import Language
from pairwright.core.usage import money
from pairwright.eval.wording.notes import recognised
from pairwright.eval.wording.terms import amount, answer
from pairwright.storage.outputs import keeping_edits

PAGES = ("report.json", "report.md", "report.html")
PREDICTIONS = "predictions.parquet"
REPORT_FILES = (*PAGES, PREDICTIONS)
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<!\w)_|_(?!\w)")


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
    folder: Path, template: str, report: Report, *, predictions: bytes | None = None, **context: Any
) -> None:
    """In the report's `language`, or else in English. All files are whole before any replaces an older one.

    Templates get that as `language`, and the message catalogue as `t(key, **values)`.
    """
    language = report.get("language", "en")
    pages = [
        json.dumps(report, ensure_ascii=False, indent=2, allow_nan=False) + "\n",
        _environment(language, html=False).get_template(f"{template}.md.jinja").render(report, **context),
        render_page(template, report, **context),
    ]
    report.page = pages[-1]
    with ExitStack() as drafts:
        for name, page in zip(PAGES, pages, strict=True):
            drafts.enter_context(keeping_edits(folder / name)).write_text(page, encoding="utf-8")
        if predictions is not None:
            drafts.enter_context(keeping_edits(folder / PREDICTIONS)).write_bytes(predictions)


def render_page(template: str, report: Report, **context: Any) -> str:
    """The page alone."""
    environment = _environment(report.get("language", "en"), html=True)
    return environment.get_template(f"{template}.html.jinja").render(report, **context)


@cache
def _environment(language: Language, *, html: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pairwright.eval"),
        autoescape=html,
        finalize=None if html else _as_markdown_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {
        "language": language,
        "t": lambda key, **values: say(key, language, **values),
        "space": "" if language == "zh" else " ",  # Between sentences.
    }
    environment.filters |= {
        "money": lambda value, currency: (
            say("common.unknown", language) if value is None else money(value, currency)
        ),
        "amount": lambda value, currency=None: translate(amount(value, currency), language),
        "figure": _figure,
        "count": _count,
        "percent": _percent,
        "p_value": lambda value: "p < 0.001" if value < 0.001 else f"p = {value:.3f}",
        "milliseconds": _milliseconds,
        "answer": lambda label: translate(answer(label), language),
        "translate": lambda text: translate(recognised(text), language),
    }
    return environment


def _as_markdown_text(value: Any) -> str:
    text = _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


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
