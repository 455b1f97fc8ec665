// Which events share a group, on a scripted PMU with four counters.
#include "helpers.hpp"

namespace grouping_test {
using namespace helpers;

using groups = std::vector<std::vector<u64>>;

groups groups_for(const scripted_machine& kernel, const char* events) {
    const pmc::event_set set{events};
    return kernel.groups();
}

TEST_CASE("events are packed into as few groups as really run") {
    scripted_machine kernel;
    const char* const events = "r11,r12,r13,r14,r15,r16";
    CHECK(groups_for(kernel, events) == groups{{0x11, 0x12, 0x13, 0x14}, {0x15, 0x16}});
    CHECK(pmc::usable_counters() == 4U);
    kernel.hold_counters(1);
    CHECK(groups_for(kernel, events) == groups{{0x11, 0x12, 0x13}, {0x14, 0x15, 0x16}});
    CHECK(pmc::usable_counters() == 3U);
    kernel.hold_counters(4);
    CHECK(pmc::usable_counters() == 0U);
}

TEST_CASE("groups leave room for the list's own pinned events") {
    const scripted_machine kernel;
    CHECK(groups_for(kernel, "r11,r12,r13,r14,r15:D") ==
          groups{{0x15}, {0x11, 0x12, 0x13}, {0x14}});
    CHECK(groups_for(kernel, "r11,r12,r13,{r14,r15}:D") ==
          groups{{0x14, 0x15}, {0x11, 0x12}, {0x13}});
}

TEST_CASE("braces and the inputs of a metric stay together") {
    const scripted_machine kernel;
    CHECK(groups_for(kernel, "r11,{r12,r13},r14") == groups{{0x12, 0x13}, {0x11, 0x14}});
    CHECK(groups_for(kernel, "r11,r12,r13,cycles,r14,instructions") ==
          groups{{0x11, 0x12, 0x13, 0x14}, {0, 1}});
}

TEST_CASE("a metric survives multiplexing, since its inputs covered the same time") {
    scripted_machine kernel;
    const pmc::event_set set{"ipc"};
    const pmc::counts counts = counts_over(set, [&] {
        kernel.work(1'000'000);
        kernel.pass_seconds(1000);
        kernel.hold_counters(4);
        kernel.hold_counters(0);
    });
    CHECK(counts["cycles"].quality() == quality::scaled);
    CHECK(counts.metric("ipc").value_or(0) == doctest::Approx(0.5));
}

TEST_CASE("braces that can never fit are refused, unless they are weak") {
    scripted_machine kernel;
    const pmc::counts counts =
        counts_over(pmc::event_set{"{r11,r12,r13,r14,r15},instructions"}, [&] { kernel.work(5); });
    CHECK(is_refused(counts["r11"], "split the group"));
    CHECK(is_refused(counts["r15"], "split the group"));
    CHECK(exact_value(counts["instructions"]) == 5);
    CHECK(groups_for(kernel, "{r11,r12,r13,r14,r15}:W") ==
          groups{{0x11, 0x12, 0x13, 0x14}, {0x15}});
}

TEST_CASE("braces that open but do not run say so, and count once they can") {
    scripted_machine kernel;
    kernel.hold_counters(1);
    CHECK(groups_for(kernel, "{r11,r12,r13,r14}:W") == groups{{0x11, 0x12, 0x13}, {0x14}});

    const pmc::event_set set{"{r11,r12,r13,r14}"};
    const auto work = [&] { kernel.work(1); };
    const pmc::count idle = counts_over(set, work)["r14"];
    CHECK(idle.quality() == quality::not_counted);
    CHECK(contains(idle.reason(), "split the group"));
    kernel.hold_counters(0);
    CHECK(exact_value(counts_over(set, work)["r14"]) == 0x15);
}

TEST_CASE("a pinned group that is put out has no value from then on") {
    scripted_machine kernel;
    const pmc::event_set set{"instructions:D"};
    kernel.work(100);
    const pmc::reading start = set.read();
    kernel.work(10);
    kernel.hold_counters(4);
    kernel.work(10);
    const pmc::reading out = set.read();
    CHECK((out - start)["instructions:D"].quality() == quality::not_counted);
    CHECK((set.read() - out)["instructions:D"].quality() == quality::not_counted);
}

TEST_CASE("software events stay out of hardware groups unless braces join them") {
    const scripted_machine kernel;
    CHECK(groups_for(kernel, "instructions,minor-faults,cycles") == groups{{1, 0}});
    CHECK(groups_for(kernel, "{instructions,minor-faults}") == groups{{1, 5}});
    const pmc::event_set joined{"{instructions,minor-faults}"};
    CHECK(counts_over(joined, [] {})["instructions"].source() == source::read);
}

TEST_CASE("counting a CPU never pins an event to it, which would evict other programs' events") {
    scripted_machine kernel;
    static bool saw_pinned_to_cpu;
    static const auto scripted_open = pmc::detail::kernel.open;
    saw_pinned_to_cpu = false;
    pmc::detail::kernel.open = [](const support::abi::attributes& attributes, int thread, int cpu,
                                  int leader) noexcept {
        if (cpu >= 0 && (attributes.flags & support::abi::pinned) != 0) saw_pinned_to_cpu = true;
        return scripted_open(attributes, thread, cpu, leader);
    };
    const pmc::event_set set{"cycles,instructions", pmc::target::cpu(0)};
    CHECK(exact_value(counts_over(set, [&] { kernel.work(4); })["cycles"]) == 8);
    CHECK(!saw_pinned_to_cpu);
}

} // namespace grouping_test
