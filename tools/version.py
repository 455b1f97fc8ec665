#!/usr/bin/env python3
"""Prints the version in include/pmc/version.hpp, for Meson, whose project() cannot read it."""

import re
from pathlib import Path

header = Path(__file__).resolve().parent.parent / "include/pmc/version.hpp"
print(".".join(re.findall(r"#define PMC_VERSION_[A-Z]+ (\d+)", header.read_text(encoding="utf-8"))))
