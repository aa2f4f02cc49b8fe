"""Machines other than this one, as far as their checks can run here."""

import builtins
import os
import subprocess
import sys

import pytest
import torch

from pairwright import InputError, load
from pairwright.training.device import pick_device
from tests.support import make_pairs

CU130 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("card", "used"),
    [((7, 0), "cpu"), ((6, 1), "cpu"), ((7, 5), "cuda"), ((8, 9), "cuda"), ((13, 0), "cuda")],
)
def test_a_card_without_kernels_is_not_chosen(card, used, monkeypatch, caplog):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CU130)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "card")
    assert (pick_device(None).type, "cu126" in caplog.text) == (used, used == "cpu")


def test_an_encoder_on_a_gpu_is_timed_as_a_copy_on_the_cpu(tiny_bert):
    original = load(f"bi:{tiny_bert}")
    scores = original.score(make_pairs(2)).scores
    assert original.on_cpu() is original
    original.device = torch.device("meta")
    assert original.on_cpu().score(make_pairs(2)).scores == pytest.approx(scores)
    assert original.device.type == "meta"


@pytest.mark.parametrize(("platform", "remedy"), [("darwin", "brew install libomp"), ("linux", "libgomp1")])
def test_a_missing_openmp_library_is_named_before_training(platform, remedy, monkeypatch):
    def failing(name, *args, real=builtins.__import__, **settings):
        if name == "lightgbm":
            raise OSError("Library not loaded")
        return real(name, *args, **settings)

    auto = load("auto")
    auto.prepare(will_fit=True)
    monkeypatch.setattr(builtins, "__import__", failing)
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(InputError, match=remedy):
        auto.prepare(will_fit=True)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_on_macos_trees_load_and_score_without_a_second_thread():
    load("features").fit(make_pairs(40)).save("model")
    program = (
        "import os, sys, pathlib, numpy, lightgbm\n"
        "from pairwright.features.trees import Trees\n"
        "sys.platform, before = 'darwin', len(os.listdir('/proc/self/task'))\n"
        "trees = Trees(pathlib.Path('model/trees.txt').read_text())\n"
        "trees.logits(numpy.zeros((1000, trees.booster.num_feature())))\n"
        "assert len(os.listdir('/proc/self/task')) == before"
    )
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"OMP_NUM_THREADS": "2"})
