"""Pairs and files for the tests. As for the loopback provider, texts match if they end in the same word."""

import json
import random
import subprocess
import sys
import time

from pairwright import Pair

CROSS = "cross:cross-encoder/ms-marco-MiniLM-L6-v2"
BI = "bi:sentence-transformers/all-MiniLM-L6-v2"
CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENCODER_DECODER = "google/flan-t5-small"
NETWORKS = ("dssm", "cdssm", "arc1", "arc2", "matchpyramid", "mvlstm")
NETWORKS += ("decatt", "esim", "bimpm", "drcn", "re2", "ditm")
SMALL = "dimensions=16,hidden=32"
KEY = "sk-test-0123456789abcdef"

_THINGS = ["kettle", "bicycle", "camera", "sofa", "guitar", "printer", "jacket", "ladder"]


def make_pairs(count, start=0):
    """Every other pair is a match, and no two are alike."""
    pairs = []
    for number in range(start, start + count):
        thing, other = random.Random(number).sample(_THINGS, 2)
        text_b = f"my {other if number % 2 else thing}"
        pairs.append(Pair(f"order {number} for the {thing}", text_b, float(1 - number % 2)))
    return pairs


def labels_of(pairs):
    return [pair.hard_label for pair in pairs]


def write_pairs(path, pairs, *, labelled=True):
    rows = [
        {"text_a": p.text_a, "text_b": p.text_b} | ({"label": p.label} if labelled else {}) for p in pairs
    ]
    return write_jsonl(path, rows)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def write_vectors(path, words, size=8):
    generator = random.Random(0)
    lines = [" ".join([word, *(f"{generator.gauss():.3f}" for _ in range(size))]) for word in words]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def column(path, name):
    return [row[name] for row in read_jsonl(path)]


def start(*words, **options):
    """pairwright in a process of its own."""
    command = [sys.executable, "-m", "pairwright", *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def new_page(browser, **context):
    """Chromium starts to intercept a loaded page's requests a moment late, so it starts before any load."""
    page = browser.new_context(**context).new_page()
    page.route("**/never-asked", lambda route: route.abort())
    return page
