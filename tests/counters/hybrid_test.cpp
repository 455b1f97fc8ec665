// Hybrid CPUs and top-down groups, on scripted kernels and sysfs trees.
#include "events/trees.hpp"
#include "helpers.hpp"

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

TEST_CASE("the core types' raw counts are added, and no register is read") {
    hybrid_machine kernel;
    const pmc::event_set set{"instructions,cycles"};
    const pmc::group<pmc::instructions> group;
    const auto start = group.read();
    const pmc::counts counts = counts_over(set, [&] {
        kernel.run_on(p_core, 1);
        kernel.run_on(e_core, 3);
    });
    CHECK(exact_value(counts["instructions"]) == 4000);
    CHECK(exact_value(counts["cycles"]) == 8000);
    CHECK(counts["cycles"].source() == source::read);
    CHECK(counts.metric("ipc") == 0.5);
    CHECK(exact_value((group.read() - start).get<pmc::instructions>()) == 4000);
    CHECK(kernel.groups().size() == 4);
    CHECK(kernel.register_reads == 0);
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

TEST_CASE("big.LITTLE is counted like any hybrid CPU") {
    hybrid_machine kernel;
    const trees::machine sysfs{R"(
bus/event_source/devices/armv8_cortex_a76/
type 4
cpus 0
bus/event_source/devices/armv8_cortex_a55/
type 10
cpus 1
)"};
    const pmc::counts counts = counts_over(pmc::event_set{"cycles"}, [&] {
        kernel.run_on(e_core, 2);
        kernel.run_on(p_core, 1);
    });
    CHECK(exact_value(counts["cycles"]) == 6000);
    CHECK(kernel.register_reads == 0);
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
