"""A headless browser with one tab, which is used with real keys and clicks."""

import json
from abc import ABC, abstractmethod
from typing import Any

PATIENCE = 120  # seconds

# Scripts that are evaluated in the page can use these.
FINDERS = """
const all = selector => [...document.querySelectorAll(selector)];
const find = (selector, start = '') =>
    all(selector).find(element => element.textContent.replace(/^[▾▸]/, '').startsWith(start));
"""


class Browser(ABC):
    """An error in the page's script fails the next command."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def evaluate(self, expression: str) -> Any: ...

    @abstractmethod
    def set_screen(self, width: int, height: int, scheme: str = "light") -> None: ...

    @abstractmethod
    def open(self, address: str) -> None: ...

    @abstractmethod
    def reload(self) -> None: ...

    @abstractmethod
    def back(self) -> None: ...

    @abstractmethod
    def key_down(self, key: str, repeats: bool) -> None: ...

    @abstractmethod
    def key_up(self, key: str) -> None: ...

    @abstractmethod
    def click_at(self, x: float, y: float, times: int) -> None: ...

    @abstractmethod
    def screenshot(self) -> bytes: ...

    def wait_for_paint(self) -> None:
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def press(self, *keys: str) -> None:
        """Presses named keys, or keys that type one character."""
        for key in keys:
            self.key_down(key, repeats=False)
            self.key_up(key)

    def click(self, selector: str, start: str = "", times: int = 1) -> None:
        """Clicks the middle of the first element whose text starts so."""
        x, y = self.evaluate(f"""
            const element = find({json.dumps(selector)}, {json.dumps(start)});
            element.scrollIntoView({{block: 'nearest'}});
            const box = element.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2]""")
        self.click_at(x, y, times)

    def texts(self, selector: str) -> list[str]:
        found: list[str] = self.evaluate(
            f"all({json.dumps(selector)}).map(element => element.textContent)")
        return found
