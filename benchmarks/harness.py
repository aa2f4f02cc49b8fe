"""What the benchmarks share: their arguments, a replay server, and running a command under a stopwatch."""

import argparse
import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from pairwright import Pair

OUT = Path(os.path.relpath(Path(__file__).parent / "out"))  # Relative, since reports show a student's folder.
PAIRWRIGHT = (sys.executable, "-m", "pairwright")
QWEN_ON_PRODUCTS = "qwen:qwen-plus,prompt=same_product"


def arguments(
    description: str | None, *, data: bool = False, server: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark data")
    if server:
        parser.add_argument("--server", type=Path, required=True, help="the replay server's script")
    return parser


def workspace(name: str, *, fresh: bool) -> Path:
    """A benchmark's folder, which holds its own ledger. Unless `fresh`, a rerun resumes."""
    folder = OUT / name
    if fresh:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["PAIRWRIGHT_HOME"] = str(folder.resolve() / "home")
    return folder


@dataclass(frozen=True)
class Server:
    url: str

    def stats(self) -> dict[str, Any]:
        with urllib.request.urlopen(f"{self.url.removesuffix('/v1')}/stats") as reply:
            return json.load(reply)


@contextmanager
def serving(*command: object) -> Iterator[Server]:
    """Starts a Python server that prints its base URL, and points both providers at it, with a dummy key."""
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            if not url.startswith("http://127.0.0.1:"):
                raise SystemExit(f"{command[0]} did not start.")
            for provider in ("OPENAI", "DASHSCOPE"):
                os.environ |= {f"{provider}_BASE_URL": url, f"{provider}_API_KEY": "replay"}
            yield Server(url)
        finally:
            server.terminate()


def replaying_qwen(given: argparse.Namespace, latency: float = 0) -> AbstractContextManager[Server]:
    """Qwen's answers on Abt-Buy. The ledger knows a server by its address, so a rerun needs the same port."""
    answers = given.data / "abt_buy" / "qwen_answers.jsonl.gz"
    return serving(given.server, answers, "--latency", latency, "--port", 8731)


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float
    """Peak resident memory."""


def pairwright(*words: object, expect: int = 0, quiet: bool = False) -> Finished:
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen([*PAIRWRIGHT, *map(str, words)], stdout=subprocess.DEVNULL if quiet else None)
    # A child's ru_maxrss starts at its parent's size, so the peak is read from Linux instead.
    while process.poll() is None:
        with suppress(OSError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = int(found[1]) if (found := re.search(r"VmHWM:\s*(\d+)", status)) else peak
        time.sleep(min(0.2, (time.perf_counter() - started) / 100))
    if process.returncode != expect:
        raise SystemExit(f"pairwright {words[0]} exited with {process.returncode}, not {expect}.")
    return Finished(time.perf_counter() - started, peak / 1024)


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return path


def write_pairs(path: Path, pairs: Iterable[Pair]) -> Path:
    return write_jsonl(path, ({"text_a": p.text_a, "text_b": p.text_b, "label": p.label} for p in pairs))


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [json.loads(line) for line in lines]


def read_pairs(path: Path) -> list[Pair]:
    return [Pair(row["text_a"], row["text_b"], row["label"]) for row in read_jsonl(path)]


def sample(path: Path, count: int) -> list[dict[str, Any]]:
    return random.Random(0).sample(read_jsonl(path), count)


def distinct_pairs(path: Path, count: int) -> Iterator[dict[str, Any]]:
    """As many pairs as are wanted, from a file's texts, with a number that keeps each one distinct."""
    rows = read_jsonl(path)
    for number, row in enumerate(islice(cycle(rows), count)):
        yield {"text_a": f"{number} {row['text_a']}", "text_b": row["text_b"]}


def rows_of_report(folder: Path) -> list[dict[str, Any]]:
    return json.loads((folder / "report.json").read_bytes())["matchers"]


def record(folder: Path, figures: Mapping[str, Any], name: str = "figures") -> None:
    text = json.dumps(figures, indent=2, ensure_ascii=False)
    (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")
    print(text)
