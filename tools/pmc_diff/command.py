"""The command line."""

from __future__ import annotations

import argparse
import gc
import math
import os
import signal
import sys

from pmc_diff import gate
from pmc_diff.baselines import BaselineComparison, is_baseline, read_baseline
from pmc_diff.cells import printable
from pmc_diff.compare import MEASURES, Comparison
from pmc_diff.noise import Noise
from pmc_diff.page import as_page
from pmc_diff.report import Refusal, event_key, read_file
from pmc_diff.sides import files_in, read_side
from pmc_diff.summary import summarise
from pmc_diff.text import as_markdown, as_table

FORMAT_OF_EXTENSION = {".md": "markdown", ".html": "html", ".htm": "html"}


def percent(text: str) -> float:
    value = float(text.strip().removesuffix("%"))
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return value


def count(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="pmc-diff", description="Lists what changed between two of pmc's JSON reports, or "
                                     "between two baselines.",
        epilog="The exit status is 1 if something grew past --threshold, 2 if the reports could not "
               "be read or compared, and otherwise 0.")
    add = parser.add_argument
    add("old", nargs="+", metavar="FILE",
        help="OLD and NEW, each a file or a directory of reports; with --vs, the old reports")
    add("--vs", dest="new", nargs="+", metavar="NEW", help="the new reports, if there are several")
    add("-e", "--event", help="the event to compare (default: wall-time, or all of a baseline's)")
    add("--by", type=str.lower, choices=MEASURES, default="total",
        help="rank and judge paths by their total, their self count, or their cost per call or per "
             "item (default: total)")
    add("--order", type=str.lower, choices=("size", "growth"), default="size",
        help="list the largest change first, or the largest growth (default: size)")
    add("-f", "--format", type=str.lower, choices=("table", "markdown", "html"),
        help="default: by the extension of --output, or else table")
    add("-o", "--output", metavar="FILE", help="write there in place of standard output")
    add("-n", "--limit", type=count, default=20, metavar="ROWS",
        help="the rows in each table, or 0 for all (default: 20)")
    add("-t", "--threshold", type=percent, metavar="PERCENT",
        help="exit with status 1 if a path grew by more than this")
    add("--min-share", type=percent, default=0, metavar="PERCENT",
        help="spare from --threshold the paths that are under this share of all scopes")
    arguments = parser.parse_intermixed_args()
    if arguments.new is None:
        if len(arguments.old) != 2:
            parser.error("give OLD and NEW, or for several reports on a side, OLD... --vs NEW...")
        arguments.new = [arguments.old.pop()]
    return arguments


def choose_event(comparison: Comparison, typed: str | None) -> str:
    common = comparison.common_events
    if typed is None:
        candidates = common or list(comparison.events)
        if not candidates:
            raise Refusal("neither report has any scopes")
        return "wall-time" if "wall-time" in candidates else candidates[0]
    event = event_key(typed)
    if event not in comparison.events:
        event = next((key for key in common if event_key(comparison.events[key].name) == event), event)
    if event in common:
        return event
    cause = comparison.why_missing(event) if event in comparison.events else "neither report has it"
    known = ", ".join(comparison.events[key].name for key in common)
    raise Refusal(f"cannot compare {typed}: {cause}" + (f"; both have {known}" if known else ""))


def compare_and_write(arguments: argparse.Namespace) -> gate.Verdict | None:
    """Returns the threshold's verdict, if there is a threshold."""
    extension = os.path.splitext(arguments.output or "")[1].lower()
    kind = arguments.format or FORMAT_OF_EXTENSION.get(extension, "table")
    as_text = as_markdown if kind == "markdown" else as_table
    old_files, new_files = files_in(arguments.old), files_in(arguments.new)
    files = [*old_files, *new_files]
    output = None if arguments.output == "-" else arguments.output
    contents = [read_file(file) for file in files]
    if output and os.path.exists(output) and any(os.path.samefile(output, file) for file in files):
        raise Refusal(f"{output} is one of the reports; give --output another name")

    if any(map(is_baseline, contents)):
        if len(files) > 2:
            raise Refusal("a baseline is compared with one other, not with several")
        if kind == "html" or arguments.by != "total" or arguments.min_share:
            raise Refusal("html, --by and --min-share are for JSON reports, not for baselines")
        old, new = map(read_baseline, files, contents)
        baselines = BaselineComparison(old, new, arguments.event)
        write(as_text(baselines.summary(arguments.limit or None)), output)
        return None if arguments.threshold is None else baselines.judge(arguments.threshold)

    comparison = Comparison(read_side(old_files, contents[:len(old_files)]),
                            read_side(new_files, contents[len(old_files):]))
    event = choose_event(comparison, arguments.event)
    noise = Noise(comparison)
    by_growth = arguments.order == "growth"
    if kind == "html":
        write(as_page(noise, event, arguments.by, by_growth), output)
    else:
        write(as_text(summarise(noise, event, arguments.by, by_growth, arguments.limit or None)),
              output)
    if arguments.threshold is None:
        return None
    return gate.judge(noise, event, arguments.by, arguments.threshold, arguments.min_share)


def write(text: str, file: str | None) -> None:
    try:
        with open(file or sys.stdout.fileno(), "wb", closefd=bool(file)) as stream:
            stream.write(text.encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise Refusal(f"cannot write {file or 'the output'}: {error.strerror}") from None


def main() -> int:
    gc.disable()  # a large report is millions of objects with no cycles among them
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `| head`
    arguments = parse_arguments()
    try:
        verdict = compare_and_write(arguments)
    except Refusal as refusal:
        print(f"pmc-diff: {printable(str(refusal))}", file=sys.stderr)
        return gate.UNDECIDED
    if verdict is None:
        return gate.PASSED
    print(f"pmc-diff: {verdict.message}", file=sys.stderr)
    return verdict.status
