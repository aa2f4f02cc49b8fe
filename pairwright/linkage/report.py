"""`FILE.report.json` and `FILE.report.html`, beside the output."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pairwright.core.messages import message, sentences
from pairwright.core.progress import log
from pairwright.core.records import BETWEEN_FIELDS, Field, parse_record, record_text
from pairwright.eval.pages import Report, write_pages
from pairwright.linkage.job import LinkageJob
from pairwright.storage.migrations import VERSIONS
from pairwright.tables.output import RowOutput, report_paths

_LONGEST_ROW, _SHORTEST_VALUE = 240, 60


def write_report(job: LinkageJob, output: RowOutput, figures: dict[str, Any]) -> None:
    """A DataFrame gets the report as `attrs["report"]`."""
    report = Report(
        format_version=VERSIONS["report.json"],
        language=job.language,
        tables=[{"name": Path(table.name).name, "rows": len(table.block)} for table in job.tables],
        fields=[each.spec for each in job.tables[0].fields],
        matcher="features" if job.teacher else job.matcher.spec.short_name,
        teacher=None,
        gold=len(job.answers.gold),
        stopped=job.run.stop.message
        if job.run.stop and (not job.teacher or job.teacher.was_cut_short)
        else None,
        **figures,
    )
    if teacher := job.teacher:
        report["teacher"] = {
            "name": teacher.matcher.spec.short_name,
            "answers": teacher.tally.answered,
            "cost": teacher.tally.usage.cost,
            "currency": teacher.tally.usage.currency,
            "failures": len(teacher.tally.errors),
        }
    said = [*_caveats(report), *_headline(report)]
    paths = report_paths(output.path) if output.path else ()
    shorten = partial(_shortened, fields=job.tables[0].fields)
    write_pages(paths, "linkage", report, headline=sentences(said, job.language), shorten=shorten)
    if not paths and output.frame is not None:
        output.frame.attrs["report"] = report
    log.info(" ".join(said) + (f" See {paths[-1]}." if paths else ""))


def _caveats(report: Report) -> list[str]:
    """They come before the figures, which mislead without them."""
    found: list[str] = [message("linkage.stopped", cause=report["stopped"])] if report["stopped"] else []
    if "rows_measured" in report:
        table = report["tables"][0]
        found.append(
            message(
                "linkage.partial", measured=report["rows_measured"], rows=table["rows"], name=table["name"]
            )
        )
    if report.get("links_not_measured"):
        found.append(message("linkage.not_measured", links=report["links_not_measured"]))
    return found


def _headline(report: Report) -> list[str]:
    if "agreement" in report:
        key = "linkage.agreement" if report["sampled"] else "linkage.no_sample"
        return [message(key, share=report["agreement"], sampled=report["sampled"])]
    if not (report["found_pairs"] and report["true_pairs"]):
        return [message("linkage.counts", found=report["found_pairs"], true=report["true_pairs"])]
    key = "linkage.links_measured" if "links" in report else "linkage.clusters_measured"
    shares = message(key, precision=report["precision"], recall=report["recall"])
    if report["is_baseline"]:
        return [shares, message("linkage.f1", f1=report["f1"])]
    return [shares, message("linkage.f1_beside", f1=report["f1"], tfidf=report["tfidf"]["f1"])]


def _shortened(text: str, fields: Sequence[Field]) -> str:
    """Each field on its own, so that a long one hides no other."""
    record = parse_record(text, fields) if fields else None
    values = list(record.values()) if record else text.split(BETWEEN_FIELDS)
    most = max(_LONGEST_ROW // len(values), _SHORTEST_VALUE)
    cut = [value if len(value) <= most else value[: most - 1] + "…" for value in values]
    return record_text(dict(zip(record, cut, strict=True))) if record else BETWEEN_FIELDS.join(cut)
