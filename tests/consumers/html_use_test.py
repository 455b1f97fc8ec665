"""Finding one's way around the HTML report: the address, the keyboard, the zoom and the filter."""

import functools
import http.server
import threading
import unittest

from html_page import PAGES, PageTest, address_of

WHOLE_SERVICE = ["all  7.55 ms", "main  7.55 ms inside", "request  7.55 ms", "parse  5.05 ms",
                 "write_reply  2.00 ms"]


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class Address(PageTest):
    def assert_view_survives(self) -> None:
        before = self.whole_view()
        address = self.page.evaluate("location.href")
        self.page.reload()
        self.assertEqual(self.whole_view(), before)
        self.leave()
        self.page.back()
        self.assertEqual(self.whole_view(), before)
        self.leave()
        self.page.open(address)
        self.assertEqual(self.whole_view(), before)

    def test_event_zoom_row_and_sorting_survive(self) -> None:
        self.open("troubled")
        self.page.click("#events button", "cycles")
        self.page.click(".frame", "request")
        self.page.click("#lines .line", "write_reply")
        self.page.click("#headings button", "scope")
        self.assertEqual((self.frames()[0], self.selected()), ("request  22.6 M", "write_reply"))
        self.assert_view_survives()

    def test_thread_filter_and_layout_survive(self) -> None:
        self.open("two-threads")
        self.choose_thread(1)
        self.filter_by("req/pa")
        self.page.click("#layouts button", "By name")
        self.page.click("#lines .line", "parse")
        self.assertEqual((self.names(), self.line("parse")["calls"]), (["parse"], "300"))
        self.assert_view_survives()

    def test_a_link_opens_on_the_rows_that_the_sender_saw(self) -> None:
        self.open("large")
        self.page.click("#layouts button", "Flat")
        self.page.click("#headings button", "p99")
        self.assertEqual(self.selected(), self.names()[0])
        self.assert_view_survives()
        self.page.evaluate("""new Promise(done => {
            find('#table').addEventListener('scrollend', () => done());
            find('#table').scrollTop = 500 * 40 })""")
        self.assertIn("top=500", self.page.evaluate("location.hash"))
        self.assert_view_survives()

    def test_a_served_page_comes_back_with_its_controls(self) -> None:
        handler = functools.partial(QuietHandler, directory=PAGES.name)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.addCleanup(server.server_close)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        file = address_of("two-threads").rpartition("/")[2]
        self.page.open(f"http://127.0.0.1:{server.server_port}/{file}")
        self.choose_thread(2)
        self.filter_by("flush")
        before = self.whole_view()
        self.leave()
        self.page.back()
        self.assertEqual(self.whole_view(), before)
        self.assertEqual(before["controls"], ["2", "flush"])

    def test_folds_survive(self) -> None:
        self.open("troubled")
        self.page.click("#line-1 .twist")
        self.assertEqual(self.names(), ["main", "request"])
        self.assert_view_survives()

    def test_any_name_can_be_linked_to(self) -> None:
        self.open("awkward")
        self.choose_thread(1)
        for name in ("a/b", "=1+1", "(unnamed) #2", "two\\x0alines", "解析", "__proto__"):
            self.page.click(".frame", name)
            before = self.whole_view()
            self.page.reload()
            self.assertEqual(self.whole_view(), before)
            self.assertTrue(self.frames()[0].startswith(name))
            self.page.press("Escape")

    def test_back_undoes_a_zoom(self) -> None:
        self.open("troubled")
        self.page.click(".frame", "request")
        self.page.click(".frame", "parse")
        self.page.click("#lines .line", "write_reply")
        self.page.back()
        self.assertEqual(self.frames(), WHOLE_SERVICE[2:])
        self.page.back()
        self.assertEqual(self.frames(), WHOLE_SERVICE)

    def test_the_address_keeps_up_with_a_held_key(self) -> None:
        self.open("crowded", "#layout=flat&row=few")
        self.page.evaluate("""find('#table').focus();
            window.writes = 0;
            const write = history.replaceState.bind(history);
            history.replaceState = (...given) => (++window.writes, write(...given)); 0""")
        for step in range(5):
            self.page.key_down("ArrowDown", repeats=step > 0)
        self.page.key_up("ArrowDown")
        self.assertEqual(self.page.evaluate("window.writes"), 2)
        self.page.reload()
        self.assertEqual(self.selected(), "sliver_3")

    def test_an_address_from_another_report_shows_what_it_can(self) -> None:
        self.open("troubled", "#event=gone&thread=gone&zoom=main/request/gone&row=%&sort=x&ranks=x"
                              "&folded=99.x&layout&=")
        self.assertEqual((self.frames(), self.selected()), (WHOLE_SERVICE[2:], "parse"))
        self.assertIn("the thread “gone”, which this report lacks", self.text("#legend"))


class Keyboard(PageTest):
    def test_frames_take_focus_and_zoom(self) -> None:
        self.open("troubled")
        self.page.press(*["Tab"] * 10)  # the thread, eight events, and the graph
        self.assertEqual(self.focused(), "all  7.55 ms")
        self.page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        self.assertEqual((self.frames(), self.focused()), (WHOLE_SERVICE[4:], WHOLE_SERVICE[4]))
        self.page.press("Escape")
        self.assertEqual((self.frames(), self.focused()), (WHOLE_SERVICE[2:], WHOLE_SERVICE[4]))
        self.page.press("ArrowLeft", " ")
        self.assertEqual(self.frames(), ["parse  5.05 ms"])
        self.page.press(*["Escape"] * 4)
        self.assertEqual(self.frames(), WHOLE_SERVICE)

    def test_the_focus_goes_to_the_graph_after_a_breadcrumb(self) -> None:
        self.open("troubled", "#zoom=main/request")
        self.page.press(*["Tab"] * 10, "Enter")
        self.assertEqual((self.frames(), self.focused()), (WHOLE_SERVICE, WHOLE_SERVICE[1]))

    def test_the_focus_stays_on_an_event_and_on_a_heading(self) -> None:
        self.open("troubled")
        self.page.press("Tab", "Tab", "Enter")
        self.assertEqual(self.text(":focus[aria-pressed=true] span"), "cycles")
        self.page.click("#filter")
        self.page.press("Tab", "Tab", "Tab", "Enter")
        self.assertEqual(self.text(":focus[aria-sort]"), "calls")

    def test_escape_leaves_the_focus_in_the_table(self) -> None:
        self.open("troubled", "#zoom=main/request")
        self.page.click("#lines .line", "parse")
        self.page.press("Escape")
        self.assertEqual((self.frames(), self.focused()), (WHOLE_SERVICE[1:], "Scopes"))

    def test_a_narrow_frame_is_named_when_it_has_the_focus(self) -> None:
        self.open("crowded")
        self.page.evaluate("find('.frame', 'wide').focus()")
        self.page.press("ArrowRight")
        self.assertEqual((self.text(":focus"), self.text("#caption")), ("", "8 smaller scopes"))

    def test_keys_move_through_the_table(self) -> None:
        self.open("crowded")
        self.page.click("#filter")
        self.page.press("Tab")
        for key, name in [("Home", "few"), ("ArrowRight", "wide"), ("ArrowDown", "sliver_1"),
                          ("ArrowLeft", "few"), ("End", "equal_1999"), ("ArrowUp", "equal_1998"),
                          ("ArrowLeft", "many"), ("Home", "few")]:
            self.page.press(key)
            self.assertEqual(self.selected(), name, key)
            self.assertTrue(self.is_in_sight("#lines [aria-selected=true]"), key)
        self.page.press("PageDown")
        self.assertGreater(self.page.evaluate("+find('[aria-selected=true]').ariaRowIndex"), 8)
        self.page.press("PageUp", "ArrowLeft")
        self.assertEqual(self.names()[:2], ["few", "many"])
        self.page.press("ArrowRight", "Enter")
        self.assertEqual((self.names()[:2], self.frames()[0]), (["few", "wide"], "few  100 µs"))


class Zoom(PageTest):
    def test_the_zoom_stays_through_an_event_that_the_scope_lacks(self) -> None:
        self.open("troubled")
        self.page.click(".frame", "write_reply")
        self.page.click("#events button", "page-faults")
        self.assertEqual(self.text("#flame"), "No page-faults to draw in write_reply.")
        self.page.click("#events button", "branch-misses")
        self.assertEqual(self.frames(), ["write_reply  ~80,000"])

    def test_a_double_click_zooms_to_that_frame(self) -> None:
        for name in ("dispatch", "scan"):
            self.open("many-events")
            self.page.click(".frame", name, times=2)
            self.assertTrue(self.frames()[0].startswith(name))
            self.assertEqual((self.frames()[0], self.selected()[:4]), (self.focused(), name[:4]))

    def test_smaller_scopes_open(self) -> None:
        self.open("crowded")
        self.page.click(".frame[aria-label='8 smaller scopes']")
        self.page.reload()
        self.assertEqual(self.frames(), ["8 smaller scopes in few",
                                         *[f"sliver_{n}  {240 - n} ns" for n in range(1, 9)]])
        self.page.press("Escape")
        self.assertEqual(self.frames()[0], "few  100 µs")

    def test_any_of_two_thousand_equal_scopes_can_be_reached(self) -> None:
        self.open("crowded")
        self.page.click(".frame", "2,000 smaller scopes")
        self.assertEqual(self.frames()[1:], ["200 smaller scopes"] * 10)
        self.page.click(".frame:last-child")
        self.assertEqual(self.frames()[1:], [f"equal_{n}  10 ns" for n in range(1800, 2000)])


class Filter(PageTest):
    def test_a_path_finds_those_paths(self) -> None:
        self.open("many-events", "#layout=flat")
        for text in ("sort_result_rows/allocate", " ROWS / alloc ", "exec/sort/all"):
            self.filter_by(text)
            self.assertEqual(self.names(), ["allocate"])
            self.assertEqual(self.line("allocate")["total"], "300 ms")
        self.filter_by("exec/alloc")
        self.assertEqual(self.names(), [])
        self.assertEqual(self.text("#status"), "No path matches “exec/alloc”.")

    def test_what_was_typed_in_full_is_selected_in_place_of_the_last_choice(self) -> None:
        self.open("crowded", "#row=few/wide")
        self.filter_by("many/equal_1")
        self.assertEqual(self.text("#status"), "1,111 paths match.")
        self.assertEqual((self.selected(), self.text("#detail h2")), ("equal_1", "many /equal_1"))
        self.filter_by("nothing")
        self.assertEqual(self.text("#detail"), "No scope is selected.")

    def test_a_slash_may_be_part_of_a_name(self) -> None:
        self.open("awkward", "#layout=flat")
        self.filter_by("a/b")
        self.assertEqual(self.names(), ["b", "a/b"])

    def test_a_parent_opens_and_folds(self) -> None:
        self.open("crowded")
        self.filter_by("few")
        self.assertEqual(self.names(), ["few", "wide", *[f"sliver_{n}" for n in range(1, 9)]])
        self.page.click("#line-0 .twist")
        self.assertEqual(self.names(), ["few"])
        self.page.click("#line-0 .twist")
        self.assertEqual(len(self.names()), 10)


if __name__ == "__main__":
    unittest.main(verbosity=2)
