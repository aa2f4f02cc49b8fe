"""The wait for one turn of `prompts try`, and what `--rewrite` finds. The model and critics are simulated."""

import asyncio
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from statistics import mean, median
from typing import Any

from benchmarks.harness import PAIRWRIGHT, arguments, pairwright, record, workspace, write_pairs
from pairwright import api
from tests.loopback.server import Provider
from tests.loopback.unstated_rule import RULE, Simulated, nonsensical, observant, pairs_with_toys

SPEC, PAIRS, LATENCY, SLIPS, TURNS, REWRITES = "qwen:qwen-plus", 300, 0.5, 0.05, 3, 6


def edited(turn: int) -> str:
    source = api.show_prompt("same_meaning_en")["same_meaning_en"]
    return source.replace("{{ reply_format }}", f"This is edit {turn}.\n{{{{ reply_format }}}}")


def waits(provider: Provider, folder: Path) -> dict[str, Any]:
    async def slowly(body: dict[str, Any]) -> Any:
        await asyncio.sleep(LATENCY)
        return Simulated(slips=SLIPS)(body)

    provider.behave, prompt = slowly, folder / "mine.jinja"
    dev = write_pairs(folder / "dev.jsonl", pairs_with_toys(PAIRS))
    words = ["prompts", "try", SPEC, dev, "--prompt", prompt, "-o"]
    by_command = []
    for turn in range(TURNS):
        prompt.write_text(edited(turn), encoding="utf-8")
        by_command.append(pairwright(*words, folder / "trials", quiet=True).seconds)
    unchanged = pairwright(*words, folder / "trials", quiet=True).seconds
    first, *later = on_the_page([*words, folder / "page"])
    return {
        "command_seconds": median(by_command),
        "unchanged_seconds": unchanged,
        "page_first_turn": first,
        "page_later_turns": {name: median(each[name] for each in later) for name in first},
    }


def on_the_page(words: list[Any]) -> list[dict[str, float]]:
    from playwright.sync_api import sync_playwright

    command, turns = [*PAIRWRIGHT, *map(str, words), "--page", "--port", "0"], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(next(filter(None, (re.search(r"http://\S+", line) for line in server.stderr or ())))[0])
            page.get_by_text("Press Run").wait_for()
            for number in range(1, TURNS + 2):
                page.fill("#template", edited(TURNS + number))
                page.locator("#price").get_by_text("new calls").wait_for()
                started = time.perf_counter()
                page.click("#run")
                page.locator("#rows .verdict").get_by_text(f"Version {number}:").first.wait_for()
                first = time.perf_counter() - started
                page.locator("#sentence").get_by_text(f"Version {number}:").wait_for()
                turns.append({"first_result": first, "all": time.perf_counter() - started})
        finally:
            server.terminate()
    return turns


def rewrites(provider: Provider, folder: Path, critic: Any, seeds: int) -> dict[str, Any]:
    provider.behave, reports, billed = Simulated(critic, SLIPS), [], provider.billed
    spec = f"openai:{critic.__name__}"  # Under one name, the ledger would answer for the other critic.
    for seed in range(seeds):
        dev, output = pairs_with_toys(PAIRS, start=1000 * seed), folder / critic.__name__ / str(seed)
        reports.append(api.tune_prompt(spec, dev, output=output, rewrite=REWRITES))
    kept = [path.read_text(encoding="utf-8") for path in (folder / critic.__name__).glob("*/prompt.jinja")]
    accuracy = {
        role: mean(each["held_out"][role]["metrics"]["accuracy"] for each in reports)
        for role in ("untuned", "tuned")
    }
    return {
        "runs": seeds,
        "given_prompt_stays": seeds - len(kept),
        "rule_found": sum(RULE in each for each in kept),
        "held_out_accuracy": accuracy,
        "calls_a_run": (provider.billed - billed) / seeds,
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["waits", "rewrites"])
    parser.add_argument("--seeds", type=int, default=40)
    given = parser.parse_args()
    folder = workspace(f"prompt_loop/{given.part}", fresh=True)
    with Provider(remember=False) as provider:
        for name in ("OPENAI", "DASHSCOPE"):
            os.environ |= {f"{name}_BASE_URL": provider.url, f"{name}_API_KEY": "simulated"}
        if given.part == "waits":
            record(folder, waits(provider, folder))
        else:
            critics = (observant, nonsensical)
            record(folder, {each.__name__: rewrites(provider, folder, each, given.seeds) for each in critics})


if __name__ == "__main__":
    main()
