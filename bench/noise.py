"""How often pmc-diff flags two runs of one program, and a planted 10%: noise.py PLANTED EXAMPLE...

PLANTED is planted_change.cpp. Each try takes new runs.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pmc_diff.compare import Comparison
from pmc_diff.noise import Noise
from pmc_diff.sides import read_side
from pmc_diff.summary import summarise

TRIES = 100


def run(command: list[str], directory: str) -> bytes:
    report = Path(directory, "run.json")
    report.unlink(missing_ok=True)  # or a program that writes none would seem steady
    settings = {"PMC_OUTPUT": report.name, "PMC_UNMEASURED": "skip"}  # check_scopes has no baseline
    subprocess.run(command, cwd=directory, env={**os.environ, **settings},
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return report.read_bytes()


def flagged(old: list[bytes], new: list[bytes]) -> list[list[str]]:
    """The rows of any table that are not marked as noise."""
    sides = (read_side(["run"] * len(side), side) for side in (old, new))
    summary = summarise(Noise(Comparison(*sides)), "wall-time", "total", False, None)
    return [row for table in summary.tables if "evidence" in table.headings for row in table.rows
            if row[table.headings.index("evidence")] not in ("", "noise", "too few")]


def main() -> None:
    planted, *examples = map(os.path.abspath, sys.argv[1:])
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "words.txt").write_text("some words, and some more words\n" * 20000)

        def trial(old: list[str], new: list[str], reports: int) -> list[list[list[str]]]:
            tries = ([(run(old, directory), run(new, directory)) for _ in range(reports)]
                     for _ in range(TRIES))
            return [flagged([old for old, _ in runs], [new for _, new in runs]) for runs in tries]

        for program in examples:
            quiet = sum(not rows for rows in trial([program], [program], 1))
            print(f"{Path(program).name}, unchanged: nothing is flagged in {quiet} of {TRIES} tries",
                  flush=True)
        cpus = os.sched_getaffinity(0)
        for place, allowed in (("any CPU", cpus), ("one CPU", {max(cpus)})):
            os.sched_setaffinity(0, allowed)
            for reports in (1, 5):
                quiet = sum(not rows for rows in trial([planted], [planted], reports))
                found = sum(any(row[-1] == "request/hash" for row in rows)
                            for rows in trial([planted], [planted, "10"], reports))
                print(f"planted_change on {place}, {reports} against {reports}: of {TRIES} tries, "
                      f"{quiet} unchanged flag nothing, and {found} flag 10% more work", flush=True)


if __name__ == "__main__":
    main()
