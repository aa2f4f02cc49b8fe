"""A picture of the top of a report, as the README shows it."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.harness import arguments


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--height", type=int, help="in pixels; by default, the whole page")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1120, "height": given.height or 800})
        page.goto(given.report.resolve().as_uri())
        page.screenshot(path=given.picture, full_page=not given.height)


if __name__ == "__main__":
    main()
