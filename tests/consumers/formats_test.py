"""Reads each machine format the way its consumers do."""

import csv
import decimal
import io
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest

from producer import report

SAMPLES = ("no-pmu", "troubled", "unmoved", "awkward", "requests", "empty")


def strict_json(text):
    def distinct(pairs):
        if len(dict(pairs)) != len(pairs):
            raise ValueError(f"duplicate key among {pairs}")
        return dict(pairs)

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, object_pairs_hook=distinct, parse_constant=refuse)


def json_figures(sample, key):
    return {("/".join(scope["path"]), event): count[key]
            for scope in strict_json(report(sample, "json"))["scopes"]
            for event, count in scope["counts"].items() if key in count}


def csv_rows(sample):
    return list(csv.DictReader(io.StringIO(report(sample, "csv"), newline=""), strict=True))


def bencher_values(sample):
    return {(path, name): measure["value"]
            for path, [variant] in strict_json(report(sample, "bencher")).items()
            for name, measure in variant["measures"].items()}


def prometheus_samples(sample, options=""):
    return [line.rsplit(" ", 1) for line in report(sample, "prometheus" + options).split("\n")
            if line and not line.startswith("#")]


class SameTotals(unittest.TestCase):
    def test_json_has_the_known_figures(self):
        data = strict_json(report("troubled", "json"))
        self.assertEqual(data["format"], 1)
        self.assertEqual(data["events"][1],
                         {"name": "instructions", "type": 0, "config": 1, "source": "user-page"})
        main, request, _, reply = data["scopes"]
        self.assertEqual(main["counts"]["wall-time"], {"quality": "not_counted"})
        self.assertEqual(request["path"], ["main", "request"])
        self.assertEqual(request["counts"]["page-faults"],
                         {"quality": "exact", "coverage": 1.0, "total": 500, "self": 100,
                          "min": 5, "p50": 5, "p99": 5, "max": 5, "correction": 0})
        self.assertEqual(reply["counts"]["branch-misses"],
                         {"quality": "scaled", "coverage": 0.25, "total": 80000, "self": 80000,
                          "correction": 0, "raw": 20000, "enabled": 8000000, "running": 2000000})
        self.assertEqual((request["metrics"]["ipc"], reply["dropped"]), (2.0, 2))
        self.assertEqual(data["by_thread"][0]["scopes"], data["scopes"])
        self.assertEqual(data["unrecorded"]["over_depth_limit"], 9)

    def test_json_says_why_an_event_is_missing(self):
        data = strict_json(report("no-pmu", "json"))
        self.assertIn("no PMU", data["events"][0]["reason"])
        self.assertNotIn("source", data["events"][0])
        self.assertEqual(data["scopes"][1]["counts"]["cycles"], {"quality": "unavailable"})

    def test_every_format_has_the_same_counts_and_no_others(self):
        for sample in ("no-pmu", "troubled", "unmoved", "empty"):
            totals = json_figures(sample, "total")
            for key in ("total", "self", "min", "p50", "p99", "max"):
                self.assertEqual({(row["path"], row["event"]): int(row[key])
                                  for row in csv_rows(sample) if row[key]},
                                 json_figures(sample, key))
            self.assertEqual({tuple(entry["name"].rsplit("/", 1)): entry["value"]
                              for entry in strict_json(report(sample, "github"))}, totals)
            self.assertEqual(bencher_values(sample), totals)

    def test_prometheus_has_raw_sums_and_what_scales_them(self):
        for sample in ("no-pmu", "troubled"):
            values = {name: decimal.Decimal(value) for name, value in prometheus_samples(sample)}
            found = {}
            for series, value in values.items():
                match = re.fullmatch(r'pmc_(\w+?)(_seconds)?_total\{scope="(.*)"\}', series)
                if not match or match[1].endswith(("calls", "self", "enabled", "running")):
                    continue
                enabled, running = (values.get(series.replace("_total", f"_{time}_seconds_total"), 1)
                                    for time in ("enabled", "running"))
                found[match[3], match[1].replace("_", "-")] = (
                    value * (10**9 if match[2] else 1) * enabled / running)
            self.assertEqual(found, json_figures(sample, "total"))

    def test_prometheus_gives_the_outermost_scopes_the_histograms_that_fit(self):
        def durations(sample, options):
            return {series.removeprefix("pmc_call_duration_seconds"): value
                    for series, value in prometheus_samples(sample, options) if "call_duration" in series}

        values = durations("no-pmu", "[ Series = 59]")
        self.assertEqual(len(values), 30)
        self.assertEqual(values['_sum{scope="main/request"}'], "0.007550000")
        self.assertEqual(values['_count{scope="main/request"}'], "100")
        self.assertEqual(values['_bucket{scope="main/request",le="0.000065535"}'], "40")
        self.assertIn("prometheus[series=90]", report("no-pmu", "prometheus[series=59]"))
        self.assertEqual([len(durations("no-pmu", f"[series={most}]")) for most in (0, 90)], [0, 90])
        self.assertEqual(len(durations("large", "")), 1500)

    def test_folded_stacks_add_up_to_the_total(self):
        totals = json_figures("troubled", "total")
        for event in ("cycles", "branch-misses", "page-faults", "wall-time"):
            lines = report("troubled", f"folded[{event}]").splitlines()
            self.assertEqual(sum(int(line.rsplit(" ", 1)[1]) for line in lines),
                             totals["main/request", event])

    def test_trace_slices_nest_and_carry_their_counts(self):
        trace = strict_json(report("troubled", "trace"))
        name, label, outer, inner = trace["traceEvents"]
        self.assertEqual((name["ph"], name["tid"], name["args"]), ("M", 78, {"name": "worker"}))
        self.assertEqual([(event["name"], event["ph"], event["ts"], event["dur"], event["tid"])
                          for event in (outer, inner)],
                         [("request", "X", 5, 26.001, 78), ("parse", "X", 5, 1, 78)])
        self.assertEqual(inner["args"]["instructions"], 6000)
        self.assertNotIn("branch-misses", inner["args"])
        self.assertEqual((label["name"], label["args"]),
                         ("process_name", {"name": "pmc left out 297 earlier calls"}))
        self.assertEqual(trace["otherData"]["left_out"], 297)


class TasksAndItems(unittest.TestCase):
    def test_json_has_the_keys_only_where_they_apply(self):
        request, parse = strict_json(report("requests", "json"))["scopes"]
        self.assertEqual(request["latency"]["max"], 9000000)
        self.assertAlmostEqual(request["latency"]["p50"], 3000000, delta=210000)
        self.assertEqual(request["slowest"], [
            {"tag": 17, "thread": "pool", "start": 900, "latency": 9000000,
             "counts": {"page-faults": 6, "wall-time": 1500000}},
            {"thread": "io", "start": 100, "latency": 3000000, "counts": {"wall-time": 1500000}}])
        self.assertEqual((parse["items"], parse["dropped_by_cause"]),
                         (4000, {"other_thread": 2, "exit": 1}))
        self.assertEqual(request.keys() ^ parse.keys(),
                         {"latency", "slowest", "items", "dropped_by_cause"})

    def test_csv_has_lines_for_them(self):
        self.assertEqual([(row["path"], row["event"], row["total"], row["min"], row["max"])
                          for row in csv_rows("requests") if row["event"] in ("items", "latency")],
                         [("request", "latency", "", "3000000", "9000000"),
                          ("request/parse", "items", "4000", "", "")])

    def test_dashboards_get_the_cost_per_item_and_the_latency(self):
        github = {entry["name"]: entry["value"] for entry in strict_json(report("requests", "github"))}
        self.assertEqual(github["request/parse/page-faults per item"], 0.0025)
        self.assertEqual(github["request/parse/wall-time per item"], 500)
        self.assertEqual(github["request/latency max"], 9000000)
        self.assertEqual(len(github), 9)
        self.assertEqual({"/".join(key): value for key, value in bencher_values("requests").items()}, github)

    def test_prometheus_has_a_counter_and_a_histogram(self):
        values = dict(prometheus_samples("requests"))
        self.assertEqual(values['pmc_items_total{scope="request/parse"}'], "4000")
        self.assertEqual(values['pmc_latency_seconds_count{scope="request"}'], "2")
        self.assertEqual(values['pmc_latency_seconds_sum{scope="request"}'], "0.012000000")
        buckets = {float(series.split('"')[-2]): int(calls) for series, calls in values.items()
                   if series.startswith("pmc_latency_seconds_bucket")}
        self.assertIn(float("inf"), buckets)
        self.assertEqual(buckets, {bound: (bound >= 0.003) + (bound >= 0.009) for bound in buckets})

    def test_the_trace_links_each_task_s_stretches_in_order(self):
        self.assertEqual([(event["ph"], event["id"], event["ts"], event["tid"])
                          for event in strict_json(report("requests", "trace"))["traceEvents"]
                          if "id" in event], [("s", 1, 1, 78), ("t", 1, 3, 79), ("f", 1, 5, 78)])


class CounterThatNeverMoved(unittest.TestCase):
    def test_csv_has_a_line_without_figures_after_its_0(self):
        rows = [row for row in csv_rows("unmoved") if row["path"] == "main/parse"]
        self.assertEqual([(row["event"], row["quality"], row["total"]) for row in rows],
                         [("cache-misses", "exact", "0"),
                          ("cache-misses (counter never moved)", "not_counted", ""),
                          ("page-faults", "exact", "0"), ("wall-time", "exact", "1000")])
        self.assertEqual(report("unmoved", "csv").count("never moved"), 1)
        self.assertEqual({line.count(",") for line in report("unmoved", "csv").splitlines()}, {12})

    def test_prometheus_keeps_the_counter_and_adds_a_gauge(self):
        values = dict(prometheus_samples("unmoved"))
        self.assertEqual(values['pmc_cache_misses_total{scope="main/parse"}'], "0")
        self.assertEqual({name: value for name, value in values.items() if "never_moved" in name},
                         {'pmc_never_moved{event="cache-misses"}': "1"})

    def test_other_reports_have_no_remark(self):
        for format_name in ("csv", "prometheus"):
            self.assertNotIn("moved", report("troubled", format_name))


class AwkwardNames(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.data = strict_json(report("awkward", "json"))
        cls.names = [scope["path"][-1] for scope in cls.data["scopes"]]
        cls.counts = len(cls.names) * len(cls.data["events"])

    def test_json_keeps_names_whole(self):
        for name in ("", 'say "hi", \\ twice', "two\nlines\r", "解析", "nul\0byte",
                     "bad\\xff\\xc3", "x" * 5000 + "2"):
            self.assertIn(name, self.names)
        slices = [event for event in strict_json(report("awkward", "trace"))["traceEvents"]
                  if event["ph"] == "X"]
        self.assertEqual([event["name"] for event in reversed(slices)],
                         [name or "(unnamed)" for name in self.names])

    def test_csv_holds_no_formula(self):
        rows = csv_rows("awkward")
        self.assertEqual(len({(row["path"], row["event"]) for row in rows}), self.counts)
        self.assertIn('say "hi", \\ twice', [row["path"] for row in rows])
        for row in rows:
            self.assertEqual(len(row), 13)
            for field in row.values():
                self.assertNotRegex(field, r"^\s*[=+\-@]")

    def test_folded_gains_no_frame_or_line(self):
        for options, above in (("", 0), ("[threads]", 1)):
            lines = report("awkward", "folded" + options).splitlines()
            self.assertEqual([line.count(";") + 1 - above for line in lines],
                             [len(scope["path"]) for scope in self.data["scopes"]])
            self.assertEqual(len({line.rsplit(" ", 1)[0] for line in lines}), len(self.names))

    def test_dashboards_get_distinct_names_within_their_limits(self):
        entries = strict_json(report("awkward", "github"))
        self.assertEqual(len({entry["name"] for entry in entries}), self.counts)
        benchmarks = bencher_values("awkward")
        self.assertEqual(len(benchmarks), self.counts)
        for name, _ in benchmarks:
            self.assertIn(len(name.encode()), range(1, 1025))

    def test_prometheus_series_are_distinct(self):
        series = [name for name, _ in prometheus_samples("awkward")]
        self.assertEqual(len(set(series)), len(series))
        self.assertEqual(sum(name.startswith("pmc_calls_total{") for name in series),
                         len(self.names))


class Tools(unittest.TestCase):
    @unittest.skipUnless(shutil.which("promtool"), "needs promtool")
    def test_promtool_accepts_the_metrics(self):
        for sample in SAMPLES:
            for format_name in ("prometheus", "prometheus[threads]"):
                done = subprocess.run(["promtool", "check", "metrics"], capture_output=True,
                                      input=report(sample, format_name).encode(), check=False)
                self.assertEqual((done.returncode, done.stderr), (0, b""), sample)

    @unittest.skipUnless(os.path.exists("/usr/share/i18n/locales/de_DE"), "needs locale sources")
    def test_a_comma_decimal_locale_changes_no_byte(self):
        with tempfile.TemporaryDirectory() as directory:
            subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1",
                            os.path.join(directory, "de_DE")], check=True)
            german = dict(os.environ, LOCPATH=directory, LC_ALL="de_DE")
            self.assertEqual(subprocess.check_output(["locale", "decimal_point"], env=german), b",\n")
            for name in ("table", "json", "html", "csv", "folded", "prometheus", "github",
                         "bencher", "trace"):
                self.assertEqual(report("troubled", name, german), report("troubled", name))


if __name__ == "__main__":
    unittest.main(verbosity=2)
