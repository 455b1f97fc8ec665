"""Names and PMC_SAMPLE in programs that are linked in several ways to $PMC_LIBRARY."""

import json
import os
import shutil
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
        run(*CXX, "-DPMC_COMPILED", "-fPIE", "-fno-omit-frame-pointer", "-c", source)
        link(source.stem, source.stem, "-Wl,--build-id")
    for name in ("first", "other"):
        run(*CXX, "-fvisibility=default", "-shared", "-fPIC", f"-DHOT=in_{name}",
            HERE / "plugin.cpp", "-o", f"{name}.so")
    try:
        run("./sample_command", "true")
    except AssertionError as refusal:
        raise unittest.SkipTest(str(refusal))


def tearDownModule() -> None:
    SCRATCH.cleanup()


class Names(unittest.TestCase):
    def test_each_link_has_names_inside_and_from_outside_and_offsets_once_stripped(self) -> None:
        for linker in ("bfd", "gold", "lld"):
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


def report(sample: str, *arguments: str, program: str = "./scopes") -> Any:
    return json.loads(run(*UNPRIVILEGED, program, *arguments, PMC_SAMPLE=sample,
                          PMC_OUTPUT="json:stdout").stdout)


def functions(found: Any) -> dict[str, dict[str, int]]:
    """Each path's samples by function, without namespaces and parameters."""
    def short(name: str) -> str:
        return name.replace("(anonymous namespace)::", "").split("(")[0]

    return {"/".join(row["path"]): {short(entry["name"]): entry["samples"]
                                    for entry in row.get("functions", [])}
            for row in found["scopes"]}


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
        found = report("cpu-clock/period=40000/", "long")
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
        found = functions(report("cpu-clock/period=200000/", "tasks"))
        self.assertEqual({"early", "late"} & set(found["pool"]), {"early"})
        self.assertEqual({"early", "late"} & set(found["request"]), {"late"})

    def test_plugins_that_had_one_address_in_turn_keep_their_own_names(self) -> None:
        loaded = ("./first.so", "./other.so", "./first.so")
        found = functions(report("1", "plugins", *loaded))["plugins"]
        self.assertAlmostEqual(100 * found["in_first"] / sum(found.values()), 67, delta=15)
        self.assertAlmostEqual(100 * found["in_other"] / sum(found.values()), 33, delta=15)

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
