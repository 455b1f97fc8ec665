"""Joins the files in web/ into one page that refers to nothing outside it."""

from __future__ import annotations

import re
from pathlib import Path

WEB = Path(__file__).resolve().parents[2] / "web"

DATA = '"DATA"'
STYLE_SHEET = re.compile(r'<link rel="stylesheet" href="(.+?)">')
SCRIPT = re.compile(r'<script type="module" src="(.+?)"></script>')
IMPORT = re.compile(r"^import \{[^}]*\}\s+from '\./(.+?)';\n", re.MULTILINE)


def read(name: str) -> str:
    return (WEB / name).read_text(encoding="utf-8")


def joined_modules(name: str, seen: set[str]) -> str:
    """The module after those it imports, in the order in which a browser would run them.

    They end up in one scope, so no two may declare the same name at their top level.
    """
    if name in seen:
        return ""
    seen.add(name)
    text = read(name)
    imported = "".join(joined_modules(other, seen) for other in IMPORT.findall(text))
    return imported + "\n" + re.sub(r"^export ", "", IMPORT.sub("", text), flags=re.MULTILINE)


def page_around_data() -> tuple[str, str]:
    """The text that goes before the report's data, and the text that goes after it."""
    before, after = read("report.html").split(DATA)
    before = STYLE_SHEET.sub(lambda link: f"<style>\n{read(link[1])}</style>", before)
    after = SCRIPT.sub(
        lambda tag: f'<script type="module">{joined_modules(tag[1], set())}</script>', after)
    return before, after
