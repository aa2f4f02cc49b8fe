"""`FILE.report.json` and `FILE.report.html`, beside the output."""

import json
from pathlib import Path
from typing import Any

from pairwright.core.messages import say
from pairwright.core.progress import log
from pairwright.core.records import field_spec
from pairwright.core.storage.outputs import keeping_edits
from pairwright.data.output import RowOutput
from pairwright.eval.pages import Report, render_page
from pairwright.linkage.job import LinkageJob
from pairwright.linkage.settings import report_paths

FORMAT_VERSION = 1


def write_report(job: LinkageJob, output: RowOutput, figures: dict[str, Any]) -> None:
    """A DataFrame gets the report as `attrs["report"]`."""
    report = Report(
        format_version=FORMAT_VERSION,
        language=job.language,
        tables=[{"name": Path(table.name).name, "rows": len(table.rows)} for table in job.tables],
        fields=list(map(field_spec, job.tables[0].fields)),
        matcher="features" if job.teacher else job.matcher.spec.short_name,
        teacher=None,
        gold=len(job.answers.gold),
        **figures,
    )
    if teacher := job.teacher:
        report["teacher"] = {
            "name": teacher.matcher.spec.short_name,
            "answers": teacher.answered,
            "cost": teacher.usage.cost,
            "currency": teacher.usage.currency,
        }
    key, values = _headline(report)
    report.page = render_page("linkage", report, headline=say(key, job.language, **values))
    where = ""
    if output.path:
        pages = json.dumps(report, ensure_ascii=False, indent=2, allow_nan=False) + "\n", report.page
        for path, page in zip(report_paths(output.path), pages, strict=True):
            with keeping_edits(path) as draft:
                draft.write_text(page, encoding="utf-8")
            where = f" See {path}."
    elif output.frame is not None:
        output.frame.attrs["report"] = report
    log.info(say(key, "en", **values) + where)


def _headline(report: Report) -> tuple[str, dict[str, Any]]:
    if "agreement" in report:
        key = "linkage.agreement" if report["sampled"] else "linkage.no_sample"
        return key, {"share": report["agreement"], "sampled": report["sampled"]}
    if not (report["found_pairs"] and report["true_pairs"]):
        return "linkage.counts", {"found": report["found_pairs"], "true": report["true_pairs"]}
    key = "linkage.links_measured" if "links" in report else "linkage.clusters_measured"
    return key, {name: report[name] for name in ("precision", "recall", "f1")} | {
        "tfidf": report["tfidf"]["f1"]
    }
