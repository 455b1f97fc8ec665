// A hybrid CPU, played by software events: CPU 0 is one core type, and CPU 1 the other.
#include "fixtures.hpp"

#include <sched.h>

namespace hybrid_test {

using namespace support;
using namespace pmc::detail;

constexpr u32 first_type = 100;

/// Page faults and minor faults, as hardware events on the core types that the masks give.
event_list hybrid_list(u8 leader_types, u8 member_types) {
    event_list list = parse_events("{page-faults/period=10,name=a/,minor-faults/name=b/}:S");
    list.core_types = {first_type, first_type + 1};
    for (size_t at = 0; at < 2; ++at) {
        event& counted = list.events[at];
        counted.kind = event_kind::hardware;
        counted.encoded = at == 0 ? leader_types : member_types;
        counted.encodings[1] = counted.encodings[0];
        counted.encodings[0].type = first_type;
        counted.encodings[1].type = first_type + 1;
    }
    return list;
}

int open_on_core_type(const abi::attributes& asked, int thread, int cpu, int leader) noexcept {
    if (asked.type < first_type) return linux_calls::open(asked, thread, cpu, leader);
    if (leader < 0 && (asked.flags & abi::pinned) == 0) return -EBUSY;
    abi::attributes attributes = asked;
    attributes.type = abi::type_software;
    return linux_calls::open(attributes, thread, static_cast<int>(asked.type - first_type), leader);
}

bool move_to(size_t cpu) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    return sched_setaffinity(0, sizeof one, &one) == 0;
}

struct kept_affinity {
    cpu_set_t before{};
    kept_affinity() { sched_getaffinity(0, sizeof before, &before); }
    ~kept_affinity() { sched_setaffinity(0, sizeof before, &before); }
};

TEST_CASE("each core type is sampled, and time on the other is not scaled") {
    const kept_affinity restore_affinity;
    SKIP_UNLESS(has_perf() && move_to(1) && move_to(0));
    const replaced_kernel restore;
    kernel.open = open_on_core_type;
    sampling_plan plan{hybrid_list(3, 3)};
    sample_streams streams;
    REQUIRE(stream_opener{plan, {}, {}, streams}.open() == "");
    REQUIRE(map_buffers(streams, {}) == "");
    REQUIRE(streams.size() == 2);

    for (const auto& stream : streams) stream->control(abi::request::enable);
    for (size_t turn = 0; turn < 4; ++turn) {
        move_to(turn % 2);
        fault(50);
    }
    for (const auto& stream : streams) stream->control(abi::request::disable);

    const auto is_exact = [](const pmc::sample& sample) {
        CHECK(sample.counts()["a"].value() == 10);
        CHECK(sample.counts()["b"].quality() == pmc::quality::exact);
    };
    for (const auto& stream : streams) CHECK(stream->drain(is_exact) >= 10);
    sampled_totals totals{plan};
    totals.add(streams);
    const pmc::count total = totals.result("")["a"];
    CHECK(total.quality() == pmc::quality::exact);
    CHECK(total.raw() >= 200);
}

TEST_CASE("a member that lacks one of its leader's core types is left out") {
    sampling_plan plan{hybrid_list(3, 1)};
    CHECK(plan.groups().at(0).members.size() == 1);
    CHECK(mentions(plan.unavailable_counts("")["b"].reason(), "different core types"));

    const planned_group narrow = sampling_plan{hybrid_list(2, 3)}.groups().at(0);
    CHECK(narrow.members.size() == 2);
    CHECK(narrow.core_types == 2);
}

TEST_CASE("a pinned group that lost its counters has no total") {
    SKIP_UNLESS(has_perf());
    pmc::sampler sampler{"page-faults:D"};
    sample_faults(sampler, 10);
    const replaced_kernel restore;
    kernel.read = [](int, void*, size_t) noexcept { return 0L; };
    CHECK(sampler.totals()["page-faults"].quality() == pmc::quality::not_counted);
    CHECK(mentions(sampler.totals()["page-faults"].reason(), "pinned"));
}

} // namespace hybrid_test
