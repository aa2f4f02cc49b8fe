"""The main job on a small sample, with no key."""

import os
from pathlib import Path
from typing import Any

from pairwright.api.distilling import distill
from pairwright.api.writing import writing
from pairwright.core.progress import log
from pairwright.demo.sample import write_sample, write_sample_faq, write_sample_tables

TEACHER = "local:google/flan-t5-base,prompt=intent"
STUDENT = "auto,base=none"  # The base-size step would double the download.


def demo(*, output: str | os.PathLike[str] = "pairwright-demo") -> dict[str, Any]:
    """A local LLM labels customer messages, and a student learns from it. Returns the report."""
    folder = Path(output)
    with writing(folder, "sample"):
        pool, dev, test = write_sample(folder / "sample")
        write_sample_faq(folder / "sample")
        write_sample_tables(folder / "sample")
        log.info(
            f"The demo runs this. Its first run downloads about 1 GB.\n  pairwright distill {pool} "
            f"--teacher {TEACHER} --student {STUDENT} --dev {dev} --test {test} --select random -o {folder}"
        )
        return distill(
            pool, teacher=TEACHER, student=STUDENT, dev=dev, test=test, select="random", output=folder
        )
