// What cannot be counted has no value and the right reason, and leaves the rest counting.
#include "child.hpp"
#include "helpers.hpp"

#include <fcntl.h>
#include <sys/resource.h>

namespace refusal_test {
using namespace helpers;

constexpr int descriptors_to_look_at = 1024;

int open_descriptors(int with_flags = 0) {
    int found = 0;
    for (int number = 0; number < descriptors_to_look_at; ++number) {
        const int flags = fcntl(number, F_GETFD);
        if (flags >= 0 && (flags & with_flags) == with_flags) ++found;
    }
    return found;
}

TEST_CASE("a missing event leaves the others counting, wherever it stands") {
    const std::string missing = support::has_pmu() ? "software/config=999/" : "cycles";
    std::string names[] = {missing, "page-faults", "task-clock"};
    std::sort(names, names + 3);
    do {
        const std::string list = names[0] + "," + names[1] + "," + names[2];
        for (const std::string& events : {list, "{" + list + "}"}) {
            CAPTURE(events);
            const pmc::event_set set{events};
            const auto counts = [&] { return counts_over(set, [] { take_faults(20); }); };
            CHECK(counts()[missing].quality() == quality::unavailable);
            CHECK(least_of_five([&] { return exact_value(counts()["page-faults"]); }) == 20);
            CHECK(counts()["task-clock"].value() > 0U);
        }
    } while (std::next_permutation(names, names + 3));
}

TEST_CASE("without a PMU, that is the reason, also for an event that includes the kernel") {
    SKIP_UNLESS(support::has_perf() && !support::has_pmu());
    CHECK(is_refused(counts_over(pmc::event_set{"cycles:k"}, [] {})["cycles:k"], "no PMU"));
    const auto counts = counts_over(pmc::group<pmc::cycles, pmc::page_faults>{}, [] {});
    CHECK(is_refused(counts.get<pmc::cycles>(), "no PMU"));
    CHECK(counts.get<pmc::page_faults>().quality() == quality::exact);
    CHECK(!pmc::usable_counters());
}

TEST_CASE("an event that the CPU lacks is told from a missing PMU") {
    scripted_machine kernel;
    kernel.refuse = [](const support::abi::attributes& attributes) {
        return attributes.type == 0 && attributes.config == 3 ? ENOENT : 0;
    };
    const auto counts =
        counts_over(pmc::event_set{"cache-misses,instructions,cyclse"}, [&] { kernel.work(9); });
    CHECK(is_refused(counts["cache-misses"], "no such event"));
    CHECK(is_refused(counts["cyclse"], "did you mean 'cycles'"));
    CHECK(is_refused(counts["branches"], "not among"));
    CHECK(exact_value(counts["instructions"]) == 9);
}

TEST_CASE("a kernel that rejects newer attribute fields counts the events without them") {
    scripted_machine kernel;
    kernel.refuse = [](const support::abi::attributes& attributes) {
        const auto* bytes = reinterpret_cast<const unsigned char*>(&attributes);
        const bool is_old = std::all_of(bytes + PERF_ATTR_SIZE_VER1, bytes + sizeof attributes,
                                        [](unsigned char byte) { return byte == 0; });
        return is_old ? 0 : E2BIG;
    };
    pmc::detail::event_list list = pmc::detail::parse_events("r1a8,instructions");
    list.events[0].encodings[0].config3 = 1;
    const pmc::detail::open_set set{list, {}};
    pmc::detail::point start[3];
    pmc::detail::point end[3];
    set.read(start);
    kernel.work(9);
    set.read(end);
    const auto count_at = [&](std::size_t at) {
        return pmc::detail::explained_count(end[at], start[at], list.events[at], {});
    };
    CHECK(is_refused(count_at(0), "too old"));
    CHECK(exact_value(count_at(1)) == 9);
}

TEST_CASE("counters made before a fork say so in the child, and count on in the parent") {
    std::optional<pmc::event_set> set{"page-faults,minor-faults"};
    const pmc::reading start = set->read();
    CHECK(passes_in_child([&] {
        const pmc::counts counts = set->read() - start;
        EXPECT(is_refused(counts["page-faults"], "before fork()"));
        EXPECT(is_refused(counts["minor-faults"], "before fork()"));
        EXPECT(counts["wall-time"].value() > 0U);
        set.reset();
    }));
    for (const char* name : {"page-faults", "minor-faults"})
        CHECK(least_of_five([&] {
                  return exact_value(counts_over(*set, [] { take_faults(30); })[name]);
              }) == 30);
}

TEST_CASE("when the program closes every descriptor, there is no false count") {
    SKIP_UNLESS(support::has_perf());
    CHECK(passes_in_child([] {
        std::optional<pmc::event_set> set{"page-faults,minor-faults,instructions"};
        const pmc::reading start = set->read();
        for (int number = 3; number < descriptors_to_look_at; ++number) close(number);
        const int zeros = open("/dev/zero", O_RDONLY);
        for (int number = zeros + 1; number < 1000; ++number) dup2(zeros, number);
        const int reused = open_descriptors();
        sleep_microseconds(1000);
        const pmc::counts counts = set->read() - start;
        EXPECT(is_refused(counts["page-faults"], "closed pmc's descriptors"));
        EXPECT(is_refused(counts["minor-faults"], "closed pmc's descriptors"));
        EXPECT(is_refused(counts["instructions"], support::has_pmu() ? "closed" : ""));
        set.reset();
        EXPECT(open_descriptors() == reused);
    }));
}

TEST_CASE("with no descriptor free, the reason names the limit") {
    SKIP_UNLESS(support::has_perf());
    CHECK(passes_in_child([] {
        const rlimit none{0, 0};
        EXPECT(setrlimit(RLIMIT_NOFILE, &none) == 0);
        const pmc::counts counts =
            counts_over(pmc::event_set{"alignment-faults,page-faults"}, [] { take_faults(5); });
        EXPECT(is_refused(counts["alignment-faults"], "RLIMIT_NOFILE"));
        EXPECT(counts["page-faults"].source() == source::rusage);
        EXPECT(counts["page-faults"].value() >= 5U);
    }));
}

TEST_CASE("descriptors close on exec, and none outlives its set") {
    SKIP_UNLESS(support::has_perf());
    const int before = open_descriptors();
    const int inheritable = before - open_descriptors(FD_CLOEXEC);
    {
        const pmc::event_set set{"cycles,instructions:D,page-faults,{minor-faults,task-clock}"};
        CHECK(open_descriptors() > before);
        CHECK(open_descriptors() - open_descriptors(FD_CLOEXEC) == inheritable);
    }
    CHECK(open_descriptors() == before);
}

TEST_CASE("readings that do not belong together give no value") {
    const pmc::event_set set{"page-faults"};
    const pmc::event_set other{"page-faults"};
    const pmc::group<pmc::page_faults> group;
    const pmc::group<pmc::page_faults> other_group;
    const pmc::reading start = set.read();
    const auto group_start = group.read();
    take_faults(3);
    const char* const reason = "subtract as `end - start`";
    CHECK(is_refused((start - set.read())["page-faults"], reason));
    CHECK(is_refused((other.read() - start)["page-faults"], reason));
    CHECK(is_refused((set.read() - pmc::reading{})["page-faults"], reason));
    CHECK(is_refused((group_start - group.read()).get<pmc::page_faults>(), reason));
    CHECK(is_refused((other_group.read() - group_start).get<pmc::page_faults>(), reason));
}

TEST_CASE("a reversed interval in which nothing ran is not an exact 0") {
    scripted_machine kernel;
    const pmc::group<pmc::instructions> group;
    kernel.hold_counters(kernel.counters);
    const auto start = group.read();
    kernel.pass_seconds(1);
    CHECK(is_refused((start - group.read()).get<pmc::instructions>(), "end - start"));
}

TEST_CASE("a reading outlives its set, however many events it has") {
    scripted_machine kernel;
    kernel.counters = 64;
    std::string events;
    for (int config = 10; config < 74; ++config) events += "r" + std::to_string(config) + ",";
    std::optional<pmc::event_set> set{events};
    const pmc::reading start = set->read();
    kernel.work(1);
    const pmc::reading end = set->read();
    set.reset();
    CHECK(exact_value((end - start)["r10"]) == 0x11);
    CHECK(exact_value((end - start)["r73"]) == 0x74);
}

} // namespace refusal_test
