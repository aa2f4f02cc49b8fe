"""Two browsers label as fast as the page lets them, while `annotate` is killed and started again."""

import random
import re
import shutil
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from benchmarks.harness import PAIRWRIGHT, arguments, record, workspace, write_jsonl
from pairwright.annotate.store import Store

# A label counts as acknowledged once the page shows another item.
PRESS_KEYS = """() => {
  const item = document.getElementById("item"), label = id => String(id.charCodeAt(5) % 2);
  let shown = item.dataset.id, since = performance.now();
  window.acknowledged = [];
  const press = () => document.dispatchEvent(new KeyboardEvent("keydown", {key: label(shown)}));
  new MutationObserver(() => {
    if (item.dataset.id === shown) return;
    acknowledged.push([shown, label(shown), performance.now() - since]);
    [shown, since] = [item.dataset.id, performance.now()];
    if (shown) press();
  }).observe(item, {attributes: true});
  setInterval(() => shown && press(), 200);
}"""


def trial(browser: Any, folder: Path, kills: int, items: int) -> dict[str, Any]:
    rows = ({"text_a": f"order {n} of a sofa", "text_b": f"sofa number {n}"} for n in range(items))
    words = ["annotate", write_jsonl(folder / "pool.jsonl", rows), "--sample", items, "-o", folder / "out"]
    generator, port, pages = random.Random(0), "0", dict[str, Any]()
    for _ in range(kills):
        with ExitStack() as stack:
            command = [*PAIRWRIGHT, *map(str, words), "--port", port]
            server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.callback(server.kill)
            found = next(filter(None, (re.search(r"http://\S+:(\d+)", line) for line in server.stderr or ())))
            port = found[1]
            pages = pages or {name: _open(browser, found[0], name) for name in ("Li", "Wang")}
            before = {name: page.evaluate("acknowledged.length") for name, page in pages.items()}
            deadline = time.monotonic() + 60
            while any(
                page.evaluate("acknowledged.length") < before[name] + 5 for name, page in pages.items()
            ):
                if time.monotonic() > deadline:
                    raise SystemExit("A page has stopped.")
                time.sleep(0.02)
            time.sleep(generator.random() * 0.3)
    for page in pages.values():
        page.locator("#error").wait_for()
    acknowledged = [(name, *each) for name, page in pages.items() for each in page.evaluate("acknowledged")]
    for page in pages.values():
        page.context.close()
    stored = [(event.annotator, event.item, event.label) for event in Store(folder / "out").events()]
    return {
        "kills": kills,
        "acknowledged": len(acknowledged),
        "lost": len({each[:3] for each in acknowledged} - set(stored)),
        "stored_twice": len(stored) - len(set(stored)),
        "median_ms_from_key_to_next_item": round(statistics.median(each[3] for each in acknowledged)),
    }


def _open(browser: Any, url: str, name: str) -> Any:
    page = browser.new_context().new_page()
    page.goto(url)
    page.fill("#name", name)
    page.press("#name", "Enter")
    page.locator("#choices button").first.wait_for()
    page.evaluate(PRESS_KEYS)
    return page


def main() -> None:
    from playwright.sync_api import sync_playwright

    parser = arguments(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills, folder = parser.parse_args().kills, workspace("annotate", fresh=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        record(folder, trial(browser, folder, kills, items=max(1000, 150 * kills)))


if __name__ == "__main__":
    main()
