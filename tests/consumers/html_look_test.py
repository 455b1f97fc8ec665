"""Whether the HTML report can be read: on a phone, with long names, and in the dark."""

import json
import unittest

from html_page import PageTest

# The text of an element, without the characters that lie outside its box or its parent's.
VISIBLE_TEXT = """
const visibleText = element => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    const range = document.createRange();
    let text = '';
    while (walker.nextNode()) {
        const node = walker.currentNode;
        const limits = [element, node.parentElement].map(outer => outer.getBoundingClientRect());
        for (let at = 0; at < node.length; ++at) {
            range.setStart(node, at);
            range.setEnd(node, at + 1);
            const {left, right} = range.getBoundingClientRect();
            if (limits.every(box => left >= box.left - 1 && right <= box.right + 1))
                text += node.data[at];
        }
    }
    return text;
};"""

# The least contrast, as WCAG defines it, between text and what is behind it.
LEAST_CONTRAST = """
const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
const luminance = colour => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map(
        part => part <= 10 ? part / 3294 : ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
};
const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : colour;
};
const contrast = element => {
    const {color, opacity} = getComputedStyle(element);
    const ratio = luminance(color) / luminance(behind(element));
    return Math.max(ratio, 1 / ratio) * opacity;
};
Math.min(...all('body *:not(script, option)').filter(
    element => [...element.childNodes].some(node => node.data?.trim())).map(contrast))"""


class Look(PageTest):
    def visible(self, selector: str) -> list[str]:
        texts: list[str] = self.page.evaluate(
            f"{VISIBLE_TEXT} all({json.dumps(selector)}).map(visibleText)")
        return texts

    def assert_nothing_sticks_out(self) -> None:
        self.assertEqual(self.page.evaluate("""
            all('html, section, #table, #lines .line > :not(.scope), #detail td')
                .filter(element => element.scrollWidth > element.clientWidth + 1)
                .map(element => element.id || element.textContent.slice(0, 80))"""), [])

    def test_flat_lines_keep_the_nearest_parent(self) -> None:
        for width in (1280, 390):
            self.page.set_screen(width, 800)
            self.open("many-events", "#layout=flat&filter=allocate")
            first, second = self.visible("#lines .path")
            self.assertRegex(first, "/ scan_secondary_index$")
            self.assertRegex(second, "/ sort_result_rows$")
            self.assertNotIn("application", first)

    def test_twelve_events_on_a_phone(self) -> None:
        self.page.set_screen(390, 800)
        self.open("many-events")
        self.page.click("#events button", "LLC-store-misses")
        self.assert_nothing_sticks_out()
        self.assertEqual(self.visible("[aria-selected=true] .name"), ["allocate"])
        self.assertEqual(self.line("allocate"), {"total": "600 M", "self": "600 M"})
        self.assertEqual(self.detail_rows()[1], ["LLC-store-misses", "600 M", "600 M", "600 M"])
        self.assertEqual(self.visible("#detail td"), self.page.texts("#detail td"))
        self.assertEqual(self.page.evaluate("""all('#detail, #detail *').filter(element =>
            element.scrollHeight > element.clientHeight + 1 && element.clientHeight > 0 ||
            element.matches('td, .facts > *, .spread > *') && element.offsetHeight > 30
            ).length"""), 0)

    def test_a_column_that_has_no_room_can_be_sorted_by_and_is_then_shown(self) -> None:
        self.page.set_screen(1150, 800)
        self.open("troubled")
        self.assertIn("p99", self.line("parse"))
        self.page.set_screen(390, 800)
        self.open("troubled")
        self.page.evaluate("find('#sort').focus()")
        self.page.press("End", "ArrowUp")
        self.assert_nothing_sticks_out()
        self.assertEqual(self.line("parse"), {"total": "5.05 ms", "p99": "100 µs"})

    def test_long_names_keep_both_ends(self) -> None:
        for width in (1280, 390):
            self.page.set_screen(width, 800)
            self.open("awkward", "#filter=xxx&zoom=" + "x" * 5000 + "1")
            self.assertEqual([name[0] + name[-1] for name in self.visible("#lines .name")],
                             ["x1", "x2"])
            self.assert_nothing_sticks_out()

    def test_text_stays_legible_under_a_filter(self) -> None:
        for scheme, background in (("light", "rgb(244, 245, 247)"), ("dark", "rgb(16, 19, 23)")):
            self.page.set_screen(1280, 800, scheme)
            self.open("troubled")
            self.assertEqual(self.page.evaluate("getComputedStyle(document.body).backgroundColor"),
                             background)
            self.assertGreaterEqual(self.page.evaluate(LEAST_CONTRAST), 4.5)
            self.filter_by("parse")
            self.assertEqual(self.page.texts(".frame:not(.dim)"), ["parse  5.05 ms"])
            self.assertGreaterEqual(self.page.evaluate(LEAST_CONTRAST), 4.5)


if __name__ == "__main__":
    unittest.main(verbosity=2)
