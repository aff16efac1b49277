"""Follow the tutorial in an empty folder, and take its pictures. It needs Chromium.

Given a folder in which the tutorial has been followed already, it only takes the pictures.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from follow import DOCS, follow
from playwright.sync_api import sync_playwright

REPORT, DESCRIPTION = "study/report.html", "description/description.html"
# Each picture's page, and the name of its card there.
CARDS = {
    "sorts.png": (DESCRIPTION, "spreads"),
    "returns.png": (REPORT, "long_short_returns"),
    "fund.png": (REPORT, "named_returns"),
}
WIDTH = 1000  # In pixels: a little more than the manual's column of text.


def take_pictures(folder: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1400})
        page.goto((folder / REPORT).as_uri())
        # The README's picture ends after the summary's three answers.
        last = page.locator("#summary dd").nth(2).bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 6}
        page.screenshot(path=DOCS / "report.png", clip=top)
        for picture, (file, name) in CARDS.items():
            page.goto((folder / file).as_uri())
            card = page.locator(f'.card[data-name="{name}"]:has(.plot):visible').first
            card.scroll_into_view_if_needed()
            card.locator(".main-svg").first.wait_for()
            card.screenshot(path=DOCS / "pictures" / picture)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        take_pictures(Path(sys.argv[1]).resolve())
    else:
        with TemporaryDirectory() as empty:
            follow("tutorial.md", Path(empty))
            take_pictures(Path(empty))
