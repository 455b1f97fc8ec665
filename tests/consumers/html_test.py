"""What the HTML report shows, in a browser."""

import json
import unittest

from html_page import PageTest
from producer import report


class SelfContained(unittest.TestCase):
    def test_the_page_refers_to_nothing_outside(self) -> None:
        self.assertNotRegex(report("troubled", "html"), r"https?:|src=|href=|url\(|import\b")


class Figures(PageTest):
    def test_events_sorting_and_detail(self) -> None:
        self.open("troubled")
        self.assertEqual(self.frames(), ["all  7.55 ms", "main  7.55 ms inside", "request  7.55 ms",
                                         "parse  5.05 ms", "write_reply  2.00 ms"])
        self.assertEqual(self.line("main")["calls"], "open")
        bars = self.page.evaluate("all('.histogram div').map(bar => bar.title)")
        self.assertEqual(sum(int(bar.split()[-2]) for bar in bars), 100)
        self.page.click("#events button", "page-faults")
        self.assertEqual(self.page.evaluate("all('.frame')[3].style.width"), "80%")
        self.assertEqual(self.line("request"), {
            "calls": "100", "total": "500", "self": "100", "share": "100.0%",
            "p50": "5", "p99": "5", "max": "5"})
        self.page.click("#headings button", "total")
        self.assertEqual(self.names(), ["main", "request", "write_reply", "parse"])
        self.page.click("#lines .line", "write_reply")
        for part in ("2 dropped", "ipc 2.00", "25.0%", "not counted", "worker"):
            self.assertIn(part, self.text("#detail"))
        self.assertRegex(self.text("#notes"), "[Dd]ropped")
        self.assertIn("limit of 256 levels: 9.", self.text("#notes"))

    def test_exact_figures_are_those_of_the_json_report(self) -> None:
        for sample in ("two-threads", "troubled"):
            known = json.loads(report(sample, "json"))
            for thread in [known, *known["by_thread"]]:
                for event in ("page-faults", "wall-time"):
                    self.open(sample, f"#event={event}&thread={thread.get('name', '')}")
                    shown = self.page.evaluate("""Object.fromEntries(all('#lines .line').map(line =>
                        [line.firstChild.title, [...line.querySelectorAll('span[title]')].map(
                            cell => Number(cell.title.replaceAll(',', '')))]))""")
                    self.assertEqual(shown, {
                        " / ".join(row["path"]): [row["counts"][event][key] for key in
                                                  ("total", "self", "p50", "p99", "max")
                                                  if row["calls"]]
                        for row in thread["scopes"]})

    def test_the_header_follows_the_thread(self) -> None:
        self.open("two-threads", "#event=page-faults")
        for place, summary, total in [(0, ["3 paths", "1,001 calls", "4 threads"], "1,540"),
                                      (1, ["2 paths", "600 calls", "3 threads"], "900"),
                                      (2, ["3 paths", "401 calls", "1 thread"], "640")]:
            self.choose_thread(place)
            self.assertEqual(self.page.texts("#summary span")[:3], summary)
            self.assertEqual(self.text("#events [aria-pressed=true] b"), total)

    def test_every_figure_from_an_estimate_is_marked(self) -> None:
        self.open("multiplexed", "#event=cycles&row=shared")
        self.assertIn("~ marks an estimate", self.text("#legend"))
        self.assertEqual(self.frames(), ["all  ~11,000", "counted  6,000", "starved  3,000",
                                         "shared  ~2,000"])
        self.assertEqual(self.text("#events [aria-pressed=true] b"), "~11,000")
        self.assertEqual([self.line("shared")[key] for key in ("total", "self", "share")],
                         ["~2,000", "~2,000", "~18.2%"])
        self.assertEqual([self.line("counted")[key] for key in ("total", "share")],
                         ["6,000", "~54.5%"])
        self.assertIn(["cycles25.0% counted", "~2,000", "~2,000", "~2,000"], self.detail_rows())
        self.assertIn(["main", "1", "~2,000", "~100.0%"], self.detail_rows())
        self.assertIn("ipc ~1.00", self.text("#detail"))
        self.page.click("#lines .line", "counted")
        self.assertIn("ipc 1.00", self.text("#detail"))
        self.page.click("#layouts button", "By name")
        self.assertEqual(self.line("shared")["per call"], "~2,000")
        self.open("two-threads")
        self.assertNotIn("~", self.text("#legend, #events, #flame, main"))

    def test_an_estimated_number_of_calls_is_marked(self) -> None:
        self.open("passed-over")
        self.assertIn("~100 calls", self.page.texts("#summary span"))
        self.assertIn("~100 calls", self.text("#detail"))
        self.assertEqual([self.line("tiny")["calls"], self.detail_rows()[-1][1]], ["~100", "~100"])

    def test_a_total_that_leaves_scopes_out_is_marked_partial(self) -> None:
        self.open("multiplexed")
        self.assertNotIn("partial", self.text("#legend, #flame, #headings"))
        self.page.click("#events button", "cache-misses")
        self.assertEqual(self.text("#events [aria-pressed=true]"), "cache-misses≥6,500partial")
        self.assertEqual(self.frames()[0], "all  ≥6,500 (partial)")
        self.assertEqual(self.line("counted")["partial share"], "≤92.3%")
        self.assertEqual(set(self.line("starved").values()), {"1", "–"})
        self.assertIn("1 path never counted cache-misses", self.text("#legend"))

    def test_a_gap_inside_a_counted_scope_leaves_the_total_whole(self) -> None:
        self.open("troubled", "#event=cache-misses")
        self.assertEqual(self.frames()[0], "all  7,550")
        self.assertIn("1 path never counted cache-misses", self.text("#legend"))

    def test_totals_by_name_count_nothing_twice(self) -> None:
        self.open("recursive", "#event=page-faults")
        self.page.click("#layouts button", "By name")
        self.assertEqual(self.names(), ["value", "array"])
        self.assertEqual(self.line("value"), {
            "calls": "128", "total": "3,550", "self": "1,280", "share": "100.0%",
            "per call": "3,550", "paths": "128"})
        self.assertEqual([self.line("array")[key] for key in ("total", "self")], ["3,540", "2,270"])
        self.page.click("#detail .link", "value / array")
        self.assertEqual((self.selected(), self.line("array")["total"]), ("array", "3,540"))

    def test_totals_by_name_add_up_separate_paths(self) -> None:
        self.open("many-events", "#layout=names")
        self.assertEqual([self.line("allocate")[key] for key in ("calls", "total", "paths")],
                         ["2", "900 ms", "2"])
        self.assertEqual(len(self.page.texts(".frame.selected")), 2)


class Tasks(PageTest):
    def test_items_give_a_cost_and_a_rate(self) -> None:
        self.page.set_screen(1700, 800)
        self.open("server", "#row=request")
        self.assertEqual([self.line(name)["per item"] for name in self.names()], ["250 ns", "–"])
        facts = self.page.texts("#detail .facts > *")
        for fact in ("8,000 items", "4.00 M items/s", "wall-time 250 ns", "page-faults 0.0040"):
            self.assertIn(fact, facts)

    def test_a_task_has_its_latency(self) -> None:
        self.open("server", "#row=request")
        self.assertEqual(self.page.texts("#line-0 .badge, #line-1 .badge"), ["task"])
        self.assertEqual(self.page.texts(".spread")[1],
                         "min 900 µsp50 900 µsp99 9.00 msmax 9.00 ms")
        self.assertEqual([self.line(name)["latency p99"] for name in self.names()], ["9.00 ms", ""])
        self.assertIn("A call waited 2.42 ms on average", self.text("#detail"))
        # Each label of the axis is where its bar starts.
        self.assertEqual(self.page.evaluate("""all('.axis span').map(tick => all('.histogram div').find(
            bar => Math.abs(bar.getBoundingClientRect().x - tick.getBoundingClientRect().x) < 2
            ).title.split(' to ')[0])"""), self.page.texts(".axis span"))
        self.assertEqual(len(self.page.texts(".axis span")), 4)
        self.page.click("#layouts button", "By name")
        for title in ("Latency of the task", "Slowest calls", "Functions, by samples"):
            self.assertIn(title, self.text("#detail h3"))

    def test_dropped_calls_have_their_cause(self) -> None:
        self.open("server", "#row=request")
        self.assertEqual(self.text("#detail p.warn"), "2 dropped: their thread ended first.")

    def test_the_slowest_calls_keep_their_tags_and_counts(self) -> None:
        self.open("server", "#row=request")
        self.assertEqual(self.page.texts(".slowest li:nth-child(1) .facts > *"), [
            "9.00 ms", "tag 18446744073709551615", "on pool", "at 1.20 ms", "waited 8.50 ms",
            "wall-time 500 µs", "task-clock 300 µs", "page-faults 8"])
        self.assertEqual(self.page.texts(".slowest li:nth-child(2) .facts > *"), [
            "900 µs", "tag 0", "on main", "at 2.00 µs", "waited 400 µs",
            "wall-time 500 µs", "task-clock –", "page-faults 0"])
        self.assertIn("Slowest calls, by latency", self.page.texts("#detail h3"))
        self.assertNotIn("tag", self.text(".slowest li:nth-child(3)"))
        self.choose_thread(1)
        self.assertEqual(len(self.page.texts(".slowest li")), 2)


class Incident(PageTest):
    def test_a_scope_with_an_ended_and_a_running_call_is_marked(self) -> None:
        self.open("incident", "#row=serve")
        self.assertEqual(self.frames()[1:3], ["serve  190 ms inside", "query  190 ms"])
        self.assertEqual(self.text("#line-0 .badge"), "1 open")
        self.assertIn("1 call still open, the oldest for 2.00 s.", self.text("#detail"))

    def test_waiting_is_divided_by_kind(self) -> None:
        self.open("incident", "#row=serve/query")
        for row in (["on the CPU", "19.0 ms", "10.0%"], ["blocked", "152 ms", "80.0%"],
                    ["preempted", "19.0 ms", "10.0%"]):
            self.assertIn(row, self.detail_rows())

    def test_a_slow_call_says_where_its_time_went(self) -> None:
        self.open("incident", "#row=serve")
        for row in (["inside it", "wall-time", "blocked"], ["query ×2", "4.00 ms", "3.00 ms"]):
            self.assertIn(row, self.detail_rows())

    def test_every_function_can_be_read_also_from_a_scope_around(self) -> None:
        self.open("incident", "#row=serve")
        self.assertIn("with those of the scopes inside", self.text("#detail h3"))
        self.page.click("#detail .more", "20 more functions")
        self.assertEqual(len(set(self.page.texts("#detail td .whole"))), 30)
        self.assertEqual(self.page.evaluate("""all('#detail .whole').filter(name =>
            name.scrollWidth > name.clientWidth || name.scrollHeight > name.clientHeight).length"""), 0)


class Samples(PageTest):
    def width_of(self, start: str) -> float:
        return float(self.page.evaluate(f"parseFloat(find('.frame', '{start}').style.width)"))

    def test_the_graph_goes_on_into_functions(self) -> None:
        self.open("server", "#event=task-clock&zoom=request/compress")
        self.assertEqual(self.frames(), ["compress  800 µs", "deflate<true>()  600 samples",
                                         "libz.so.1+0x4990  194 samples", *[
                                             f"{name}  2 samples"
                                             for name in ("memcpy", "memset", "malloc")]])
        self.assertEqual(self.width_of("deflate"), 75)
        self.assertIn("estimates", self.text("#legend"))
        self.assertIn(["deflate<true>()", "600", "75.0%"], self.detail_rows())
        self.assertNotIn("too few", self.text("#detail"))

    def test_callers_and_the_kernel_are_in_the_graph_and_the_pane(self) -> None:
        self.open("callers", "#zoom=main/request/parse")
        self.assertEqual(self.frames()[1:], [
            "parse()  404 samples", "lexer::reset()  202 samples", "memset  202 samples",
            "tree::grow()  101 samples", "memset  101 samples", "[kernel]  101 samples"])
        self.assertEqual([self.width_of("tree"), self.width_of("[kernel]")], [20, 20])
        self.assertEqual(self.page.texts("#detail small.whole"),
                         ["40.0% from lexer::reset() ← parse()", "20.0% from tree::grow() ← parse()"])

    def test_functions_get_no_time_off_the_cpu_and_no_other_event(self) -> None:
        self.open("server", "#zoom=request/compress")
        self.assertEqual(self.width_of("deflate"), 37.5)
        self.page.click("#events button", "page-faults")
        self.assertEqual(self.frames(), ["compress  24"])
        self.assertIn("do not say which functions had page-faults", self.text("#legend"))

    def test_small_functions_open_and_few_samples_are_doubted(self) -> None:
        self.open("server")
        self.page.click(".frame[aria-label='3 smaller functions']")
        self.assertEqual(self.frames()[:2],
                         ["3 smaller functions in compress", "memcpy  2 samples"])
        self.page.press("Escape", "Escape")
        self.page.click(".frame", "route")
        self.assertEqual(self.selected(), "request")
        self.assertIn("too few samples", self.text("#detail"))


class Shapes(PageTest):
    def test_names_stay_text(self) -> None:
        self.open("awkward")
        self.choose_thread(1)
        self.filter_by(" BROKEN ")
        self.assertEqual(self.names(), ["</script><script>document.title='broken'</script>",
                                        "<img src=x onerror=\"document.title='broken'\">"])
        for name in self.names():
            self.page.click("#lines .line", name)
        self.assertEqual(self.page.evaluate("[all('img, i, option b').length, document.title]"),
                         [0, "pmc report"])
        self.assertEqual(self.page.texts("#notes p"), ["A <i>note</i>."])

    def test_a_large_report_opens_on_its_hot_spot_and_says_so(self) -> None:
        self.open("large")
        rows = json.loads(report("large", "json"))["scopes"]
        hottest = max(rows, key=lambda row: int(row["counts"]["wall-time"]["self"]))
        self.assertEqual(self.selected(), hottest["path"][-1])
        self.assertTrue(self.is_in_sight("#lines [aria-selected=true]"))
        self.assertEqual(self.text("#status"), "The selected row has the largest self wall-time.")
        self.assertTrue(self.is_in_sight("#status"))

    def test_ten_thousand_paths_make_few_elements(self) -> None:
        self.open("large")
        self.page.click("#layouts button", "Flat")
        self.assertLess(self.page.evaluate("all('*').length"), 2000)
        self.page.evaluate("find('#table').scrollTop = 1e9")
        self.page.wait_for_paint()
        self.assertEqual(self.line(self.names()[-1])["total"], "1.00 µs")
        self.filter_by("step_4321")
        self.assertEqual(self.names(), ["step_4321"])
        self.assertEqual(self.page.texts("#events button:disabled span"),
                         ["cycles", "instructions", "branch-misses", "cache-misses"])
        missing, faults = self.page.texts("#notes p")
        self.assertIn("no PMU", missing)
        self.assertIn("Page faults", faults)

    def test_a_report_without_scopes_says_so(self) -> None:
        for sample in ("empty", "no-scopes"):
            self.open(sample)
            self.page.click("#layouts button", "By name")
            self.filter_by("x")
            self.page.press("Tab", "End", "Enter", "Escape")
            self.assertIn("0 paths", self.text("#summary"))
            self.assertEqual(self.text("#status"), "No scope has run.")

    def test_the_deepest_of_256_levels_can_be_read_and_zoomed_into(self) -> None:
        self.open("deep")
        self.assertEqual(self.selected(), "level_256")
        self.assertEqual(self.text("[aria-selected=true] .level"), "256")
        self.assertTrue(self.is_in_sight("[aria-selected=true] .name"))
        self.page.evaluate("find('.frame').focus()")
        self.page.press(*["ArrowDown"] * 15)
        self.assertEqual(self.focused(), "level_15  3.41 µs")
        self.page.evaluate("find('#flame').scrollTop = 1e9")
        self.page.wait_for_paint()
        self.assertEqual(len(self.frames()), 257)
        self.page.click(".frame", "level_255")
        self.page.reload()
        self.assertEqual(self.frames(), ["level_255  1.01 µs", "level_256  1.00 µs"])
        self.assertEqual(self.page.texts("#trail button"),
                         ["all", "level_253", "level_254", "level_255"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
