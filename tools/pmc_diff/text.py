"""A summary as a plain table or as Markdown."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from pmc_diff.summary import Summary, Table


def aligned(table: Table) -> Iterator[str]:
    lines = [table.headings, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    figures = len(widths) - table.name_columns
    for line in lines:
        yield "  ".join(cell.rjust(width) if at < figures else cell.ljust(width)
                        for at, (cell, width) in enumerate(zip(line, widths))).rstrip()
    if table.omitted:
        yield f"... and {table.omitted} more"


def wrapped(sentences: list[str]) -> str:
    return "\n".join(textwrap.fill(sentence, 100, subsequent_indent="  ", break_on_hyphens=False,
                                   break_long_words=False) for sentence in sentences)


def as_table(summary: Summary) -> str:
    blocks = [f"pmc-diff: {summary.title}",
              wrapped([f"Warning: {warning}" for warning in summary.warnings]),
              *("\n".join([table.title, *aligned(table)]) for table in summary.tables),
              wrapped(summary.notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<|~&#@$]|^[-+>]", r"\\\g<0>", text)


def code_span(name: str) -> str:
    """In a code span, nothing in a name is markup, a link or a mention. Only | still ends a cell."""
    if not name:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    padding = " " if name.strip("` ") != name else ""
    cell = name.replace("\\|", "\\x5c|").replace("|", "\\|")
    return f"{fence}{padding}{cell}{padding}{fence}"


def markdown_table(table: Table) -> Iterator[str]:
    """Names come first here, as a browser makes room for them."""
    names = table.name_columns
    yield f"**{escaped(table.title)}**\n"
    lines = [table.headings[-names:] + table.headings[:-names],
             [":--"] * names + ["--:"] * (len(table.headings) - names),
             *([*map(code_span, row[-names:]), *row[:-names]] for row in table.rows)]
    yield from (f"| {' | '.join(line)} |" for line in lines)
    if table.omitted:
        yield f"\n... and {table.omitted} more"


def as_markdown(summary: Summary) -> str:
    blocks = [f"### pmc-diff: {escaped(summary.title)}",
              *(f"> **Warning:** {escaped(warning)}" for warning in summary.warnings),
              *("\n".join(markdown_table(table)) for table in summary.tables),
              *map(escaped, summary.notes)]
    return "\n\n".join(blocks) + "\n"
