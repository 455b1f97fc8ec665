#include "helpers.hpp"

#include <limits>

namespace metrics_test {

using namespace helpers;
using doctest::Approx;

constexpr double absent = -1;

double metric_of(const char* name, const event_list& list, std::vector<metric_input> inputs) {
    inputs.resize(list.events.size());
    for (const metric_value& found : compute_metrics(list, inputs.data()))
        if (found.definition == find_metric(name)) return found.value;
    return absent;
}

/// A metric from exact counts, given in the order of the list's events.
double metric(const char* name, const char* text, std::initializer_list<double> counts) {
    std::vector<metric_input> inputs;
    for (const double count : counts) inputs.push_back({true, count, 0, 0});
    return metric_of(name, parse_events(text), inputs);
}

std::string affinities(const char* text) {
    std::string out;
    for (const event& listed : parse_events(text).events)
        out += listed.affinity < 0 ? '-' : static_cast<char>('a' + listed.affinity);
    out.pop_back();
    return out;
}

TEST_CASE("formulas") {
    const trees::machine tree{trees::intel};
    CHECK(metric("GHz", "cycles,task-clock", {3000, 1000}) == 3);
    CHECK(metric("cpu_utilisation", "cpu-clock", {250, 1000}) == 0.25);
    CHECK(metric("unhalted", "ref-cycles,msr/tsc/", {900, 1000}) == 0.9);
    CHECK(metric("aperf-mperf", "msr/aperf/,msr/event=2/", {1500, 1000}) == 1.5);
    CHECK(metric("branch-miss-rate", "branch-misses,branches", {5, 100}) == 0.05);
    CHECK(metric("cache-miss-rate", "cache-references,cache-misses", {100, 0}) == 0);
    CHECK(metric("l1d-miss-rate", "l1d-misses,L1-dcache-loads", {10, 100}) == 0.1);
    CHECK(metric("llc-mpki", "LLC-load-misses,instructions", {6, 2000}) == Approx(3));

    const char* text = "cycles,cycles-t,cycles-ct,tx-start,el-start";
    CHECK(metric("transactional-cycles", text, {1000, 400, 300, 8, 2}) == 0.4);
    CHECK(metric("aborted-cycles", text, {1000, 400, 300, 8, 2}) == 0.1);
    CHECK(metric("aborted-cycles", text, {1000, 400, 401, 8, 2}) == 0);
    CHECK(metric("cycles-per-transaction", text, {1000, 400, 300, 8, 2}) == 50);
    CHECK(metric("cycles-per-elision", text, {1000, 400, 300, 8, 2}) == 200);
}

TEST_CASE("top-down level 1 before Ice Lake applies the events' scales") {
    const trees::machine tree{trees::intel};
    REQUIRE(outline("topdown") == "topdown-total-slots topdown-slots-retired topdown-slots-issued "
                                  "topdown-recovery-bubbles topdown-fetch-bubbles");
    const auto share = [](const char* name) {
        return metric(name, "topdown", {250, 400, 450, 10, 200});
    };
    CHECK(share("retiring") == 0.4);
    CHECK(share("bad-speculation") == 0.09);
    CHECK(share("frontend-bound") == 0.2);
    CHECK(share("backend-bound") == 0.31);
    CHECK(affinities("topdown") == "aaaaa");
}

TEST_CASE("top-down level 1 from the packed fractions") {
    const trees::machine tree{trees::hybrid};
    CHECK(metric("retiring", "TopdownL1", {1001, 400, 100, 200, 300}) == 0.4);
    CHECK(metric("backend-bound", "r8300,r8200,r8100,r8000", {1001, 300, 200, 100, 400}) == 0.3);
}

TEST_CASE("inputs are found by what they are") {
    const trees::machine tree{trees::intel};
    CHECK(metric("ipc", "instructions,cs,cpu-cycles", {200, 7, 100}) == 2);
    CHECK(metric("ipc", "r3c,cpu/event=0xc0,name=work/", {100, 200}) == 2);
    CHECK(metric("ipc", "cpu/event=1,name=cycles/,instructions", {100, 200}) == absent);
    CHECK(metric("ipc", "cpu/cpu-cycles,cmask=1/,instructions", {100, 200}) == absent);
    CHECK(metric("ipc", "cycles:k,instructions", {100, 200}) == absent);
    CHECK(metric("ipc", "cycles:k,instructions:u,cycles", {1, 200, 100}) == 2);
    CHECK(find_metric("cycles") == nullptr);
}

TEST_CASE("inputs are on the same core types") {
    const trees::machine tree{trees::hybrid};
    CHECK(metric("ipc", "cpu_atom/cycles/,cpu_atom/instructions/", {100, 200}) == 2);
    CHECK(metric("ipc", "cpu_core/cycles/,cpu_atom/instructions/", {100, 200}) == absent);
    CHECK(metric("ipc", "cpu_core/cycles/,instructions", {100, 200}) == absent);
    CHECK(metric("ghz", "cpu_core/cycles/,task-clock", {100, 200}) == absent);
    CHECK(metric("ghz", "cycles,task-clock", {100, 200}) == 0.5);
}

TEST_CASE("inputs have values that cover the same time") {
    const trees::machine tree{""};
    const event_list list = parse_events("cycles,instructions,cycles");
    CHECK(metric_of("ipc", list, {{true, 1, 10, 5}, {true, 2, 10, 5}}) == 2);
    CHECK(metric_of("ipc", list, {{true, 1, 10, 5}, {true, 2, 10, 4}}) == absent);
    CHECK(metric_of("ipc", list, {{true, 1, 0, 0}, {true, 2, 10, 5}}) == absent);
    CHECK(metric_of("ipc", list, {{true, 1, 0, 0}, {false, 2, 0, 0}}) == absent);
    CHECK(metric_of("ipc", list, {{true, 1, 9, 3}, {true, 8, 9, 6}, {true, 2, 9, 6}}) == 4);
    const event_list levels = parse_events("{cycles,instructions}:u,{cycles,instructions}:k");
    CHECK(metric_of("ipc", levels, {{}, {}, {true, 1, 0, 0}, {true, 2, 0, 0}}) == absent);
}

TEST_CASE("no metric is NaN or infinite") {
    const trees::machine tree{""};
    using limits = std::numeric_limits<double>;
    CHECK(metric("ipc", "ipc", {0, 0}) == absent);
    CHECK(metric("ipc", "ipc", {0, 5}) == absent);
    CHECK(metric("ipc", "ipc", {1, limits::infinity()}) == absent);
    CHECK(metric("ipc", "ipc", {limits::quiet_NaN(), 1}) == absent);
}

TEST_CASE("a metric's name brings in the events that the list lacks") {
    const trees::machine tree{trees::amd};
    CHECK(outline("cs,IPC,faults") == "cs cycles instructions faults");
    CHECK(outline("ipc,ghz,cs,r76,ipc") == "instructions task-clock cs r76");
    CHECK(outline("cycles,ipc:k,ghz:k") == "cycles cycles:k instructions:k task-clock");
    CHECK(outline("cycles,{ipc,ghz}") == "cycles cycles{0 instructions{0 task-clock{0");
    CHECK(outline("cpu-utilization") == "task-clock");
    CHECK(outline("aperf-mperf,unhalted") == "!msr/mperf/ !msr/aperf/ msr/tsc/ ref-cycles");
    CHECK(outline("ipc:z") == "!cycles:z !instructions:z");
    CHECK(outline("cycles:z,ipc") == "!cycles:z cycles instructions");
    CHECK(outline("topdown") ==
          "!topdown-retiring !topdown-bad-spec !topdown-fe-bound !topdown-be-bound");

    const event_list list = parse_events("ipc,task-clock,transaction");
    CHECK(was_named(list, *find_metric("ipc")));
    CHECK(was_named(list, *find_metric("aborted-cycles")));
    CHECK(!was_named(list, *find_metric("ghz")));
}

TEST_CASE("every metric can be had from its name alone") {
    const trees::machine tree{trees::intel};
    for (const metric_definition& row : metric_table::rows) {
        const event_list list = parse_events(row.name);
        std::vector<metric_input> inputs;
        for (const event& listed : list.events) inputs.push_back({listed.error.empty(), 9, 0, 0});
        CHECK_MESSAGE(metric_of(row.name, list, inputs) >= 0, std::string{row.name});
    }
}

TEST_CASE("the inputs of a metric share an affinity") {
    const trees::machine tree{""};
    CHECK(affinities("cycles,branches,bus-cycles,instructions,task-clock") == "a--a-");
    CHECK(affinities("cycles,cycles:k,instructions:k,instructions") == "abba");
    CHECK(affinities("{cycles},instructions") == "--");
    // Misses per instruction would join all of these, but only does so when it is asked for.
    CHECK(affinities("ipc,branch-miss-rate,cache-miss-rate,l1d-miss-rate") == "aaaaeegg");
    CHECK(affinities("ipc,branch-miss-rate,cache-miss-rate,cache-mpki") == "aaccaa");
}

} // namespace metrics_test
