"""Numbers and names as people read them. Units are those of pmc's own table."""

from __future__ import annotations

import math
import re

from pmc_diff.compare import Figure
from pmc_diff.noise import Finding

# Characters that move the cursor, end a line or change the text's direction, and half characters.
CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return CONTROLS.sub(lambda found: "".join(
        f"\\x{byte:02x}" for byte in found[0].encode("utf-8", "surrogatepass")), text)


def readable(value: float, is_time: bool = False) -> str:
    """Three significant digits and a unit, but small counts in full. The value is not negative."""
    units = ("ns", "us", "ms", "s") if is_time else ("", "k", "M", "G", "T", "P", "E")
    if value < 99.95 and value != int(value):
        return f"{value:#.3g}{units[0]}"
    if value < (999.5 if is_time else 99999.5):
        return f"{value:.0f}{units[0]}"
    unit = 0
    while value >= 999.5 and unit + 1 < len(units):
        value /= 1000
        unit += 1
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}{units[unit]}"


def prefix(shown: Figure, signed: bool) -> str:
    sign = "-" if shown.value < 0 else "+" if signed and shown.value > 0 else ""
    return ("~" if shown.estimated else "") + sign


def amount(shown: Figure | None, is_time: bool, signed: bool = False) -> str:
    return prefix(shown, signed) + readable(abs(shown.value), is_time) if shown else "-"


def percentage(shown: Figure | None) -> str:
    if shown is None:
        return "-"
    size = abs(shown.value)
    if math.isinf(size):
        return "~from 0" if shown.estimated else "from 0"
    digits = f"{size:.0f}" if size >= 99.95 else f"{size:.1f}" if size >= 0.1 else f"{size:.1g}"
    return f"{prefix(shown, True)}{digits}%"


def growth(old: float, new: float) -> float:
    """In percent. Growth from 0 is infinite."""
    return 100 * (new - old) / old if old else math.inf if new else 0


def evidence(finding: Finding | None) -> str:
    if finding is None:
        return "noise"
    if finding.figure == "paths":  # a sum, which is as real as its parts
        return "its paths"
    percent = percentage(Figure(growth(finding.old, finding.new), False))
    return printable(f"{finding.figure} {percent}")
