"""How long a report takes to open in Chromium, with a run's own examples and with those repeated to 14,000.

python benchmarks/pages.py RUN [--examples 14000]
"""

import argparse
import json
import re
import shutil
from itertools import cycle
from pathlib import Path

from playwright.sync_api import sync_playwright


def page_seconds(page):
    """Until its first examples are listed and their pictures loaded."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.goto(page.resolve().as_uri())
        tab.wait_for_selector("article")
        return tab.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd") / 1000


def lengthened(html, count):
    """Each copy of an example has its own instruction and scene, so the page is as large as a real one."""
    given = re.findall(r'type="application/json">(.*?)</script>', html)
    programs, gallery = map(json.loads, given)
    rows, exhibits = gallery["rows"], gallery["exhibits"]["instructions"]
    for number, (key, name, *rest) in zip(range(len(rows), count), cycle(list(rows)), strict=False):
        exhibits[f"{name}-{number}"] = exhibits[name]
        programs["steps"][f"{name}-{number}"] = programs["steps"][name]
        programs["scenes"][f"scene-{number // 3}"] = programs["scenes"][exhibits[name]["source"]]
        rows.append([f"{key}-{number}", f"{name}-{number}", *rest])
    for old, new in zip(given, (programs, gallery), strict=True):
        html = html.replace(old, json.dumps(new, separators=(",", ":")).replace("<", "\\u003c"))
    return html


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--examples", type=int, default=14_000)
    arguments = parser.parse_args()
    report, long = arguments.run / "report.html", arguments.run / "long-report.html"
    long.write_text(lengthened(report.read_text("utf-8"), arguments.examples), "utf-8")
    for page in (report, long):
        print(f"{page.name:17}{page.stat().st_size / 1e6:5.1f} MB {page_seconds(page):5.2f} s")
    long.unlink()


if __name__ == "__main__":
    main()
