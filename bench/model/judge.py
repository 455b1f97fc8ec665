"""Judges the model with the program that main.cpp makes, in the current directory.

usage: judge.py PROGRAM [accuracy] [fit] [steady] [memory]      (default: all but fit)

`accuracy` also gives the speed. `fit` prints the prices that suit this machine best.
"""

import glob
import json
import math
import os
import statistics
import subprocess
import sys

CALLGRIND = [
    "valgrind", "-q", "--tool=callgrind", "--instr-atstart=no", "--callgrind-out-file=model.callgrind",
    "--cache-sim=yes", "--branch-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64",
]

# Usual costs in hundredths of a cycle, in the order of the prices in costs.hpp.
TEXTBOOK = [33, 3000, 50000, 50, 200, 100, 1500, 400, 10000, 1600, 1800, 1000]
# The price of an instruction sets the scale. Those of L1 misses are kept low, because where the
# input of a call lies in the heap changes their number.
FIXED = {0, 3, 4}


def lines_of(*command, **settings):
    output = subprocess.check_output(command, env={**os.environ, **settings})
    return [json.loads(line) for line in output.splitlines()]


def counts_of(program):
    """Each time is the least of three processes, since a shared machine's memory varies in speed."""
    runs = [lines_of(program, "counts") for _ in range(3)]
    return [{key: min(row[key] for row in rows) for key in rows[0]} for rows in zip(*runs)]


def cycles_of(row, prices=None):
    prices = prices or [price for _, price in row["priced"]]
    return sum(count * price for (count, _), price in zip(row["priced"], prices)) / 100


def errors_of(rows, figure):
    """The logarithm of each figure's factor from real time, after one common scale."""
    logs = [math.log(figure(row) / row["native"]) for row in rows]
    return [each - statistics.fmean(logs) for each in logs]


def typical(errors):
    """The geometric mean of the factors, whichever way each is off."""
    return math.exp(statistics.fmean(map(abs, errors)))


def callgrind_figures():
    """L1 hits + 5 LL hits + 35 RAM hits, which is gungraun's estimate of cycles."""
    figures = {}
    for path in glob.glob("model.callgrind.*"):
        with open(path, encoding="utf-8") as file:
            fields = dict(line.rstrip().split(": ", 1) for line in file if ": " in line)
        os.remove(path)
        totals = dict(zip(fields["events"].split(), map(int, fields["totals"].split())))
        accesses, past_l1, past_last = (
            sum(totals.get(name, 0) for name in names.split())
            for names in ("Ir Dr Dw", "I1mr D1mr D1mw", "ILmr DLmr DLmw")
        )
        figures[fields["desc"].split()[-1]] = accesses + 4 * past_l1 + 30 * past_last
    return figures


def accuracy(program):
    rows = [row for row in counts_of(program) if not row["fitted"]]
    times = {row["name"]: row["time"] for row in lines_of(*CALLGRIND, program, "callgrind")}
    weighted = callgrind_figures()
    columns = {
        "estimated-cycles": errors_of(rows, cycles_of),
        "instructions": errors_of(rows, lambda row: row["instructions"]),
        "callgrind": errors_of(rows, lambda row: weighted[row["name"]]),
    }
    print("Each figure over real time, after one common scale:")
    print(f"{'':16}{'ms':>6}" + "".join(f"{name:>18}" for name in columns))
    for at, row in enumerate(rows):
        factors = "".join(f"{math.exp(errors[at]):18.2f}" for errors in columns.values())
        print(f"{row['name']:16}{row['native']:6.1f}{factors}")
    print(f"{'typical factor':22}" + "".join(f"{typical(each):18.2f}" for each in columns.values()))
    for row in rows:
        if modelled := row.get("time of estimated-cycles"):
            native, callgrind = row["native"], times[row["name"]]
            print(
                f"{row['name']:14} {row['time of instructions'] / native:4.1f} x native without the"
                f" model, {modelled / native:4.1f} x with it; callgrind {callgrind / native:3.0f} x,"
                f" which is {callgrind / modelled:4.1f} x the model"
            )


def fit(program):
    """Least squares, by changing one price at a time.

    Each price's distance from TEXTBOOK counts as a workload's error does. Otherwise one of two
    counts that mostly rise together would get the price of both.
    """
    rows = [row for row in counts_of(program) if row["fitted"]]

    def errors(prices):
        return errors_of(rows, lambda row: cycles_of(row, prices))

    def loss(prices):
        distances = [math.log(price / usual) for price, usual in zip(prices, TEXTBOOK)]
        return sum(each * each for each in errors(prices) + distances)

    best = TEXTBOOK
    for step in [2] * 10 + [1.2] * 20 + [1.03] * 30:
        for at in set(range(len(best))) - FIXED:
            tries = [best[:at] + [best[at] * by] + best[at + 1 :] for by in (1, step, 1 / step)]
            best = min(tries, key=loss)
    print(f"Today's prices are typically off by a factor of {typical(errors(None)):.2f}")
    print(f"These are off by {typical(errors(best)):.2f}:", *(round(price) for price in best))


def steady(program, runs=100):
    masks = ["", "-AVX512F,-AVX512VL", "-AVX512F,-AVX512VL,-AVX2,-ERMS"]
    found = {}
    for seed in range(runs):
        tunables = f"glibc.cpu.hwcaps={masks[seed % 3]}"
        for row in lines_of(program, "steady", str(seed), GLIBC_TUNABLES=tunables, PAD=" " * 97 * seed):
            found.setdefault(row["name"], []).append(row["cycles"])
    print(f"The most estimated-cycles over the least, in {runs} processes:")
    for name, cycles in sorted(found.items()):
        print(f"{name:14} {min(cycles):11,} {max(cycles) / min(cycles) - 1:+8.2%}")


def memory(program):
    for mebibytes in (64, 2048):
        [row] = lines_of(program, "memory", str(mebibytes))
        share, lines = row["grown"] / (mebibytes << 20), mebibytes << 14
        print(f"{mebibytes} MiB touched: {share:.0%} more memory; {row['misses']:,} misses of {lines:,} lines")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, fit, steady, memory)}
    for chosen in sys.argv[2:] or ["accuracy", "steady", "memory"]:
        parts[chosen](sys.argv[1])
