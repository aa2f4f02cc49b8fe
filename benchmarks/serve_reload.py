"""32 clients search cic_zh without a pause, while `index --update` replaces the index that is served."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import cycle

import aiohttp

from benchmarks.harness import (
    arguments,
    pairwright_serving,
    read_csv,
    read_jsonl,
    record,
    workspace,
    write_jsonl,
)
from benchmarks.intents import catalogue_and_rest
from pairwright import api

CLIENTS = 32


async def ask_during(
    url: str, queries: Iterator[str], replace: Callable[[int], object], times: int
) -> Counter:
    """How many requests each version answered, and how many failed."""
    outcomes, ended = Counter(), asyncio.Event()

    async def client(session: aiohttp.ClientSession) -> None:
        while not ended.is_set():
            try:
                async with session.post(f"{url}/search", json={"query": next(queries)}) as reply:
                    outcomes[(await reply.json())["hits"][0]["entry"]["version"]] += 1
            except (aiohttp.ClientError, LookupError) as error:
                print(repr(error))
                outcomes["failed"] += 1

    async with aiohttp.ClientSession() as session:
        clients = asyncio.gather(*(client(session) for _ in range(CLIENTS)))
        for version in range(1, times + 1):
            await asyncio.to_thread(replace, version)
            deadline = time.monotonic() + 120
            while outcomes[version] < 3 * CLIENTS and time.monotonic() < deadline:
                await asyncio.sleep(0.1)
        ended.set()
        await clients
    return outcomes


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--replacements", type=int, default=3)
    given, folder = parser.parse_args(), workspace("serve_reload", fresh=True)
    catalogue, _ = catalogue_and_rest(given.data.file("cic_zh/train.csv"))
    queries = cycle(row["text"] for row in read_csv(given.data.file("cic_zh/test.csv")))

    def build(version: int) -> None:
        faq = write_jsonl(folder / "faq.jsonl", (row | {"version": version} for row in catalogue))
        api.index(faq, update=bool(version), output=folder / "index")

    build(0)
    with pairwright_serving(folder / "index", "--log", folder / "log.jsonl") as url:
        outcomes = asyncio.run(ask_during(url, queries, build, given.replacements))
    figures = {
        "requests": outcomes.total(),
        "failed": outcomes["failed"],
        "by_version": [outcomes[version] for version in range(given.replacements + 1)],
        "logged": len(read_jsonl(folder / "log.jsonl")),
    }
    record(folder, figures)


if __name__ == "__main__":
    main()
