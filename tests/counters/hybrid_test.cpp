// Hybrid CPUs and top-down groups, on scripted kernels and sysfs trees.
#include "events/trees.hpp"
#include "helpers.hpp"
#include "support/two_core_types.hpp"

namespace hybrid_test {
using namespace helpers;

constexpr std::uint32_t p_core = 4;
constexpr std::uint32_t e_core = 10;

struct hybrid_machine : support::scripted_kernel {
    hybrid_machine() {
        second_core_type = e_core;
        real_time = false;
    }

    void run_on(std::uint32_t core_type, u64 seconds) {
        migrate_to(core_type);
        pass_seconds(seconds);
        work(1000 * seconds);
    }

    trees::machine sysfs{trees::hybrid};
};

TEST_CASE("the core types' raw counts are added") {
    hybrid_machine kernel;
    SUBCASE("through the registers") {}
    SUBCASE("with read()") { kernel.user_access = false; }
    const pmc::event_set set{"instructions,cycles"};
    const pmc::group<pmc::instructions> group;
    const auto start = group.read();
    const pmc::counts counts = counts_over(set, [&] {
        kernel.run_on(p_core, 1);
        kernel.run_on(e_core, 3);
    });
    CHECK(exact_value(counts["instructions"]) == 4000);
    CHECK(exact_value(counts["cycles"]) == 8000);
    CHECK(counts["cycles"].source() == (kernel.user_access ? source::user_page : source::read));
    CHECK(counts.metric("ipc") == 0.5);
    CHECK(exact_value((group.read() - start).get<pmc::instructions>()) == 4000);
    CHECK(kernel.groups().size() == 4);
}

TEST_CASE("on either core type, a read makes no system call until the thread is switched out") {
    hybrid_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    const pmc::event_set set{"instructions,cycles"};
    for (const std::uint32_t core_type : {e_core, p_core, e_core}) {
        kernel.run_on(core_type, 1);
        const pmc::reading start = set.read();
        kernel.reads = 0;
        kernel.work(77);
        CHECK(exact_value((set.read() - start)["cycles"]) == 154);
        CHECK(kernel.reads == 0);
    }
}

TEST_CASE("a register that E-cores lack is never read") {
    hybrid_machine kernel;
    SKIP_UNLESS(kernel.user_access);
    kernel.counters = 8;
    kernel.second_type_counters = 6;
    const pmc::event_set set{"instructions,cycles"};
    kernel.hold_counters(5); // which leaves registers 5 and 6
    const pmc::count beyond = counts_over(set, [&] { kernel.work(9); })["cycles"];
    CHECK(exact_value(beyond) == 18);
    CHECK(beyond.source() == source::read);
    kernel.hold_counters(4);
    CHECK(counts_over(set, [] {})["cycles"].source() == source::user_page);
}

TEST_CASE("with the real kernel's times, counts are exact on either core type and across both") {
    const support::two_core_types machine;
    SKIP_UNLESS(machine.works());
    for (const std::size_t first : {0U, 1U}) {
        machine.move_to(first);
        const pmc::event_set set{"instructions,cycles"};
        int inexact = 0;
        for (std::size_t turn = 0; turn < 600; ++turn) {
            const pmc::counts counts = counts_over(set, [&] {
                if (turn % 20 == 0) machine.move_to(turn / 20 % 2);
            });
            inexact += counts["instructions"].quality() == quality::exact ? 0 : 1;
        }
        CHECK(inexact == 0);
    }
}

TEST_CASE("an event of a core type that the thread never ran on has no value") {
    hybrid_machine kernel;
    for (const char* events : {"cpu_core/event=0x10/", "{cycles,cpu_core/event=0x10/}"}) {
        const pmc::event_set set{events};
        kernel.run_on(p_core, 1);
        kernel.migrate_to(e_core);
        const pmc::counts counts = counts_over(set, [&] { kernel.run_on(e_core, 1); });
        CHECK(counts["cpu_core/event=0x10/"].quality() == quality::not_counted);
        CHECK(contains(counts["cpu_core/event=0x10/"].reason(), "did not run on that type"));
        if (events[0] == '{') CHECK(exact_value(counts["cycles"]) == 2000);
    }
}

TEST_CASE("time on the other core type is never scaled") {
    hybrid_machine kernel;
    for (const char* name : {"cpu_core/event=0x10/", "cpu_atom/event=0x10/"}) {
        const pmc::counts counts = counts_over(pmc::event_set{name}, [&] {
            kernel.run_on(p_core, 1);
            kernel.run_on(e_core, 3);
        });
        CHECK(exact_value(counts[name]) == 0x11 * (contains(name, "atom") ? 3000U : 1000U));
    }
}

TEST_CASE("time spent waiting for a counter is still scaled on a hybrid CPU") {
    hybrid_machine kernel;
    const pmc::count count = counts_over(pmc::event_set{"instructions"}, [&] {
        kernel.run_on(p_core, 1);
        kernel.run_on(e_core, 1);
        kernel.hold_counters(kernel.counters);
        kernel.run_on(e_core, 2);
    })["instructions"];
    CHECK(count.quality() == quality::scaled);
    CHECK(count.raw() == 2000);
    CHECK(relative_error(value_of(count), 4000) < 0.001);
}

TEST_CASE("a group that one core type refuses has no value") {
    hybrid_machine kernel;
    kernel.refuse = [](const support::abi::attributes& attributes) {
        return attributes.config >> 32 == e_core ? EMFILE : 0;
    };
    for (const char* name : {"instructions", "cpu_core/event=0x10/"})
        CHECK(is_refused(counts_over(pmc::event_set{name}, [] {})[name], "RLIMIT_NOFILE"));
}

TEST_CASE("a CPU counts the events of its own core type") {
    hybrid_machine kernel;
    const pmc::event_set set{"instructions,cpu_core/event=0x10/,cpu_atom/event=0x10/",
                             pmc::target::cpu(1)};
    const pmc::counts counts = counts_over(set, [&] { kernel.run_on(e_core, 1); });
    CHECK(exact_value(counts["instructions"]) == 1000);
    CHECK(exact_value(counts["cpu_atom/event=0x10/"]) == 0x11 * 1000);
    CHECK(is_refused(counts["cpu_core/event=0x10/"], "another core type"));
}

TEST_CASE("big.LITTLE is counted with read(), also by a kernel that takes no type in a config") {
    hybrid_machine kernel;
    SUBCASE("Linux 6.12") {}
    SUBCASE("Linux 6.1") { kernel.takes_type_in_config = false; }
    const trees::machine sysfs{R"(
bus/event_source/devices/armv8_cortex_a76/
type 4
cpus 0
format/event config:0-15
events/cpu_cycles event=0x0011
events/inst_retired event=0x0008
bus/event_source/devices/armv8_cortex_a55/
type 10
cpus 1
format/event config:0-15
events/cpu_cycles event=0x0011
events/inst_retired event=0x0008
)"};
    const pmc::event_set set{"cycles,{armv8_cortex_a76/instructions/}"};
    const pmc::counts counts = counts_over(set, [&] {
        kernel.run_on(e_core, 2);
        kernel.run_on(p_core, 1);
    });
    CHECK(exact_value(counts["cycles"]) == 6000);
    CHECK(exact_value(counts["armv8_cortex_a76/instructions/"]) == 1000);
    CHECK(kernel.register_reads == 0);
    const pmc::event_set on_cpu{"instructions", pmc::target::cpu(1)};
    CHECK(exact_value(counts_over(on_cpu, [&] { kernel.work(5); })["instructions"]) == 5);
    CHECK(contains(pmc::diagnose(), "a migration to another core type"));
}

TEST_CASE("a real arm64 kernel counts a generic event on the core type that it names") {
    SKIP_UNLESS(support::has_emulated_pmu());
    using namespace pmc::detail;
    const std::string tree =
        concat({"bus/event_source/devices/big/\ntype ", read_pmu_file("armv8_pmuv3", "type"),
                "\ncpus 0\nformat/event config:0-15\nevents/inst_retired event=0x0008\n"
                "bus/event_source/devices/little/\ntype 99\ncpus 1\n"});
    const trees::machine sysfs{tree.c_str()};
    const event counted = parse_events("instructions").events[0];
    perf_descriptor on_big;
    REQUIRE(open_event(on_big, counted, attributes_of(counted, 0), {}) == 0);
    support::known_loop(1'000'000);
    u64 instructions = 0;
    kernel.read(on_big.number, &instructions, sizeof instructions);
    on_big.close();
    CHECK(relative_error(instructions, 2'000'000) < 0.01);
}

TEST_CASE("top-down events form one group, led by slots and read with read()") {
    support::scripted_kernel kernel;
    const trees::machine ice_lake{R"(
bus/event_source/devices/cpu/
type 4
format/event config:0-7
format/umask config:8-15
events/slots event=0x00,umask=0x4
events/topdown-retiring event=0x00,umask=0x80
events/topdown-bad-spec event=0x00,umask=0x81
events/topdown-fe-bound event=0x00,umask=0x82
events/topdown-be-bound event=0x00,umask=0x83
)"};
    const pmc::event_set set{"topdown"};
    const pmc::counts counts = counts_over(set, [&] { kernel.work(10); });
    CHECK(kernel.groups() ==
          std::vector<std::vector<u64>>{{0x400, 0x8000, 0x8100, 0x8200, 0x8300}});
    CHECK(exact_value(counts["topdown-bad-spec"]) == 0x8101 * 10);
    CHECK(counts["slots"].source() == source::read);
    CHECK(counts.metric("retiring").value_or(0) ==
          doctest::Approx(0x8001 / double{0x8001 + 0x8101 + 0x8201 + 0x8301}));
    CHECK(kernel.register_reads == 0);
}

TEST_CASE("top-down on a hybrid CPU describes the time on P-cores, unscaled") {
    hybrid_machine kernel;
    const pmc::counts counts = counts_over(pmc::event_set{"topdown"}, [&] {
        kernel.run_on(p_core, 1);
        kernel.run_on(e_core, 5);
    });
    CHECK(exact_value(counts["topdown-retiring"]) == u64{0x8001} * 1000);
    CHECK(counts.metric("backend-bound").has_value());
}

} // namespace hybrid_test
