"""A folder of `prompts try`, with its dev pairs. The files in trials_1 are never regenerated."""

import json
import shutil
from pathlib import Path

from pairwright import api
from tests.loopback.unstated_rule import Simulated

SAMPLE = Path(__file__).parent / "trials_1"


def test_its_versions_examples_corrections_and_held_out_pairs_stay(provider):
    provider.behave = Simulated()
    shutil.copytree(SAMPLE, "trials")
    shutil.copy(SAMPLE / "versions" / "2.jinja", "mine.jinja")
    report = api.try_prompt("qwen:qwen-plus", SAMPLE / "dev.jsonl", prompt="mine.jinja", output="trials")
    assert report["pairs"] == {"shown": 19, "held_out": 10, "examples": 1, "corrected": 1}
    stored = json.loads((SAMPLE / "figures.json").read_bytes())
    assert [{name: row[name] for name in stored[0]} for row in report["versions"]] == stored
