"""Checks the library's files against the rules in docs/development.md.

layout.py floors             includes go downwards, and only adapters use other libraries
layout.py words              nothing sets an optimisation level or uses one of Qt's macros as a name
layout.py weight COMPILER    the headers that every file includes stay light
layout.py version COMPILER   every public header defines PMC_VERSION_*
layout.py alone COMPILER     every header compiles on its own; public-alone checks the public ones
"""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = ROOT / "include"
LIBRARY_SOURCE = ROOT / "src/pmc.cpp"
HEADERS = sorted(path.relative_to(INCLUDE).as_posix()
                 for path in INCLUDE.rglob("*") if path.is_file())

FLOORS = {"base": 0, "abi": 1, "os": 2, "events": 3, "symbols": 4, "software": 5, "counters": 6,
          "snapshot": 7, "scopes": 8, "sampling": 8, "report": 9, "check": 9, "runtime": 10,
          "top": 11, "adapters": 12}

# The parts of scopes/, from the bottom. What lies directly in that folder is above them all.
SCOPE_PARTS = ["tree", "fold", "thread", "tasks", "collect"]

# The one header that includes from the folders of the CPUs.
CPU_HEADER = "pmc/detail/software/cpu.hpp"

# The headers that users include are on top. Only they bring in bodies.
TOP = {"scope.h", "pmc.hpp", "group.hpp", "check.hpp", "sampler.hpp"}

# The other public headers only declare, and sit on the floor of what they describe.
DECLARATIONS = {
    "base": ["version.hpp", "keep.hpp"],
    "abi": ["scope.hpp", "task.hpp"],
    "os": ["target.hpp"],
    "events": ["event_tags.hpp"],
    "counters": ["counts.hpp"],
    "snapshot": ["profile.hpp"],
    "sampling": ["sample.hpp"],
    "check": ["measure.hpp", "verdict.hpp"],
    "runtime": ["control.hpp"],
}

# The C++ library's headers have neither a directory nor an extension; the rest come with libc or
# the compiler.
SYSTEM_HEADER = re.compile(r"[a-z_]+|sys/\w+\.h|(cpuid|cxxabi|dirent|dlfcn|elf|fcntl|fnmatch|link|"
                           r"poll|pthread|sched|semaphore|stddef|stdint|ucontext|unistd|"
                           r"unwind)\.h")

HEAVY = {"ios", "iostream", "istream", "ostream", "sstream", "fstream", "regex", "filesystem"}
CONTAINERS = {"string", "string_view", "array", "vector", "deque", "list", "forward_list", "map",
              "set", "unordered_map", "unordered_set", "memory"}

OPTIMISATION = re.compile(r"\b_*(optimize|optnone|minsize|PMC_DETAIL_COLD\w*)_*\b")
QT_MACRO = re.compile(r"\b(slots|signals|emit|foreach|forever)\b")
COMMENT = r"//.*|/\*(?s:.*?)\*/"
STRING = r'''R"(\w*)\((?s:.*?)\)\1"|'(?:\\.|[^\\'])'|(?<!_Pragma\()"(?:\\.|[^\\"\n])*"'''


def includes(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8")
    return re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', text, re.MULTILINE)


def reached_from(starts: Iterable[str]) -> set[str]:
    reached: set[str] = set()
    waiting = list(starts)
    while waiting:
        header = waiting.pop()
        if header in HEADERS and header not in reached:
            reached.add(header)
            waiting += includes(INCLUDE / header)
    return reached


def floor_name(header: str) -> str:
    match header.split("/")[1:]:
        case ["detail", directory, _, *_] | ["adapters" as directory, _]:
            return directory
        case [name] if name in TOP:
            return "top"
        case [name]:
            return next((floor for floor, names in DECLARATIONS.items() if name in names), "")
    return ""


def cpu_of(header: str) -> str | None:
    found = re.match(r"pmc/detail/software/(x86_64|arm64)/", header)
    return found[1] if found else None


def height_of(header: str) -> tuple[int, int]:
    found = re.match(r"pmc/detail/scopes/(\w+)", header)
    part = 0 if not found else [*SCOPE_PARTS, found[1]].index(found[1])
    return FLOORS.get(floor_name(header), 0), part


def check_includes(header: str) -> Iterator[str]:
    floor, has_bodies = floor_name(header), header.endswith(".inl")
    for included in includes(INCLUDE / header):
        if included not in HEADERS:
            if floor != "adapters" and not SYSTEM_HEADER.fullmatch(included):
                yield f"{header} includes {included}, which is not in libc or the C++ library"
        elif included.endswith(".inl") and not has_bodies and floor not in ("top", "adapters"):
            yield f"{header} includes the bodies in {included}, which PMC_COMPILED must leave out"
        elif cpu_of(included) not in (None, cpu_of(header)) and header != CPU_HEADER:
            yield f"{header} includes {included}, which only {CPU_HEADER} may lead to"
        elif height_of(included) > height_of(header):
            # Bodies need their declarations, even where a header on top has those.
            if not (has_bodies and floor_name(included) == "top"):
                yield f"{header} includes {included}, from a higher floor"


def check_floors() -> Iterator[str]:
    in_library = reached_from(name for name in includes(LIBRARY_SOURCE) if name.endswith(".inl"))
    in_use = reached_from(name for name in HEADERS if floor_name(name) in ("top", "adapters"))
    for header in HEADERS:
        if floor_name(header) not in FLOORS:
            yield f"{header} is on no floor: see tools/layout.py"
            continue
        yield from check_includes(header)
        if header not in in_use:
            yield f"no header that users include leads to {header}"
        if header.endswith(".inl") and header not in in_library:
            yield f"src/pmc.cpp does not include {header}"


def check_words() -> Iterator[str]:
    for path in [LIBRARY_SOURCE, *(INCLUDE / header for header in HEADERS)]:
        code = re.sub(f"{COMMENT}|{STRING}", " ", path.read_text(encoding="utf-8"))
        if found := OPTIMISATION.search(code):
            yield f"{path.relative_to(ROOT)} sets an optimisation level with {found[0]}"
        if found := QT_MACRO.search(code):
            yield f"{path.relative_to(ROOT)} uses the name {found[0]}, which is a macro in Qt"


def compile_header(compiler: str, header: str, *flags: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([compiler, "-std=c++17", f"-I{INCLUDE}", *flags, "-xc++", "-"],
                          input=f"#include <{header}>\n", capture_output=True, text=True,
                          check=False)


def check_weight(compiler: str) -> Iterator[str]:
    for header in ["pmc/scope.hpp", *(name for name in HEADERS if floor_name(name) == "top")]:
        too_heavy = HEAVY | CONTAINERS if Path(header).stem == "scope" else HEAVY
        listed = compile_header(compiler, header, "-M")
        if listed.returncode != 0:
            yield listed.stderr
        for name in sorted(too_heavy & {Path(word).name for word in listed.stdout.split()}):
            yield f"{header} pulls in <{name}>"


def check_version(compiler: str) -> Iterator[str]:
    for header in (name for name in HEADERS if "/detail/" not in name):
        macros = compile_header(compiler, header, "-E", "-dM", "-DPMC_COMPILED").stdout
        for part in ("MAJOR", "MINOR", "PATCH"):
            if f"#define PMC_VERSION_{part} " not in macros:
                yield f"{header} does not define PMC_VERSION_{part}"


def opening_include(header: str) -> str | None:
    """The header that this one includes before it does anything else."""
    text = (INCLUDE / header).read_text(encoding="utf-8")
    found = re.match(r"(?:\s|//.*\n)*#pragma once\s*#include <(.+)>", text)
    return found[1] if found else None


def check_alone(compiler: str, headers: list[str]) -> Iterator[str]:
    # A header that another one opens with has nothing before it there, so it needs no turn of its
    # own. Following the chain also finds cycles, whose members would vouch for each other.
    opening = {header: opening_include(header) for header in HEADERS}
    unproven = set(headers)
    for header in sorted(headers, key=lambda name: name in opening.values()):
        if header not in unproven:
            continue
        # Bodies come alone only in the compiled form.
        form = ["-DPMC_COMPILED"] if header.endswith(".inl") else []
        compiled = compile_header(compiler, header, "-fsyntax-only", *form)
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
        case ["words"]:
            problems = list(check_words())
        case ["weight", compiler]:
            problems = list(check_weight(compiler))
        case ["version", compiler]:
            problems = list(check_version(compiler))
        case ["alone", compiler]:
            problems = list(check_alone(compiler, HEADERS))
        case ["public-alone", compiler]:
            problems = list(check_alone(compiler, [name for name in HEADERS if "/detail/" not in name]))
        case _:
            problems = [str(__doc__)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
