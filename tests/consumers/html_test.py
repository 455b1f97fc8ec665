"""Opens the HTML report in headless Chromium, and uses it."""

import html
import json
import os
import pathlib
import re
import shutil
import subprocess
import tempfile
import unittest

from producer import report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

WATCH = """<script>
const seen = {errors: []};
addEventListener('error', failure => seen.errors.push(failure.message));
const all = selector => [...document.querySelectorAll(selector)];
const texts = selector => all(selector).map(element => element.textContent);
const click = (selector, start) => all(selector).find(e => e.textContent.startsWith(start)).click();
const names = () => all('#lines .line > :first-child').map(cell => cell.childNodes[1].data);
const enter = (selector, value, kind) =>
    Object.assign(all(selector)[0], {value}).dispatchEvent(new Event(kind));
</script>"""


def use_page(sample, steps, *flags):
    """Runs `steps` once the page has drawn itself, and returns what they put in `seen`."""
    page = report(sample, "html").replace("<body>", "<body>" + WATCH, 1)
    page += (f"<script>{steps}</script><script>document.body.replaceChildren("
             "Object.assign(document.createElement('output'), {textContent: JSON.stringify(seen)}))"
             "</script>")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = pathlib.Path(directory, "report.html")
        path.write_text(page, encoding="utf-8")
        done = subprocess.run(
            [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), f"--user-data-dir={directory}/data",
             "--window-size=1300,900", *flags, "--dump-dom", path.as_uri()],
            capture_output=True, check=True, timeout=120)
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", done.stdout.decode())[1]))
    if seen["errors"]:
        raise AssertionError(seen["errors"])
    return seen


class SelfContained(unittest.TestCase):
    def test_the_page_refers_to_nothing_outside(self):
        self.assertNotRegex(report("troubled", "html"), r"https?:|src=|href=|url\(|@import")


@unittest.skipUnless(CHROMIUM, "needs chromium")
class Page(unittest.TestCase):
    def test_events_zoom_sorting_and_detail(self):
        seen = use_page("troubled", """
            seen.background = getComputedStyle(document.body).backgroundColor;
            seen.frames = texts('.frame');
            click('#events button', 'page-faults');
            seen.width = all('.frame')[3].style.width;
            seen.line = texts('#lines .line:nth-child(2) > *').slice(1);
            click('#headings button', 'total');
            seen.ascending = names();
            click('#events button', 'branch-misses');
            click('.frame', 'write_reply');
            seen.zoomed = texts('.frame');
            seen.detail = texts('#detail')[0];
            click('#trail button', 'all');
            seen.back = all('.frame').length;
            click('#events button', 'wall-time');
            all('#tree')[0].dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowDown'}));
            seen.next = texts('#detail h2')[0];
            seen.calls = all('.histogram div').map(bar => +bar.title.match(/(\\d+) call/)[1]);
            all('.twist')[1].click();
            seen.folded = names();
            seen.notes = texts('#notes p');""")
        self.assertEqual(seen["background"], "rgb(244, 245, 247)")
        self.assertEqual(seen["frames"], ["all  7.55 ms", "main  7.55 ms inside", "request  7.55 ms",
                                          "parse  5.05 ms", "write_reply  2.00 ms"])
        self.assertEqual(seen["width"], "80%")
        self.assertEqual(seen["line"], ["100", "500", "100", "100.0%", "5", "5", "5"])
        self.assertEqual(seen["ascending"], ["main", "request", "write_reply", "parse"])
        self.assertEqual((seen["zoomed"], seen["back"]), (["write_reply  ~80,000"], 5))
        for part in ("2 dropped", "ipc 2.00", "25.0%", "not counted", "worker"):
            self.assertIn(part, seen["detail"])
        self.assertEqual((seen["next"], sum(seen["calls"])), ("main / request / parse", 100))
        self.assertEqual(seen["folded"], ["main", "request"])
        self.assertIn("9 calls came beyond the limit on depth.", seen["notes"])

    def test_names_stay_text(self):
        seen = use_page("awkward", """
            enter('#thread', 0, 'change');
            enter('#filter', ' BROKEN ', 'input');
            seen.names = names();
            for (const name of seen.names) click('#lines .line', name);
            seen.markup = all('img, i, option b').length;
            seen.title = document.title;
            seen.notes = texts('#notes p');""")
        self.assertEqual(seen["names"], ["</script><script>document.title='broken'</script>",
                                         "<img src=x onerror=\"document.title='broken'\">"])
        self.assertEqual((seen["markup"], seen["title"]), (0, "pmc report"))
        self.assertEqual(seen["notes"], ["A <i>note</i>."])

    def test_ten_thousand_paths_make_a_small_page_in_the_dark(self):
        seen = use_page("large", """
            seen.background = getComputedStyle(document.body).backgroundColor;
            all('#flat')[0].click();
            seen.elements = all('*').length;
            const list = all('#tree')[0];
            list.scrollTop = list.scrollHeight;
            list.dispatchEvent(new Event('scroll'));
            seen.last = texts('#lines .line:last-child > :nth-child(3)')[0];
            enter('#filter', 'step_4321', 'input');
            seen.found = names();
            seen.disabled = texts('#events button:disabled span');
            seen.notes = texts('#notes p');""", "--blink-settings=preferredColorScheme=0")
        self.assertEqual(seen["background"], "rgb(16, 19, 23)")
        self.assertLess(seen["elements"], 2000)
        self.assertEqual((seen["last"], seen["found"]), ("1.00 µs", ["step_4321"]))
        self.assertEqual(seen["disabled"], ["cycles", "instructions", "branch-misses", "cache-misses"])
        self.assertEqual(len(seen["notes"]), 1)
        self.assertIn("no PMU", seen["notes"][0])

    def test_an_empty_profile_opens(self):
        self.assertIn("0 paths", use_page("empty", "seen.summary = texts('#summary')[0]")["summary"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
