"""What the benchmarks share: their arguments, files and servers, and running a command under a stopwatch."""

import argparse
import csv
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
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairwright import Pair

ROOT = Path(__file__).parents[1]
OUT = Path(os.path.relpath(Path(__file__).parent / "out"))  # Relative, since reports show a student's folder.
PAIRWRIGHT = (sys.executable, "-m", "pairwright")
DATA_PAGE = "docs/benchmarks/data.md"


@dataclass(frozen=True)
class Data:
    """The folder that `--data` names."""

    root: Path | None = None

    def has(self, name: str) -> bool:
        return self.root is not None and (self.root / name).exists()

    def file(self, name: str) -> Path:
        if self.root is None:
            raise SystemExit(f"Give --data, with a folder that has {name}. {DATA_PAGE} says where to get it.")
        if not self.has(name):
            raise SystemExit(f"{self.root / name} is missing. {DATA_PAGE} says where to get it.")
        return self.root / name


def arguments(description: str | None, *, data: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument(
            "--data", type=lambda root: Data(Path(root)), default=Data(), help=f"a folder as in {DATA_PAGE}"
        )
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
def serving(module: str, *words: object) -> Iterator[Server]:
    """Runs a module that prints its server's base URL, and points both providers at it, with a dummy key."""
    command = [sys.executable, "-m", module, *map(str, words)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            if not url.startswith("http://127.0.0.1:"):
                raise SystemExit(f"{module} did not start.")
            for provider in ("OPENAI", "DASHSCOPE"):
                os.environ |= {f"{provider}_BASE_URL": url, f"{provider}_API_KEY": "replay"}
            yield Server(url)
        finally:
            server.terminate()


@contextmanager
def pairwright_serving(*words: object) -> Iterator[str]:
    """Runs `pairwright serve`, and gives its URL."""
    command = [*PAIRWRIGHT, "serve", *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
        finally:
            server.terminate()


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


def write_csv(path: Path, rows: list[dict[str, Any]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_pairs(path: Path, pairs: Iterable[Pair]) -> Path:
    return write_jsonl(path, ({"text_a": p.text_a, "text_b": p.text_b, "label": p.label} for p in pairs))


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        return [json.loads(line) for line in lines]


def read_csv(path: Path) -> list[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def read_pairs(path: Path) -> list[Pair]:
    return [Pair(row["text_a"], row["text_b"], row["label"]) for row in read_jsonl(path)]


def sample(path: Path, count: int) -> list[dict[str, Any]]:
    return random.Random(0).sample(read_jsonl(path), count)


def shuffled(rows: list[dict[str, Any]], seed: int) -> list[dict[str, Any]]:
    return random.Random(seed).sample(rows, len(rows))


def unlabelled(rows: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{name: value for name, value in row.items() if name != "label"} for row in rows]


def rows_of_report(folder: Path) -> list[dict[str, Any]]:
    return json.loads((folder / "report.json").read_bytes())["matchers"]


def record(folder: Path, figures: Mapping[str, Any], name: str = "figures") -> None:
    text = json.dumps(figures, indent=2, ensure_ascii=False)
    (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")
    print(text)


def kept(folder: Path, name: str, measure: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """The figures of an earlier run, or else those of `measure`, which are recorded for the next."""
    path = folder / f"{name}.json"
    if not path.exists():
        record(folder, measure(), name)
    return json.loads(path.read_bytes())
