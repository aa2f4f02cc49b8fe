import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
USE_THE_DATA_FILES = """
import pathlib, sys
import pairwright
from pairwright import api
from pairwright.demo.sample import write_sample

assert pairwright.__file__.startswith(sys.argv[1])
pool, dev, test = write_sample(pathlib.Path("sample"))
assert "Yes or No" in api.render_prompt("qwen:qwen-plus", "a", "b")[0]
api.compare(test, ["tfidf"], output="report")
"""


def pip(*words):
    subprocess.run([sys.executable, "-m", "pip", *map(str, words), "--no-deps", "--quiet"], check=True)


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_works_outside_the_checkout(route, tmp_path):
    if route == "wheel":
        pip("wheel", ROOT, "--wheel-dir", tmp_path)
    elif not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    site = tmp_path / "site"
    pip("install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"), "--target", site)
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", USE_THE_DATA_FILES, site], env=environment, check=True)
    assert (tmp_path / "report" / "report.html").is_file()
    assert b"distill" in subprocess.check_output([site / "bin" / "pairwright", "--help"], env=environment)
