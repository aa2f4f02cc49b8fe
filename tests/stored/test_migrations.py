"""One table has each format's newest version, and every file is written and opened through it."""

import json
import shutil
from pathlib import Path

import pytest

from pairwright import InputError, api, load
from pairwright.storage.migrations import VERSIONS

STORED = Path(__file__).parent / "release_18f2c4b"
PARTS = [
    "tfidf/matcher.json",
    "export/export.json",
    "export/prefixes.json",
    "network/network.json",
    "network/curves.json",
    "cascade/cascade.json",
    "records-features/features.json",
    "records-auto/leaderboard.json",
    "linker/rivals.json",
    "index/index.json",
]


def copy_of(part):
    folder, name = part.split("/")
    return Path(shutil.copytree(STORED / folder, folder), name)


def open_folder(folder):
    return api.load_index(folder) if folder.name == "index" else load(folder)


def set_version(path, version):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": version}))


@pytest.mark.parametrize("part", PARTS)
def test_what_is_saved_again_has_the_newest_version(part):
    path = copy_of(part)
    open_folder(path.parent).save("again")
    assert json.loads(Path("again", path.name).read_bytes())["format_version"] == VERSIONS[path.name]


@pytest.mark.parametrize("part", PARTS)
def test_a_newer_version_is_refused(part):
    path = copy_of(part)
    set_version(path, newer := VERSIONS[path.name] + 1)
    with pytest.raises(InputError, match=f"{path.name} has format version {newer}. Upgrade pairwright"):
        open_folder(path.parent)


@pytest.mark.parametrize("version", [0, -1, 1.5, "1", None])
def test_a_version_that_never_existed_is_damage(version):
    set_version(path := copy_of("tfidf/matcher.json"), version)
    with pytest.raises(InputError, match=r"matcher\.json is damaged"):
        load(path.parent)


def test_a_folder_with_a_newer_inventory_is_not_replaced():
    path = copy_of("tfidf/.pairwright.json")
    set_version(path, VERSIONS[path.name] + 1)
    with pytest.raises(InputError, match="Upgrade pairwright"):
        load("bm25").save("tfidf")
    assert load("tfidf").spec.kind == "tfidf"


def test_a_stored_lexical_matcher_counts_field_names_and_a_new_one_does_not():
    load("bm25").save("new")
    assert [load(each).options.field_names for each in (STORED / "records-bm25", "new")] == [True, False]
    with pytest.raises(InputError, match="was made with field_names=True"):
        load(STORED / "records-bm25", field_names=False)
