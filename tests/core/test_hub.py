"""`hf:OWNER/NAME`, through the Hub's own client and a stand-in for its server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pairwright import InputError, load
from tests.loopback.hub import hub
from tests.support import KEY, column, make_pairs, write_pairs

STORED = Path(__file__).parents[1] / "stored"
PAIRS = make_pairs(24)
OPEN_EACH = """
import json, sys
from pairwright import InputError, load
for spec in sys.argv[1:]:
    try:
        matcher = load(spec)
        print(json.dumps([matcher.name, matcher.threshold, matcher.score([("a sofa", "my sofa")]).scores[0]]))
    except InputError as error:
        print(json.dumps(str(error)))
"""


def python(address, *words, **variables):
    """The client reads HF_ENDPOINT only when it is imported."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {"HF_ENDPOINT": address, "HF_HOME": "hf", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
    return subprocess.check_output([sys.executable, *words], env=own | variables, text=True)


def test_a_folder_on_the_hub_opens_as_it_does_on_disk_and_then_without_the_hub():
    load("tfidf").fit(PAIRS).save("words")
    load(STORED / "version_1" / "onnx-cross").save("fast")
    Path("fast/score.py").write_text("open('ran', 'w')")
    write_pairs(Path("pairs.jsonl"), PAIRS)
    pushed = {"me/m@main": Path("fast"), "me/m@v1": Path("words")}
    with hub(pushed) as (address, fetched):
        python(address, "-m", "pairwright", "label", "hf:me/m", "pairs.jsonl", "-o", "out.jsonl")
        count = len(fetched)
        again, pinned = map(
            json.loads, python(address, "-c", OPEN_EACH, "hf:me/m", "hf:me/m@v1,threshold=0.9").splitlines()
        )
    assert column(Path("out.jsonl"), "score") == pytest.approx(load("fast").score(PAIRS).scores)
    assert pinned == ["hf:me/m@v1,threshold=0.9", 0.9, load("words").score([("a sofa", "my sofa")]).scores[0]]
    assert not any("@main" in name for name in fetched[count:]) and not Path("ran").exists()
    assert json.loads(python(address, "-c", OPEN_EACH, "hf:me/m", HF_HUB_OFFLINE="1")) == again


def test_what_is_no_matcher_is_named_and_a_strangers_address_gets_nothing(provider):
    shutil.copytree(STORED / "inputs" / "tiny-bert", "bert")
    load(f"openai:some-model,base_url={provider.origin}/v1").save("llm")
    with hub({"me/bert@main": Path("bert"), "me/llm@main": Path("llm")}) as (address, fetched):
        said = python(
            address, "-c", OPEN_EACH, "hf:me/bert", "hf:me/missing", "hf:me/llm", OPENAI_API_KEY=KEY
        )
    plain, missing, paid = map(json.loads, said.splitlines())
    assert "as in cross:me/bert" in plain and not any("bert" in name for name in fetched)
    assert missing.startswith("Cannot download hf:me/missing.") and "HF_TOKEN" in missing
    assert "an address that only the folder names" in paid and not provider.requests


@pytest.mark.parametrize("spec", ["hf:", "hf:name", "hf:a/b/c", "hf:nyu-mll/glue:train"])
def test_a_bad_name_shows_the_form(spec):
    with pytest.raises(InputError, match="is written hf:OWNER/NAME"):
        load(spec)
