"""Times an HTML report of many_paths.cpp in Chromium: page.py REPORT.html"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from browser import Browser
from chromium import Chromium

ROUNDS = 3


def steps_in(browser: Browser, address: str) -> dict[str, Callable[[], object]]:
    def choose_thread() -> None:
        browser.evaluate("find('#thread').focus()")
        browser.press("ArrowDown")

    def type_in_filter(key: str) -> None:
        browser.evaluate("find('#filter').focus()")
        browser.press(key)

    return {
        "open": lambda: browser.open(address),
        "choose an event": lambda: browser.click("#events button", "task-clock"),
        "zoom in": lambda: browser.click(".frame:nth-child(2)"),
        "zoom out": lambda: browser.press("Escape"),
        "filter": lambda: type_in_filter("e"),
        "clear the filter": lambda: type_in_filter("Backspace"),
        "list flat": lambda: browser.click("#layouts button", "Flat"),
        "sort by p99": lambda: browser.click("#headings button", "p99"),
        "select a row": lambda: browser.click("#lines .line:nth-child(6)"),
        "go to the end": lambda: browser.press("End"),
        "choose a thread": choose_thread,
        "list by name": lambda: browser.click("#layouts button", "By name"),
    }


def main() -> None:
    page = Path(sys.argv[1]).resolve()
    print(f"{'size':18}{page.stat().st_size / 1e6:6.2f} MB; the goal is 4")
    browser = Chromium()
    browser.set_screen(1280, 800)
    least: dict[str, float] = {}
    for _ in range(ROUNDS):
        browser.open("about:blank")
        for name, step in steps_in(browser, page.as_uri()).items():
            start = time.perf_counter()
            step()
            browser.wait_for_paint()
            seconds = time.perf_counter() - start
            least[name] = min(seconds, least.get(name, seconds))
    browser.close()
    for name, seconds in least.items():
        print(f"{name:18}{seconds:6.2f} s; the goal is {1 if name == 'open' else 0.2}")


if __name__ == "__main__":
    main()
