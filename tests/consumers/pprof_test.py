"""The pprof format, as Go's pprof reads it."""

import gzip
import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest

import producer


def pprof(sample: str, *options: str, destination: str = "") -> str:
    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, "profile.pb")
        subprocess.run([producer.PRODUCER, sample, destination + path], check=True)
        done = subprocess.run(["go", "tool", "pprof", "-nodefraction=0", *options, path],
                              capture_output=True, encoding="utf-8", check=True)
    if done.stderr:
        raise AssertionError(done.stderr)
    return done.stdout


def top(sample: str, *options: str, destination: str = "") -> dict[str, tuple[int, int]]:
    """Each name's flat and cumulative value."""
    text = pprof(sample, "-top", *options, destination=destination)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+%  (.*)$", text, re.MULTILINE)
    return {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}


@unittest.skipUnless(shutil.which("go"), "needs Go's pprof")
class Pprof(unittest.TestCase):
    def test_every_event_is_a_sample_type_with_the_json_report_s_figures(self) -> None:
        scopes = json.loads(producer.report("sampled", "json"))["scopes"]
        for event in ("task-clock", "page-faults", "context-switches", "wall-time"):
            unit = ["-unit=ns"] if event in ("task-clock", "wall-time") else []
            found = top("sampled", f"-sample_index={event}", *unit)
            for scope in scopes[1:]:
                self.assertEqual(found.get(scope["path"][-1], (0, 0))[1],
                                 scope["counts"][event]["total"])
        self.assertEqual(top("sampled", "-sample_index=calls")["parse"], (100, 100))

    def test_an_event_without_values_is_left_out_and_explained(self) -> None:
        raw = pprof("no-pmu", "-raw")
        self.assertNotIn("cycles/count", raw)
        self.assertIn("wall-time/nanoseconds[dflt]", raw)
        self.assertIn("no PMU", pprof("no-pmu", "-comments"))

    def test_functions_lie_beneath_their_scopes_and_samples_come_first(self) -> None:
        found = top("sampled")
        self.assertEqual(found["lexer::scan()"], (404, 404))
        self.assertEqual(found["parse"], (0, 505))
        self.assertEqual(found["main"], (0, 604))
        functions = json.loads(producer.report("sampled", "json"))["scopes"][2]["functions"]
        self.assertEqual(functions[0], {"name": "lexer::scan()", "samples": 404})

    def test_callers_and_the_kernel_have_their_samples(self) -> None:
        found = top("callers")
        self.assertEqual(found["memset"], (303, 303))
        self.assertEqual(found["lexer::reset()"], (0, 202))
        self.assertEqual(found["parse()"], (101, 404))
        self.assertEqual(found["[kernel]"], (101, 101))

    def test_a_file_of_many_blocks_is_gzip(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            path = os.path.join(directory, "profile.pb")
            subprocess.run([producer.PRODUCER, "large", path], check=True)
            with gzip.open(path) as file:
                self.assertGreater(len(file.read()), 1 << 16)

    def test_options_choose_the_event_and_split_by_thread(self) -> None:
        found = top("no-pmu", destination="pprof[page-faults][threads]:")
        self.assertEqual(found["worker"], (0, 500))

    def test_any_name_is_read(self) -> None:
        found = top("awkward", "-sample_index=page-faults")
        for name in ("解析", "bad\\xff\\xc3", "two\\x0alines\\x0d", "a;b", "(unnamed)"):
            self.assertIn(name, found)


if __name__ == "__main__":
    unittest.main(verbosity=2)
