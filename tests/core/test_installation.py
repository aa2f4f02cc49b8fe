import json
import runpy
from pathlib import Path

import pytest

from pairwright.core.installation import EXTRA_OF, how_to_install

ROOT = Path(__file__).parents[2]
GIT = {"url": "https://example.org/p.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Records an installation as pip does."""

    def record(name, origin):
        (info := tmp_path / f"{name.replace('-', '_')}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(tmp_path)

    return record


@pytest.mark.parametrize(
    ("name", "origin", "extra", "target"),
    [
        ("pairwright", {"url": ROOT.as_uri(), "dir_info": {}}, "serve", f'"{ROOT}[serve]"'),
        ("pairwright", {"url": ROOT.as_uri(), "dir_info": {"editable": True}}, "ray", f'-e "{ROOT}[ray]"'),
        ("pairwright", GIT, "full", '"pairwright @ git+https://example.org/p.git@abc"'),
        (
            "pairwright-slim",
            GIT | {"subdirectory": "slim"},
            "full",
            '"pairwright-slim[full] @ git+https://example.org/p.git@abc#subdirectory=slim"',
        ),
        ("pairwright-slim", {"url": "file:///deleted/slim", "dir_info": {}}, "full", '"./slim[full]"'),
        ("pairwright", None, "serve", '".[serve]"'),
    ],
)
def test_the_command_names_where_the_package_came_from(installed, name, origin, extra, target):
    installed(name, origin)
    assert how_to_install(extra).endswith(f"pip install {target}")


def test_every_library_that_slim_leaves_out_is_known_to_be_optional():
    left_out = runpy.run_path(ROOT / "slim" / "hatch_build.py")["LEFT_OUT"]
    optional = {module for module, extra in EXTRA_OF.items() if extra == "full"}
    assert {name.replace("-", "_") for name in left_out} == optional
