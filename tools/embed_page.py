"""Embeds the files in web/ in a header, from which pmc writes its HTML report.

embed_page.py            writes the header
embed_page.py --check    fails if the header is out of date
"""

import sys
from pathlib import Path

from pmc_diff.bundle import page_around_data

HEADER = Path(__file__).resolve().parent.parent / "include/pmc/detail/report/formats/html_page.hpp"
LONGEST_LITERAL = 16000  # MSVC refuses more than 16,380 bytes


def as_ascii(text: str, escape: str) -> str:
    """Compilers disagree on the encoding of a source file, but not on ASCII."""
    if any(ord(letter) > 0xffff for letter in text):
        raise ValueError("web/ holds a character beyond U+FFFF; write it as an escape")
    return "".join(letter if letter.isascii() else escape.format(ord(letter)) for letter in text)


def array_of(name: str, text: str) -> str:
    literals = [""]
    for line in text.splitlines(keepends=True):
        if len(literals[-1]) + len(line) > LONGEST_LITERAL:
            literals.append("")
        literals[-1] += line
    items = "".join(f'R"page({literal})page",\n' for literal in literals)
    return f"inline constexpr const char* {name}[] = {{\n{items}}};\n"


def header_text() -> str:
    before, after = page_around_data()
    # Only the style sheet, which is before the data, and the script, which is after it, need more
    # than ASCII.
    style_escape, script_escape = "\\{:06x}", "\\u{:04x}"
    return "\n".join([
        "// Generated from web/ by tools/embed_page.py. Do not edit.\n#pragma once\n",
        "#include <pmc/detail/base/platform.hpp>\n",
        "PMC_DETAIL_BEGIN\n",
        "// clang-format off",
        array_of("page_before_data", as_ascii(before, style_escape)),
        array_of("page_after_data", as_ascii(after, script_escape)) + "// clang-format on\n",
        "PMC_DETAIL_END\n"])


def main() -> int:
    match sys.argv[1:]:
        case []:
            HEADER.write_text(header_text(), encoding="ascii")
        case ["--check"]:
            if HEADER.read_text(encoding="utf-8") != header_text():
                print(f"{HEADER.name} is out of date: run python3 tools/embed_page.py")
                return 1
        case _:
            print(__doc__)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
