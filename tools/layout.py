"""Checks what the library's headers include. docs/development.md gives the rules.

layout.py floors             includes go downwards, and only adapters use other libraries
layout.py weight COMPILER    the headers that every file includes stay light
layout.py alone COMPILER     every header compiles on its own
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
HEADERS = sorted(path.relative_to(INCLUDE).as_posix() for path in INCLUDE.rglob("*.hpp"))

DOORS = "."
FLOORS = {"os": 1, "events": 2, "counters": 3, "profile": 4, "sampling": 4, "report": 5,
          "check": 5, "runtime": 6, DOORS: 7, "adapters": 8}

# The C++ library's headers have neither a directory nor an extension; the rest are libc's.
SYSTEM_HEADER = re.compile(r"[a-z_]+|sys/\w+\.h|"
                           r"(dirent|dlfcn|fcntl|link|poll|pthread|sched|ucontext|unistd)\.h")

HEAVY = {"ios", "iostream", "istream", "ostream", "sstream", "fstream", "regex", "filesystem"}
CONTAINERS = {"string", "string_view", "array", "vector", "deque", "list", "forward_list", "map",
              "set", "unordered_map", "unordered_set", "memory"}
TOO_HEAVY_FOR = {"pmc/scope.hpp": HEAVY | CONTAINERS, "pmc/pmc.hpp": HEAVY}


def includes(header: str) -> list[str]:
    text = (INCLUDE / header).read_text(encoding="utf-8")
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', text, re.MULTILINE)


def directory(header: str) -> str:
    return Path(header).parent.relative_to("pmc").as_posix()


def check_floors() -> Iterator[str]:
    for header in HEADERS:
        floor = FLOORS.get(directory(header))
        if floor is None:
            yield f"{header} is on no floor"
            continue
        for included in includes(header):
            if included in HEADERS:
                if FLOORS.get(directory(included), 0) > floor:
                    yield f"{header} includes {included}, from a higher floor"
            elif directory(header) != "adapters" and not SYSTEM_HEADER.fullmatch(included):
                yield f"{header} includes {included}, which is not in libc or the C++ library"


def compile_header(compiler: str, header: str, *flags: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([compiler, "-std=c++17", f"-I{INCLUDE}", *flags, "-xc++", "-"],
                          input=f"#include <{header}>\n", capture_output=True, text=True,
                          check=False)


def check_weight(compiler: str) -> Iterator[str]:
    for header, too_heavy in TOO_HEAVY_FOR.items():
        listed = compile_header(compiler, header, "-M")
        if listed.returncode != 0:
            yield listed.stderr
        for name in sorted(too_heavy & {Path(word).name for word in listed.stdout.split()}):
            yield f"{header} pulls in <{name}>"


def opening_include(header: str) -> str | None:
    """The header that this one includes before it does anything else."""
    text = (INCLUDE / header).read_text(encoding="utf-8")
    found = re.match(r"(?:\s|//.*\n)*#pragma once\s*#include <(.+)>", text)
    return found[1] if found else None


def check_alone(compiler: str) -> Iterator[str]:
    # A header that another one opens with has nothing before it there, so it needs no turn of its
    # own. Following the chain also finds cycles, whose members would vouch for each other.
    opening = {header: opening_include(header) for header in HEADERS}
    unproven = set(HEADERS)
    for header in sorted(HEADERS, key=lambda name: name in opening.values()):
        if header not in unproven:
            continue
        compiled = compile_header(compiler, header, "-fsyntax-only")
        if compiled.returncode != 0:
            yield f"{header} does not compile alone:\n{compiled.stderr}"
        proven: str | None = header
        while proven is not None and proven in unproven:
            unproven.remove(proven)
            proven = opening[proven]


def main() -> int:
    match sys.argv[1:]:
        case ["floors"]:
            problems = list(check_floors())
        case ["weight", compiler]:
            problems = list(check_weight(compiler))
        case ["alone", compiler]:
            problems = list(check_alone(compiler))
        case _:
            problems = [str(__doc__)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
