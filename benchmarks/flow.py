"""Labelling through a simulated provider: under faults and kills, a budget, a rate limit, and none."""

import asyncio
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import openai

from benchmarks.harness import (
    PAIRWRIGHT,
    Server,
    arguments,
    pairwright,
    read_jsonl,
    record,
    workspace,
    write_jsonl,
)
from benchmarks.qwen_answers import QWEN_ON_PRODUCTS, recorded_or_simulated
from benchmarks.teacher import teaching
from pairwright import Pair, load

IN_FLIGHT = 64
LIMIT, RAMP_SECONDS = 100, 10

Figures = dict[str, Any]


def first(answers: Path, count: int, folder: Path) -> Path:
    return write_jsonl(folder / "pairs.jsonl", read_jsonl(answers)[:count])


def faults(answers: Path, folder: Path) -> Figures:
    spec = f"{QWEN_ON_PRODUCTS},timeout=2"
    command = ["label", spec, first(answers, 2000, folder), "-o", folder / "out.jsonl"]
    with teaching(answers, latency=0.05, fault_rate=0.2, refusal_rate=0.02) as server:
        for billed in (500, 1200):
            with subprocess.Popen([*PAIRWRIGHT, *map(str, command)]) as process:
                while server.stats()["billed"] < billed and process.poll() is None:
                    time.sleep(0.05)
                process.kill()
        pairwright(*command)
        stats = server.stats()
    rows = read_jsonl(folder / "out.jsonl")
    return {
        "rows": len(rows),
        "wrong labels": sum(row["predicted"] not in (None, row["label"]) for row in rows),
        "refused": sum("inspection" in (row["error"] or "") for row in rows),
        "failed otherwise": sum(bool(row["error"]) and "inspection" not in row["error"] for row in rows),
        "bought twice": stats["billed"] - stats["distinct_pairs"],
        "server": stats,
    }


def budget(answers: Path, folder: Path) -> Figures:
    with teaching(answers, latency=0.05) as server:
        pairwright("label", QWEN_ON_PRODUCTS, answers, "-o", folder / "out.jsonl", "--budget", 0.1, expect=3)
        stats = server.stats()
    return {"bill over budget": (0.8 * stats["prompt_tokens"] + 2 * stats["completion_tokens"]) / 1e6 / 0.1}


def limited(spec: str) -> Callable[[Path, Path], Figures]:
    def run(answers: Path, folder: Path) -> Figures:
        command = ["label", spec, first(answers, 4000, folder), "-o", folder / "out.jsonl"]
        with (
            teaching(answers, latency=0.5, limit=LIMIT) as server,
            subprocess.Popen([*PAIRWRIGHT, *map(str, command)]),
        ):
            while not server.stats()["requests"]:
                time.sleep(0.05)
            time.sleep(RAMP_SECONDS)
            before, started = server.stats(), time.monotonic()
            time.sleep(25)
            after, seconds = server.stats(), time.monotonic() - started
        share = (after["billed"] - before["billed"]) / seconds / LIMIT
        return {"share of the limit": share, "throttled": after["throttled"] / after["requests"]}

    return run


def instant(answers: Path, folder: Path) -> Figures:
    """Each round has a ledger of its own, and the peer's prompts are rendered beforehand."""
    pairs = [Pair(row["text_a"], row["text_b"]) for row in read_jsonl(answers)[:3000]]
    rates: dict[str, list[float]] = {"AsyncOpenAI": [], "openai:": [], "qwen:": []}
    with teaching(answers) as server:
        for number in range(3):
            for kind in ("openai:", "qwen:"):
                workspace(f"flow/instant/{kind[:-1]}{number}", fresh=True)
                matcher = load(f"{kind}qwen-plus,prompt=same_product,rpm=1e9,tpm=1e12")
                started = time.perf_counter()
                assert matcher.score(pairs).answered.all()
                rates[kind].append(len(pairs) / (time.perf_counter() - started))
            prompts = list(map(matcher.prompt.messages, pairs))
            rates["AsyncOpenAI"].append(asyncio.run(bare_rate(server, prompts)))
    return {name: [median(each), median(each) / median(rates["AsyncOpenAI"])] for name, each in rates.items()}


async def bare_rate(server: Server, prompts: list[Any]) -> float:
    places = asyncio.Semaphore(IN_FLIGHT)
    async with openai.AsyncOpenAI(base_url=server.url, api_key="replay") as client:

        async def ask(messages: Any) -> None:
            async with places:
                await client.chat.completions.create(model="qwen-plus", messages=messages, max_tokens=16)

        started = time.perf_counter()
        await asyncio.gather(*map(ask, prompts))
        return len(prompts) / (time.perf_counter() - started)


TRIALS = {
    "faults": faults,
    "budget": budget,
    "unstated_limit": limited(QWEN_ON_PRODUCTS),
    "stated_limit": limited(f"{QWEN_ON_PRODUCTS},rpm={60 * LIMIT}"),
    "instant": instant,
}


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--only", choices=TRIALS, nargs="+", default=TRIALS)
    given = parser.parse_args()
    qwen = recorded_or_simulated(given.data, "abt_buy")
    for name in given.only:
        folder = qwen.workspace(f"flow/{name}", fresh=True)
        record(folder, {name: TRIALS[name](qwen.answers, folder)})


if __name__ == "__main__":
    main()
