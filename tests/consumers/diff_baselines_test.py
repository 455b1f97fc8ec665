"""Runs pmc-diff on baseline files whose every figure is known."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from diff_test import PMC_DIFF, rows

OLD = """# A comment.
pmc-baseline 1
gone | allocations | k stepped | 3
parse | allocations | k stepped | 0
parse | estimated-cycles | k stepped | 1000
same | task-clock | k counted | 2500
"""
# As release 0.1.1 wrote details.
OLD_DETAILS = """pmc-baseline 1
# cpu avx2
# 700 scan()
# 300 split()
parse | estimated-cycles | k stepped | 1000
"""
NEW = """pmc-baseline 1
added | allocations | k stepped | 7
parse | allocations | k stepped | 2
parse | estimated-cycles | k stepped | 1000
same | task-clock | k counted | 2500
> parse | estimated-cycles | k stepped | 1500
> same | task-clock | k counted | 9"""
NEW_DETAILS = """pmc-details 1
parse | allocations | k stepped | 2 | cpu avx2 | 2 operator|(a)
parse | estimated-cycles | k stepped | 1500 | cpu avx2 | part 1500 instructions | 1400 scan() | 100 split()
"""


def diff(*options, old=OLD, new=NEW, old_details=OLD_DETAILS):
    files = {"old": old, "new": new, "old.details": old_details, "new.details": NEW_DETAILS}
    with tempfile.TemporaryDirectory() as directory:
        for name, text in files.items():
            Path(directory, name).write_bytes(text.encode())
        return subprocess.run([sys.executable, PMC_DIFF, "old", "new", *options], cwd=directory,
                              capture_output=True, encoding="utf-8", check=False)


class Baselines(unittest.TestCase):
    def test_entries_and_their_functions_are_listed(self):
        result = diff()
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(rows(result, "Entries that changed"),
                         ["0 2 +2 from 0 parse allocations",
                          "1000 1500 +500 +50.0% parse estimated-cycles"])
        self.assertEqual(rows(result, "Functions"),
                         ["2 +2 new parse allocations operator|(a)",
                          "700 1400 +700 +100% parse estimated-cycles scan()",
                          "300 100 -200 -66.7% parse estimated-cycles split()"])
        self.assertEqual(rows(result, "Entries that came"), ["7 +7 new added allocations"])
        self.assertEqual(rows(result, "Entries that went"), ["3 -3 gone gone allocations"])
        self.assertIn("the same in both: 1.", result.stdout)
        self.assertNotIn("Warning", result.stdout)

    def test_parts_of_the_estimate_are_listed(self):
        details = "pmc-details 1\nparse | estimated-cycles | k stepped | 1000 | part 1000 instructions\n"
        self.assertEqual(rows(diff(old_details=details), "Parts"),
                         ["1000 1500 +500 +50.0% parse estimated-cycles instructions"])

    def test_markdown_keeps_names_as_text(self):
        self.assertIn("| `parse` | `allocations` | `operator\\|(a)` |  | 2 | +2 | new |",
                      diff("-f", "markdown").stdout)

    def test_a_file_reads_the_same_however_it_was_saved(self):
        saved = "\ufeff" + OLD.replace("\n", " \r\n\r\n").replace(" | ", "|").replace("k s", "K  s")
        self.assertEqual(diff(old=saved).stdout, diff().stdout)

    def test_details_of_another_figure_are_not_used(self):
        result = diff(old_details=OLD_DETAILS.replace("1000", "999"))
        self.assertNotIn("scan()", result.stdout)
        self.assertIn("old.details lacks the functions", result.stdout)

    def test_the_threshold_judges_entries_in_both_files(self):
        self.assertEqual(diff("-e", "Estimated_Cycles", "-t", "49").returncode, 1)
        self.assertEqual(diff("-e", "estimated-cycles", "-t", "50").returncode, 0)
        self.assertEqual(diff("-t", "1000").returncode, 1)
        self.assertEqual(diff("-t", "1", old=NEW.replace("| k s", "| other s")).returncode, 2)

    def test_what_cannot_be_read_is_refused_with_the_cause(self):
        for old, cause in ((OLD + "<<<<<<< HEAD\n", "line 7: a merge conflict"),
                           (OLD + "a | e | k | nan\n", "line 7: an entry has the form"),
                           (OLD + "gone | allocations | k stepped | 4\n", "another value"),
                           ("pmc-baseline 2\n", "reads format 1"), ("{}", "is not a baseline")):
            result = diff(old=old)
            self.assertEqual(result.returncode, 2)
            self.assertIn(cause, result.stderr)
