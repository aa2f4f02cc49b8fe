import errno
import json
import os
from pathlib import Path

import pytest

from pairwright import InputError, load
from pairwright.storage.atomic import check_writable, replacing
from pairwright.storage.migrations import VERSIONS
from tests.support import CROSS, make_pairs


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("bm52", "Did you mean 'bm25'"),
        ("bm25,token=char", "Did you mean 'tokens'"),
        ("bm25,tokens=letters", "'word' or 'char'"),
        ("bm25,k1=1,k1=2", "given twice"),
        ("bm25,char", "key=value"),
        ("bm25:big", "takes no model"),
        ("qwen", "qwen:qwen-plus"),
        ("qwen:qwen-plus,api_key=abc", "keys come from the environment"),
        ("qwen:qwen-plus,price_in=1", "together"),
        ("openai:m,base_url=http://user:secret@127.0.0.1/v1", "no credentials"),
        ("no/such/folder", "not a saved matcher"),
        (f"{CROSS},epochs=-1", "epochs"),
    ],
)
def test_a_bad_spec_says_what_is_right(spec, advice):
    with pytest.raises(InputError, match=advice):
        load(spec)


def test_options_override_those_of_a_folder_whose_name_holds_a_comma(tmp_path):
    load("bm25,k1=2").fit(make_pairs(10)).save(folder := tmp_path / "one, two")
    assert load(folder).options.k1 == 2
    assert load(f"{folder},threshold=0.9").threshold == 0.9


def test_saving_replaces_a_matcher_but_never_other_files(tmp_path):
    load("bm25").save(tmp_path / "saved")
    load("levenshtein").save(tmp_path / "saved")
    names = {path.name for path in (tmp_path / "saved").iterdir()}
    assert names == {"matcher.json", "README.md", ".pairwright.json"}
    load("bm25").save(tmp_path)
    assert (load(tmp_path).spec.kind, load(tmp_path / "saved").spec.kind) == ("bm25", "levenshtein")


@pytest.mark.parametrize("name", ["index.json", "model.safetensors", "student/matcher.json"])
def test_a_matcher_is_not_saved_into_another_models_folder(tmp_path, name):
    (theirs := tmp_path / "theirs" / name).parent.mkdir(parents=True)
    theirs.write_text("{}")
    with pytest.raises(InputError, match=f"no saved matcher, and the model that {name}"):
        load("bm25").save(tmp_path / "theirs")


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"format_version": VERSIONS["matcher.json"] + 1}, "Upgrade pairwright"),
        ({"kind": "os.system"}, "Unknown matcher kind"),
        ({"kind": 7}, "damaged"),
    ],
)
def test_a_folder_that_cannot_be_opened_says_why(tmp_path, change, advice):
    load("bm25").save(tmp_path / "saved")
    manifest = tmp_path / "saved" / "matcher.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | change))
    with pytest.raises(InputError, match=advice):
        load(tmp_path / "saved")


def test_a_failed_write_leaves_the_old_output_and_no_litter(tmp_path):
    (target := tmp_path / "out.csv").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(target) as draft:
        draft.write_text("half of the n")
        raise ZeroDivisionError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_draft_in_use_is_not_taken_for_abandoned(tmp_path):
    with replacing(tmp_path / "out.csv") as first:
        first.write_text("first")
        with replacing(tmp_path / "out.csv") as second:
            second.write_text("second")
    assert (tmp_path / "out.csv").read_text() == "first"


def test_an_output_is_built_in_a_folder_with_the_usual_permissions(tmp_path):
    """On Windows an output keeps those of the folder in which it was built."""
    (tmp_path / "plain").mkdir()
    with replacing(tmp_path / "out.csv") as draft:
        draft.write_text("new")
        assert draft.parent.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_folder_that_denies_new_files_is_tried_once(tmp_path, monkeypatch):
    tried = []

    def deny(path, *_, **__):
        tried.append(Path(path))
        raise PermissionError(errno.EACCES, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"out\.csv: Access is denied"):
        patch.setattr(os, "open", deny)
        check_writable(tmp_path / "out.csv", folder=False)
    assert [path.parent for path in tried] == [tmp_path]
