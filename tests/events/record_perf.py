#!/usr/bin/env python3
"""Writes perf_answers.hpp: what `perf stat -vv -e` makes of each line of event_strings.txt on the
sysfs trees of trees.hpp. Run it after changing either. Needs perf and a C compiler."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MACHINES = ["intel", "hybrid", "amd", "arm"]

# perf prints an event as it opens it, and stops at a refusal. So every open gets a dummy event.
ACCEPT_ALL = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE, .size = sizeof dummy,
                                    .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    if (number == SYS_perf_event_open) return real(number, &dummy, 0L, -1L, -1L, 0L);
    return real(number, a, b, c, d, e, f);
}
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def build_tree(root, description):
    folder = ""
    for line in description.splitlines():
        name, space, content = line.partition(" ")
        if not space:
            folder = name
            continue
        path = root / folder / name
        write(path, content)
        if path.name == "id":
            write(path.with_name("format"),
                  f"name: {path.parent.name}\nID: {content}\nformat:\n"
                  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\nprint fmt: \"\"")
    write(root / "devices/system/cpu/online", "0-1")
    (root / "devices").mkdir(exist_ok=True)
    for pmu in (root / "bus/event_source/devices").iterdir():
        (root / "devices" / pmu.name).symlink_to(pmu)


def describe(block):
    fields = dict(re.findall(r"^  (?:\{ bp_addr, )?(\w+)(?: \})? +(\w+)$", block, re.M))
    number = lambda name: int(fields.get(name, "0"), 0)
    excluded = "".join(letter for letter, level in zip("ukh", ["user", "kernel", "hv"])
                       if number("exclude_" + level))
    return (f"{number('type')}/{number('config'):x}/{number('config1'):x}/"
            f"{excluded or '-'}/{number('precise_ip')}")


def ask_perf(text, root, shim):
    # An unknown CPU keeps perf's own vendor tables out of the answers.
    environment = dict(os.environ, SYSFS_PATH=root, TRACEFS_PATH=root / "kernel/tracing",
                       LD_PRELOAD=shim, PERF_CPUID="none")
    output = subprocess.run(["perf", "stat", "-vv", "-e", text, "true"], env=environment,
                            capture_output=True, text=True, check=False).stderr
    blocks = re.findall(r"perf_event_attr:\n(.*?)\n-{20}", output, re.S)
    return " ".join(map(describe, blocks))


def main():
    trees = dict(re.findall(r'(\w+) = R"\((.*?)\)"', (HERE / "trees.hpp").read_text(), re.S))
    version = subprocess.check_output(["perf", "--version"], text=True).strip()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        shim = Path(scratch, "accept_all.so")
        subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", shim], input=ACCEPT_ALL,
                       text=True, check=True)
        for machine in MACHINES:
            build_tree(Path(scratch, machine), trees["common"] + trees[machine])
        for text in (HERE / "event_strings.txt").read_text().splitlines():
            answers = [ask_perf(text, Path(scratch, machine), shim) for machine in MACHINES]
            rows.append(f'    {{"{text}", {{\n' + "".join(f'        "{answer}",\n' for answer in answers)
                        + "    }},\n")
    (HERE / "perf_answers.hpp").write_text(f"""// Written by record_perf.py from {version}.
#pragma once

struct perf_answer {{
    const char* text;
    // On the trees {", ".join(MACHINES)}: type/config/config1/excluded levels/precise_ip for
    // each event that perf opened. Empty where it refused the text.
    const char* events[{len(MACHINES)}];
}};

// clang-format off
inline constexpr perf_answer perf_answers[] = {{
{"".join(rows)}}};
// clang-format on
""")


if __name__ == "__main__":
    main()
