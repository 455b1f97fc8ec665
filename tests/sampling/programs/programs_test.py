"""Names and PMC_SAMPLE in programs that are linked in several ways to $PMC_LIBRARY."""

import json
import os
import re
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
CXX = [os.environ.get("CXX", "c++"), "-std=c++17", "-O1", "-pthread", "-fvisibility=hidden",
       f"-I{ROOT}/include", f"-I{ROOT}/tests"]
LIBRARY = os.environ["PMC_LIBRARY"]
UNPRIVILEGED = (["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
                if os.geteuid() == 0 else [])
OFTEN = "cpu-clock/period=200000/"  # for work too short to tell its shares at the default period
SCRATCH = tempfile.TemporaryDirectory(prefix="pmc-test.")


def run(*command: str | Path, **environment: str) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(command, cwd=SCRATCH.name, env=os.environ | environment, timeout=200,
                          capture_output=True, encoding="utf-8", check=False)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stderr}")
    return done


def link(program: str, source: str, *flags: str) -> str:
    run(*CXX, f"{source}.o", LIBRARY, *flags, "-o", program)
    return f"./{program}"


def setUpModule() -> None:
    os.chmod(SCRATCH.name, 0o1777)
    for source in (HERE / "names.cpp", HERE / "scopes.cpp", ROOT / "examples/sample_command.cpp"):
        run(*CXX, "-DPMC_COMPILED", "-fPIE", "-fno-omit-frame-pointer", "-g1", "-c", source)
        link(source.stem, source.stem, "-Wl,--build-id")
    for name in ("first", "other"):
        run(*CXX, "-fvisibility=default", "-shared", "-fPIC", f"-DHOT=in_{name}",
            HERE / "plugin.cpp", "-o", f"{name}.so")
    run(*CXX, "-fvisibility=default", "-shared", "-fPIC", "-g", "-Wl,--build-id",
        HERE / "inlined.cpp", "-o", "inlined.so")
    try:
        run("./sample_command", "true")
    except AssertionError as refusal:
        raise unittest.SkipTest(str(refusal))


def tearDownModule() -> None:
    SCRATCH.cleanup()


class Names(unittest.TestCase):
    def test_each_link_has_names_inside_and_from_outside_and_offsets_once_stripped(self) -> None:
        for linker in ("bfd", "gold", "lld", "mold"):
            for kind in ("-pie", "-no-pie"):
                with self.subTest(linker=linker, kind=kind):
                    if not shutil.which(f"ld.{linker}"):
                        self.skipTest(f"needs ld.{linker}")
                    program = link("linked", "names", f"-fuse-ld={linker}", kind)
                    self.assertEqual(run(program).stdout, "hot()\nhot()\n")
                    hottest = run("./sample_command", program, "spin").stdout.splitlines()[1]
                    self.assertEqual(hottest.split()[1], "hot()")
                    if os.uname().machine == "x86_64":
                        self.assertEqual(run(program, "stub").stdout, "getppid@plt\n")

                    run("strip", program, "-o", "stripped")
                    start, inside = run("./stripped").stdout.splitlines()
                    module, address = start.rsplit("+", 1)
                    self.assertTrue(os.path.samefile(module, f"{SCRATCH.name}/stripped"))
                    self.assertEqual(inside, f"{module}+{hex(int(address, 16) + 1)}")
                    named = run("addr2line", "-fCe", program, address).stdout
                    self.assertEqual(named.split()[0], "hot()")

    def test_a_static_program_has_names(self) -> None:
        self.assertEqual(run(link("static", "names", "-static")).stdout, "hot()\nhot()\n")

    def test_a_debug_file_is_found_by_build_id_or_link_and_only_for_its_own_build(self) -> None:
        run("objcopy", "--only-keep-debug", "names", "names.debug")
        run("strip", "names", "-o", "bare")
        build_id = run("readelf", "-n", "bare", LC_ALL="C").stdout.split("Build ID: ")[1].split()[0]
        place = Path(SCRATCH.name, "root/usr/lib/debug/.build-id", build_id[:2],
                     f"{build_id[2:]}.debug")
        place.parent.mkdir(parents=True)
        shutil.copy(f"{SCRATCH.name}/scopes", place)
        self.assertIn("/bare+0x", run("./bare", "root").stdout)
        shutil.copy(f"{SCRATCH.name}/names.debug", place)
        self.assertEqual(run("./bare", "root").stdout, "hot()\nhot()\n")
        run("objcopy", "--add-gnu-debuglink=names.debug", "bare")
        self.assertEqual(run("./bare").stdout, "hot()\nhot()\n")

    def test_without_a_build_id_a_debug_file_must_have_the_linked_checksum(self) -> None:
        link("anonymous", "names", "-Wl,--build-id=none")
        run("objcopy", "--only-keep-debug", "anonymous", "anonymous.debug")
        run("objcopy", "--strip-all", "--add-gnu-debuglink=anonymous.debug", "anonymous")
        self.assertEqual(run("./anonymous").stdout, "hot()\nhot()\n")
        with open(f"{SCRATCH.name}/anonymous.debug", "ab") as debug_file:
            debug_file.write(b"changed")
        self.assertIn("/anonymous+0x", run("./anonymous").stdout)

    def test_a_file_may_keep_its_number_of_sections_in_the_first_one(self) -> None:
        data = bytearray(Path(SCRATCH.name, "names").read_bytes())
        first, = struct.unpack_from("Q", data, 40)
        struct.pack_into("QI", data, first + 32, *struct.unpack_from("HH", data, 60))
        struct.pack_into("HH", data, 60, 0, 0xffff)
        Path(SCRATCH.name, "extended").write_bytes(data)
        Path(SCRATCH.name, "extended").chmod(0o755)
        self.assertEqual(run("./extended").stdout, "hot()\nhot()\n")

    def test_an_unloaded_plugin_has_its_names_unless_its_file_was_replaced(self) -> None:
        unloaded = run(*UNPRIVILEGED, "./names", "plugin", "./first.so")
        self.assertEqual(unloaded.stdout, "in_first()\n")
        run("cp", "first.so", "old.so")
        run("cp", "other.so", "new.so")
        self.assertIn("/old.so+0x", run("./names", "plugin", "./old.so", "new.so").stdout)

    def test_only_chains_that_are_cut_short_bring_the_warning(self) -> None:
        whole = run(*UNPRIVILEGED, "./names", "chains")
        self.assertGreater(int(whole.stdout), 10)
        self.assertNotIn("frame-pointer", whole.stderr)
        if os.uname().machine != "x86_64":
            self.skipTest("the function without a frame is written for x86-64")
        self.assertIn("-fno-omit-frame-pointer", run("./names", "chains", "cut").stderr)


def report(sample: str, *arguments: str, hidden: str = "[stolen]") -> Any:
    """What a hypervisor steals is no part of the scenarios, so that row is left out."""
    found = json.loads(run(*UNPRIVILEGED, "./scopes", *arguments, PMC_SAMPLE=sample,
                           PMC_OUTPUT="json:stdout").stdout)
    for row in found["scopes"]:
        row["functions"] = [entry for entry in row.get("functions", []) if entry["name"] != hidden]
    return found


def functions(found: Any) -> dict[str, dict[str, int]]:
    """Each path's samples by function, without namespaces and parameters."""
    def short(name: str) -> str:
        return name.replace("(anonymous namespace)::", "").split("(")[0]

    return {"/".join(row["path"]): {short(entry["name"]): entry["samples"]
                                    for entry in row.get("functions", [])}
            for row in found["scopes"]}


def shares(samples: dict[str, int]) -> dict[str, float]:
    return {name: 100 * number / sum(samples.values()) for name, number in samples.items()}


def stacks(*command: str) -> dict[str, float]:
    """The shares of the folded stacks, without namespaces and parameters."""
    text = run(*command, PMC_SAMPLE=OFTEN, PMC_SAMPLE_STACKS="1",
               PMC_OUTPUT="folded[task-clock]:stdout").stdout
    lines = re.sub(r"\(anonymous namespace\)::|\([^;\n]*\)", "", text).splitlines()
    return shares({line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines})


def share_with(part: str, found: dict[str, float]) -> float:
    return sum(share for stack, share in found.items() if part in stack)


class Shares(unittest.TestCase):
    def test_time_in_the_kernel_has_a_row_where_it_cannot_be_sampled(self) -> None:
        found = shares(functions(report("cpu-clock:u", "kernel"))["request"])
        self.assertAlmostEqual(found["[kernel]"], 75, delta=5)
        self.assertAlmostEqual(found["late"], 25, delta=5)

    def test_stolen_time_is_not_blamed_on_the_kernel(self) -> None:
        found = functions(report("cpu-clock:u", "stolen", hidden=""))["request"]
        self.assertGreater(found["[stolen]"], 180)
        self.assertAlmostEqual(found["[kernel]"], 100, delta=25)
        self.assertAlmostEqual(found["late"], 100, delta=25)

    @unittest.skipUnless(os.geteuid() == 0, "needs privilege")
    def test_time_in_the_kernel_goes_to_its_caller_where_it_can_be_sampled(self) -> None:
        found = stacks("./scopes", "kernel")
        self.assertAlmostEqual(share_with(";read_noise;", found), 75, delta=5)
        self.assertEqual(share_with("[kernel", found), 0)

    def test_a_function_without_a_frame_leads_to_its_callers(self) -> None:
        found = stacks(*UNPRIVILEGED, "./scopes", "callers")
        self.assertAlmostEqual(share_with("callers;clear_often;", found), 75, delta=8)
        self.assertAlmostEqual(share_with("callers;clear_once;", found), 25, delta=8)
        if os.uname().machine == "x86_64":
            self.assertEqual(share_with("main", found), 0)

    def test_threads_that_live_for_one_period_are_sampled_evenly(self) -> None:
        found = shares(functions(report("1", "short threads"))["request"])
        self.assertAlmostEqual(found["one"], 25, delta=7)
        self.assertAlmostEqual(found["three"], 75, delta=12)

    def test_a_loop_of_one_period_does_not_fall_in_step(self) -> None:
        found = functions(report("cpu-clock/period=1000000/", "lockstep"))["tick"]
        self.assertAlmostEqual(found["one"] / (found["one"] + found["elsewhere"]), 0.5, delta=0.12)

    def test_a_thread_that_was_not_sampled_keeps_its_share(self) -> None:
        found = shares(functions(report("cpu-clock:u", "unsampled"))["serve"])
        self.assertAlmostEqual(found["early"], 50, delta=5)
        self.assertAlmostEqual(found["[kernel, or not sampled]"], 50, delta=5)

    def test_a_thread_is_sampled_less_often_only_while_it_switches_a_lot(self) -> None:
        trip, work = json.loads(run("./scopes", "switches", PMC_SAMPLE="1",
                                    PMC_OUTPUT="json:stdout").stdout)["scopes"]
        self.assertAlmostEqual(work["functions"][0]["samples"], 800, delta=80)
        # Ten slow samples of 22 ms can come before the rate is back. Staying slow gives 72 at most.
        self.assertGreater(work["effective_samples"], 100)
        if os.geteuid() == 0:  # or hardly any of the trips' time can be sampled
            samples = sum(entry["samples"] for entry in trip["functions"])
            self.assertAlmostEqual(samples, trip["counts"]["task-clock"]["self"] / 1e6, delta=150)
            self.assertLess(trip["effective_samples"], samples / 4)

    def test_turning_sampling_on_and_off_keeps_the_counts_and_the_samples(self) -> None:
        found = report("", "on and off")
        self.assertEqual([(row["calls"], row["dropped"]) for row in found["scopes"]],
                         [(1, 0), (9, 0)])
        work = functions(found)["all/work"]
        self.assertAlmostEqual(work["late"], 200, delta=30)
        self.assertGreater(shares(work)["late"], 85)

    def test_cpu_time_outside_all_scopes_is_reported(self) -> None:
        found = report("", "outside")["cpu_time"]
        self.assertAlmostEqual(found["outside_scopes"] / 1e6, 305, delta=25)
        self.assertAlmostEqual((found["process"] - found["outside_scopes"]) / 1e6, 100, delta=10)


class Lines(unittest.TestCase):
    """Google's pprof, built from its Debian package. Go's own sees no inlining in C++."""

    @classmethod
    def setUpClass(cls) -> None:
        source = Path("/usr/share/gocode/src/github.com/google/pprof")
        if not shutil.which("go") or not source.is_dir():
            raise unittest.SkipTest("needs golang-github-google-pprof-dev")
        run("go", "build", "-o", "pprof", "github.com/google/pprof", GO111MODULE="off",
            GOPATH="/usr/share/gocode", GOCACHE=f"{SCRATCH.name}/go")
        run("./scopes", "plugins", "./inlined.so", PMC_SAMPLE="1", PMC_OUTPUT="plugin.pb")

    def test_the_hot_line_of_an_inlined_loop_is_named_and_listed(self) -> None:
        top = run("./pprof", "-top", "-lines", "plugin.pb")
        self.assertRegex(top.stdout, r"cum%\n.* inner_loop \S*/inlined.cpp:3 \(inline\)\n")
        self.assertEqual(top.stderr, "")
        listed = run("./pprof", "-list", "inner_loop", "plugin.pb").stdout
        self.assertRegex(listed, r"\n +\d+ +\d+ +3:.*the hot line")

    def test_the_program_itself_has_lines_too(self) -> None:
        run("./scopes", "tasks", PMC_SAMPLE="1", PMC_OUTPUT="program.pb")
        self.assertRegex(run("./pprof", "-top", "-lines", "program.pb").stdout,
                         r"cum%\n.*known_loop.*/loads.hpp:\d+ \(inline\)\n")

    def test_a_profile_has_its_times_and_build_ids_and_compares_with_an_unsampled_one(self) -> None:
        raw = run("./pprof", "-raw", "plugin.pb").stdout
        self.assertIn("PeriodType: cpu-clock nanoseconds\nPeriod: 1000000\nTime: 2", raw)
        self.assertIn("\nDuration: ", raw)
        notes = run("readelf", "-n", "inlined.so", LC_ALL="C").stdout
        self.assertIn("inlined.so " + notes.split("Build ID: ")[1].split()[0], raw)
        run("./scopes", "plugins", "./first.so", PMC_OUTPUT="unsampled.pb")
        run("./pprof", "-top", "-diff_base", "unsampled.pb", "plugin.pb")


class Scopes(unittest.TestCase):
    def test_functions_that_run_3_to_1_read_so_and_only_under_their_own_scope(self) -> None:
        found = functions(report("1", "shares"))
        mixed = found["outer/mixed"]
        self.assertGreater(sum(mixed.values()), 1000)
        self.assertAlmostEqual(100 * mixed["three"] / sum(mixed.values()), 75, delta=5)
        self.assertAlmostEqual(100 * mixed["one"] / sum(mixed.values()), 25, delta=5)
        self.assertNotIn("elsewhere", mixed)
        self.assertEqual(next(iter(found["outer"])), "elsewhere")
        self.assertFalse({"three", "one"} & set(found["outer"]))

    def test_a_long_call_that_fills_the_buffer_keeps_its_shares_and_tells_of_the_loss(self) -> None:
        found = report("cpu-clock/period=100000/", "long")  # a guest's timer skips shorter ones
        long = functions(found)["long"]
        self.assertAlmostEqual(100 * long["late"] / sum(long.values()), 75, delta=5)
        self.assertGreater(found["sampling"]["lost"], 1000)
        self.assertGreater(found["sampling"]["estimated"], 1000)

    def test_pmc_s_own_code_has_no_samples(self) -> None:
        found = report("cpu-clock/period=100000/", "empty")
        names = [entry["name"] for row in found["scopes"] for entry in row.get("functions", [])]
        self.assertEqual([name for name in names if "pmc" in name], [])
        self.assertLess(found["sampling"]["samples"], 1000)  # of 2,000

    def test_counts_stay_exact(self) -> None:
        for sample in ("cpu-clock/period=50000/", "page-faults"):
            found = report(sample, "faults")
            faults = found["scopes"][0]["counts"]["page-faults"]
            self.assertEqual((faults["quality"], faults["p50"]), ("exact", 10))
            self.assertIn(faults["total"], range(2000, 2003))  # the first call may fault on code
        self.assertEqual(found["sampling"]["samples"], faults["total"])

    def test_configure_starts_sampling_and_reset_and_fork_forget_the_samples(self) -> None:
        parent = functions(report("", "restarts"))
        self.assertEqual(list(parent), ["work"])
        self.assertGreater(parent["work"]["late"], 20)
        self.assertNotIn("early", parent["work"])
        child = functions(json.loads(Path(SCRATCH.name, "child.json").read_text()))
        self.assertGreater(child["work"]["early"], 20)
        self.assertNotIn("late", child["work"])

    def test_a_task_has_the_samples_of_its_stretches(self) -> None:
        found = functions(report(OFTEN, "tasks"))
        self.assertEqual({"early", "late"} & set(found["pool"]), {"early"})
        self.assertEqual({"early", "late"} & set(found["request"]), {"late"})

    def test_plugins_that_had_one_address_in_turn_keep_their_own_names(self) -> None:
        loaded = ("./first.so", "./other.so", "./first.so")
        found = functions(report(OFTEN, "plugins", *loaded))["plugins"]
        self.assertAlmostEqual(100 * found["in_first"] / sum(found.values()), 67, delta=15)
        self.assertAlmostEqual(100 * found["in_other"] / sum(found.values()), 33, delta=15)

    def test_a_plugin_that_an_unsampled_thread_swapped_in_has_its_own_names(self) -> None:
        found = functions(report(OFTEN, "swapped", "./first.so", "./other.so"))
        self.assertGreater(shares(found["./first.so"])["in_first"], 80)
        self.assertGreater(shares(found["./other.so"])["in_other"], 80)

    def test_a_deleted_plugin_has_the_names_that_it_exports(self) -> None:
        run(*UNPRIVILEGED, "cp", "inlined.so", "deleted.so")
        found = functions(report(OFTEN, "deleted", "./deleted.so"))["deleted"]
        self.assertGreater(shares(found)["run"], 80)

    def test_static_functions_of_one_name_stay_apart(self) -> None:
        flags = [*CXX, "-fvisibility=default", "-fPIC"]
        run(*flags, "-c", "-DSECOND_PART", HERE / "plugin.cpp", "-o", "part.o")
        run(*flags, "-shared", HERE / "plugin.cpp", "part.o", "-o", "parts.so")
        found = report(OFTEN, "plugins", "./parts.so")["scopes"][0]["functions"]
        self.assertEqual([entry["name"] for entry in found[:2]],
                         ["hot() [plugin.cpp #2]", "hot() [plugin.cpp #1]"])
        self.assertAlmostEqual(found[0]["samples"] / found[1]["samples"], 3, delta=0.6)

    @unittest.skipUnless(os.uname().machine == "x86_64", "the code is written for x86-64")
    def test_generated_code_has_the_names_in_perf_s_map(self) -> None:
        report("1", "generated")
        found = functions(json.loads(Path(SCRATCH.name, "generated.json").read_text()))["query"]
        self.assertGreater(min(found["filter"], found["join"]), 10)
        self.assertNotIn("[unknown]", found)

    def test_a_value_that_cannot_be_sampled_is_explained_and_the_counts_go_on(self) -> None:
        for off in ("", "0", " Off "):
            self.assertEqual(report(off, "faults").get("sampling"), None)
            self.assertEqual(report(off, "faults")["notes"], [])
        found = report("cpu-clok", "faults")
        self.assertIn("did you mean 'cpu-clock'", found["notes"][0])
        self.assertEqual(found["scopes"][0]["calls"], 200)

    def test_a_program_without_the_header_says_what_to_include(self) -> None:
        run(*CXX, "-O0", ROOT / "examples/quick_start.cpp", "-o", "plain")
        self.assertIn("<pmc/sampler.hpp>", run("./plain", PMC_SAMPLE="1").stderr)


if __name__ == "__main__":
    unittest.main(verbosity=2)
