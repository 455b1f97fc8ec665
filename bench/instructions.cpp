// Instructions executed for an empty region, the kernel's included. For the emulated machine,
// whose clock advances 2 ns with each instruction.
#include "raw_group.hpp"

#include <pmc/detail/os/usage.hpp>
#include <pmc/pmc.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace {

constexpr int calls = 3840; // enough to fill the log twenty times, so that the fold is included

/// The least of several rounds, since some contain a timer interrupt.
template <class Region>
[[gnu::noinline]] double instructions_in(const Region& region) {
    auto least = std::chrono::nanoseconds::max();
    for (int round = 0; round < 5; ++round) {
        const auto start = std::chrono::steady_clock::now();
        for (int call = 0; call < calls; ++call) region();
        least = std::min(least, std::chrono::steady_clock::now() - start);
    }
    return static_cast<double>(least.count()) / 2 / calls;
}

template <class Region>
double print(const char* what, const Region& region, double compared_with = 0) {
    const double found =
        instructions_in(region) - instructions_in([] { pmc::detail::compiler_barrier(); });
    std::printf("%-46s %6.0f instructions", what, found);
    if (compared_with != 0) std::printf(" = %.2f x raw read() pair", found / compared_with);
    std::printf("\n");
    return found;
}

void count_scopes(const char* events, const char* read = "") {
    pmc::options options;
    options.events = events;
    options.read = read;
    options.output = "none";
    pmc::configure(options);
}

void print_plain_scope(const char* what, double raw = 0) {
    print(
        what, [] { PMC_SCOPE("empty"); }, raw);
}

/// What the scopes add to `work`, which takes std::true_type to run with them.
template <class Work>
void print_added(const char* what, int scopes, const Work& work) {
    const double with = instructions_in([&] { work(std::true_type{}); });
    const double without = instructions_in([&] { work(std::false_type{}); });
    std::printf("%-46s %6.0f instructions\n", what, (with - without) / scopes);
}

template <class WithScopes, class Work>
[[gnu::always_inline]] inline void in_scope(WithScopes, const Work& work) {
    if constexpr (WithScopes::value) {
        PMC_SCOPE("work");
        work();
    } else {
        work();
    }
}

template <class WithScopes>
[[gnu::noinline]] void recurse(WithScopes scopes, int levels) {
    in_scope(scopes, [&] {
        if (levels > 1) recurse(scopes, levels - 1);
        pmc::keep(levels);
    });
}

/// The one call that finds the log full folds all of it.
template <class Region>
void print_longest(const char* what, const Region& region) {
    auto least = std::chrono::nanoseconds::max();
    for (int round = 0; round < 20; ++round) {
        std::chrono::nanoseconds longest{};
        for (int call = 0; call < 256; ++call) {
            const auto start = std::chrono::steady_clock::now();
            region();
            longest = std::max(longest, std::chrono::steady_clock::now() - start);
        }
        least = std::min(least, longest);
    }
    std::printf("%-46s %6.0f instructions\n", what, static_cast<double>(least.count()) / 2);
}

template <class Region>
void print_each(const char* what, int scopes, const Region& region) {
    const double empty = instructions_in([] { pmc::detail::compiler_barrier(); });
    std::printf("%-46s %6.0f instructions\n", what, (instructions_in(region) - empty) / scopes);
}

void tree_of_seven() {
    PMC_SCOPE("request");
    {
        PMC_SCOPE("parse");
        { PMC_SCOPE("header"); }
        PMC_SCOPE("body");
    }
    PMC_SCOPE("respond");
    { PMC_SCOPE("render"); }
    PMC_SCOPE("send");
}

void print_tree(const char* what) { print_each(what, 7, tree_of_seven); }

void print_shapes() {
    print_each("  nested, for each of two", 2, [] {
        PMC_SCOPE("outer");
        PMC_SCOPE("inner");
    });
    print_each("  siblings, for each of two", 2, [] {
        { PMC_SCOPE("first"); }
        PMC_SCOPE("second");
    });
    print_added("  recursive, for each of four", 4, [](auto scopes) { recurse(scopes, 4); });
    print_tree("  in a tree, for each of seven");
    // Enough calls for the measured ones to fill the log.
    print_added("PMC_SCOPE_EVERY, n = 200", 200, [](auto with_scopes) {
        for (int call = 0; call < 200; ++call) {
            if constexpr (with_scopes) {
                PMC_SCOPE_EVERY("rare", 200);
                pmc::keep(call);
            } else {
                pmc::keep(call);
            }
        }
    });
}

void print_unusual_scopes() {
    print_longest("  the longest pause, in nested scopes", [] {
        PMC_SCOPE("outer");
        PMC_SCOPE("inner");
    });
    int turn = 0;
    print_added("  each with a new maximum", 1, [&](auto scopes) {
        if (turn == 0) pmc::reset();
        turn = (turn + 1) % calls;
        in_scope(scopes, [&] {
            for (int step = 0; step < (turn + calls - 1) % calls; ++step) pmc::keep(step);
        });
    });
    print_added("  around a page fault", 1,
                [](auto scopes) { in_scope(scopes, pmc::detail::take_one_page_fault); });
    const std::string name(20, 'n');
    print("  with a run-time name of 20 bytes", [&] { const pmc::scope named{name}; });
    print("  with add_items", [] {
        PMC_SCOPE("items");
        pmc::add_items(3);
    });
    print("  with tag_call", [] {
        PMC_SCOPE("tagged");
        pmc::tag_call(3);
    });
    const pmc::task request{"request"};
    print("stretch of a task", [&] { const auto running = request.run(); });
    {
        PMC_SCOPE("worker");
        print("  inside a scope", [&] { const auto running = request.run(); });
    }
    auto running = request.run();
    print("suspending it and resuming", [&] { const auto away = running.suspend(); });
    print("task with one stretch", [] { const auto once = pmc::task{"short"}.run(); });
}

double print_raw_pair() {
    const raw_group group{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES};
    return print("raw read() pair", [&] { return group.read() && group.read(); });
}

void print_group_pair(double raw) {
    const pmc::group<pmc::instructions, pmc::cycles> group;
    const auto read_twice = [&] {
        const auto start = group.read();
        const auto counts = group.read() - start;
        pmc::keep(counts.get<pmc::instructions>().value());
        pmc::keep(counts.get<pmc::cycles>().value());
    };
    print("group<instructions, cycles>, both values", read_twice, raw);
}

} // namespace

int main() {
    const double raw = print_raw_pair();
    print_group_pair(raw);
    count_scopes("instructions,cycles");
    print_plain_scope("scope, instructions and cycles", raw);
    print_shapes();
    print_unusual_scopes();
    const char* const lists[] = {"instructions", "instructions,cycles,r08",
                                 "instructions,cycles,r08,r11", "instructions,cycles,r08,r11,r03",
                                 "instructions,cycles,r08,r11,r03,r21,r23"};
    for (const char* events : lists) {
        count_scopes(events);
        print_tree(("tree, " + std::string{events}).c_str());
    }
    count_scopes("");
    print_tree("tree, the default events");
    count_scopes("instructions,cycles,r08,r11,task-clock,faults,cs");
    print_tree("tree, 4 registers and the ring");
    count_scopes("instructions,cycles", "syscall");
    print_plain_scope("scope, instructions and cycles by read()", raw);
    count_scopes("off");
    print_plain_scope("scope, off");
}
