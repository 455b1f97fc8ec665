"""What the tests of the HTML report share: one browser, and ways to read the page.

The browser is Chromium, or Firefox with PMC_BROWSER=firefox.
"""

import atexit
import functools
import json
import os
import tempfile
import unittest
from pathlib import Path
from typing import Any

from browser import Browser
from chromium import CHROMIUM, Chromium
from firefox import FIREFOX, Firefox
from producer import report

IS_FIREFOX = os.environ.get("PMC_BROWSER") == "firefox"
PAGES = tempfile.TemporaryDirectory()
atexit.register(PAGES.cleanup)


@functools.cache
def shared_browser() -> Browser | Exception:
    """A browser that does not start is tried only once."""
    try:
        browser = Firefox() if IS_FIREFOX else Chromium()
    except Exception as failure:
        return failure
    atexit.register(browser.close)
    return browser


def saved(name: str, text: str) -> str:
    """The address of a file that holds the text."""
    path = Path(PAGES.name, f"{name}.html")
    path.write_text(text, encoding="utf-8")
    return path.as_uri()


@functools.cache
def address_of(sample: str) -> str:
    return saved(sample, report(sample, "html"))


@unittest.skipUnless(FIREFOX if IS_FIREFOX else CHROMIUM, "needs the browser")
class PageTest(unittest.TestCase):
    def setUp(self) -> None:
        browser = shared_browser()
        if isinstance(browser, Exception):
            raise browser
        self.page = browser
        self.page.set_screen(1280, 800)

    def leave(self) -> None:
        self.page.open(saved("elsewhere", "<p>Another page.</p>"))

    def open(self, sample: str, view: str = "") -> None:
        self.leave()
        self.page.open(address_of(sample) + view)

    def text(self, selector: str) -> str:
        return "\n".join(self.page.texts(selector))

    def frames(self) -> list[str]:
        labels: list[str] = self.page.evaluate("all('.frame').map(frame => frame.ariaLabel)")
        return labels

    def names(self) -> list[str]:
        return self.page.texts("#lines .name")

    def selected(self) -> str:
        return self.text("#lines [aria-selected=true] .name")

    def focused(self) -> str:
        label: str = self.page.evaluate(
            "document.activeElement.ariaLabel ?? document.activeElement.tagName")
        return label

    def line(self, name: str) -> dict[str, str]:
        """The figures of the first line with that name, by heading."""
        cells = self.page.evaluate(f"""
            [...all('#lines .name').find(label => label.textContent === {json.dumps(name)})
                .closest('.line').children].map(cell => cell.textContent)""")
        return dict(zip(self.page.texts("#headings button")[1:], cells[1:], strict=True))

    def detail_rows(self) -> list[list[str]]:
        rows: list[list[str]] = self.page.evaluate(
            "all('#detail tr').map(row => [...row.cells].map(cell => cell.textContent))")
        return rows

    def filter_by(self, text: str) -> None:
        self.page.click("#filter", times=3)
        self.page.press("Backspace", *text)

    def choose_thread(self, place: int) -> None:
        self.page.evaluate("find('#thread').focus()")
        self.page.press("Home", *["ArrowDown"] * place)

    def is_in_sight(self, selector: str) -> bool:
        """Whether the element is on the screen, with nothing over it."""
        seen: bool = self.page.evaluate(f"""
            const element = find({json.dumps(selector)});
            const box = element.getBoundingClientRect();
            [box.top + 2, box.bottom - 2].every(
                y => element.contains(document.elementFromPoint(box.x + box.width / 2, y)))""")
        return seen

    def whole_view(self) -> dict[str, Any]:
        return {"frames": self.frames(), "selected": self.selected(),
                "controls": self.page.evaluate("[find('#thread').value, find('#filter').value]"),
                **{selector: self.page.texts(selector) for selector in (
                    "#summary", "[aria-pressed=true]", "[aria-sort]", "#trail", "#lines .line",
                    "#detail")}}
