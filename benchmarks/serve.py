"""32 clients that each send one pair at a time, beside `label` on the same pairs. They take turns."""

import asyncio
import time
from collections.abc import Iterator

import aiohttp
import numpy as np

from benchmarks.harness import arguments, pairwright_serving, record, sample, workspace, write_jsonl
from pairwright import api, load

CLIENTS, TURNS, PAIRS_A_TURN = 32, 4, 1024


async def ask_all(url: str, rows: list[dict[str, str]]) -> list[float]:
    """The seconds that each answer took. A request that fails has none."""
    waits: list[float] = []

    async def client(session: aiohttp.ClientSession, remaining: Iterator[dict[str, str]]) -> None:
        for row in remaining:
            started = time.perf_counter()
            async with session.post(f"{url}/match", json=row) as reply:
                if reply.ok and (await reply.json())["predicted"] is not None:
                    waits.append(time.perf_counter() - started)

    async with aiohttp.ClientSession() as session:
        remaining = iter(rows)
        await asyncio.gather(*(client(session, remaining) for _ in range(CLIENTS)))
    return waits


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--matcher", default="cross:cross-encoder/ms-marco-MiniLM-L6-v2")
    given = parser.parse_args()
    folder, matcher = workspace("serve", fresh=True), load(given.matcher)
    rows = sample(given.data.file("quora/test.jsonl.gz"), TURNS * PAIRS_A_TURN)
    seconds, waits = {"label": 0.0, "serve": 0.0}, []
    with pairwright_serving(given.matcher) as url:
        matcher.score([("warm", "up")])
        asyncio.run(ask_all(url, rows[:CLIENTS]))
        for part in (rows[turn::TURNS] for turn in range(TURNS)):
            pairs, started = write_jsonl(folder / "pairs.jsonl", part), time.perf_counter()
            api.label(matcher, pairs, output=folder / "labelled.jsonl")
            labelled = time.perf_counter()
            waits += asyncio.run(ask_all(url, part))
            seconds["label"] += labelled - started
            seconds["serve"] += time.perf_counter() - labelled
    figures = {f"{way}_pairs_per_second": len(rows) / spent for way, spent in seconds.items()}
    figures |= {"ratio": seconds["label"] / seconds["serve"], "lost": len(rows) - len(waits)}
    record(folder, figures | {f"p{share}_ms": 1000 * np.percentile(waits, share) for share in (50, 99)})


if __name__ == "__main__":
    main()
