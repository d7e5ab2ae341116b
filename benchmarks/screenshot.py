"""Retake docs/report.png from the synthetic demo contest: `python -m benchmarks.screenshot`."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.browser import open_page, start_browser

PICTURE = Path(__file__).parent.parent / "docs" / "report.png"
WIDTH = 1180


def main() -> None:
    """Show the page down to the end of its misses."""
    with TemporaryDirectory() as scratch, start_browser() as browser:
        folder = Path(scratch) / "synthetic demo"
        report = ("report", "--config", folder / "contest.toml", "--out", folder)
        for arguments in (("demo", folder), report):
            subprocess.run([sys.executable, "-m", "contest", *arguments], check=True)
        open_page(browser, folder / "report.html", WIDTH)
        height = browser.execute_script("return document.getElementById('sources').offsetTop")
        open_page(browser, folder / "report.html", WIDTH, height)
        browser.save_screenshot(PICTURE)


if __name__ == "__main__":
    main()
