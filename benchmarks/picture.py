"""The READMEs' pictures: the top of the report of `distill` on Abt-Buy's records, in both languages."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.harness import arguments, pairwright, workspace
from benchmarks.qwen_answers import recorded
from benchmarks.records import DATA, TEACHER
from benchmarks.teacher import teaching

PICTURES = {"en": "report.png", "zh": "report.zh.png"}
WIDTH = 1120


def photograph(page: Path, picture: Path) -> None:
    """Down to the end of the first plots."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        tab = browser.new_page(viewport={"width": WIDTH, "height": 800})
        tab.goto(page.resolve().as_uri())
        plot = tab.locator("section:has(#cost-plot)").bounding_box()
        assert plot
        area = {"x": 0, "y": 0, "width": WIDTH, "height": plot["y"] + plot["height"]}
        tab.screenshot(path=picture, full_page=True, clip=area)


def main() -> None:
    parser = arguments(__doc__, data=True)
    parser.add_argument("--into", type=Path, default=Path("docs"), help="the folder for the pictures")
    given = parser.parse_args()
    records, fields = DATA["abt_buy"]
    qwen, out = recorded(given.data, records), workspace("picture", fresh=True) / "out"
    with teaching(qwen.answers, fields, latency=0.5):
        for language, picture in PICTURES.items():  # The second run buys and trains nothing.
            pairwright(
                *("distill", qwen.pool, "--fields", fields, "--teacher", TEACHER, "-o", out),
                *("--dev", qwen.dev, "--test", qwen.test),
                *("--student", "features", "--max-labels", 600, "--language", language),
            )
            photograph(out / "report.html", given.into / picture)


if __name__ == "__main__":
    main()
