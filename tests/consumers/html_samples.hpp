// Snapshots in the shapes that the HTML report has to cope with.
#pragma once

#include "report/samples.hpp"

namespace samples {

/// A scope with one call of `value`, whose children are added by `inside`.
template <class Inside>
void add_around(profile_data& data, u32 parent, const std::string& name, u64 value, Inside inside) {
    const u32 at = add_row(data, parent, name);
    inside(at);
    add_call(data, at, std::vector<u64>(data.statuses.size(), value));
}

/// `reader` and `writer` both run `request` and its `parse`, and only `writer` runs `flush`.
inline profile_data two_threads() {
    const auto run = [](profile_data& data, u64 calls, u64 time) {
        for (u64 call = 1; call <= calls; ++call) {
            add_call(data, 1, {2, time * call});
            add_call(data, 0, {3, time * call + 500});
        }
    };
    profile_data all = empty({page_faults()});
    add_row(all, add_row(all, no_parent, "request"), "parse");
    profile_data reader = all;
    profile_data writer = all;
    for (profile_data* data : {&all, &reader}) run(*data, 300, 70);
    for (profile_data* data : {&all, &writer}) {
        run(*data, 200, 1100);
        add_scope(*data, no_parent, "flush", 40);
    }
    name_thread(reader, "reader");
    name_thread(writer, "writer");
    all.by_thread = {reader.by_thread[0], writer.by_thread[0]};
    all.by_thread[0].threads = 3;
    return all;
}

/// `shared` counted cycles and instructions for a quarter of the time, and `starved` never had a
/// counter for cache-misses.
inline profile_data multiplexed() {
    profile_data data =
        empty({hardware("cycles", 0, event_role::cycles),
               hardware("instructions", 1, event_role::instructions),
               software("task-clock", 1, event_role::task_clock), hardware("cache-misses", 3)});
    add_scope(data, no_parent, "counted", 6000);
    add_scope(data, no_parent, "shared", 500);
    add_scope(data, no_parent, "starved", 3000);
    for (const size_t index : {0U, 1U})
        data.rows[1].tallies[index] = {{500, 100, 300}, {500, 100, 300}, 0, 1, 0, {}};
    data.rows[2].tallies[3] = {{0, 0, 500}, {0, 0, 500}, 0, 1, 0, {}};
    name_thread(data, "main");
    return data;
}

/// Twelve events, and two paths of five levels that differ only in the nearest parent.
inline profile_data many_events() {
    std::vector<event> events = default_events();
    for (const char* name : {"L1-dcache-load-misses", "stalled-cycles-frontend", "dTLB-load-misses",
                             "LLC-store-misses"})
        events.push_back(hardware(name, 10 + events.size()));
    profile_data data = empty(events);
    const auto branch = [&](u32 parent, const char* name, u64 value) {
        add_around(data, parent, name, value + 1'000'000,
                   [&](u32 at) { add_scope(data, at, "allocate", value); });
    };
    add_around(data, no_parent, "application_main_event_loop", 990'000'000, [&](u32 first) {
        add_around(data, first, "dispatch_incoming_http_request", 980'000'000, [&](u32 second) {
            add_around(data, second, "execute_prepared_statement", 970'000'000, [&](u32 third) {
                branch(third, "scan_secondary_index", 600'000'000);
                branch(third, "sort_result_rows", 300'000'000);
            });
        });
    });
    name_thread(data, "main");
    return data;
}

/// Eight slivers beside one wide scope, and 2,000 equal scopes inside another.
inline profile_data crowded() {
    profile_data data = empty({page_faults()});
    add_around(data, no_parent, "few", 100'000, [&](u32 at) {
        add_scope(data, at, "wide", 98'000);
        for (u64 sliver = 1; sliver <= 8; ++sliver)
            add_scope(data, at, "sliver_" + std::to_string(sliver), 240 - sliver);
    });
    add_around(data, no_parent, "many", 20'000, [&](u32 at) {
        for (int equal = 0; equal < 2000; ++equal)
            add_scope(data, at, "equal_" + std::to_string(equal), 10);
    });
    name_thread(data, "main");
    return data;
}

/// 256 levels, each of which has a self of 10 but the last, which has 1,000.
inline profile_data deep(bool alternates) {
    profile_data data = empty({page_faults()});
    for (u32 level = 0; level < max_depth; ++level)
        add_row(data, level == 0 ? no_parent : level - 1,
                !alternates      ? "level_" + std::to_string(level + 1)
                : level % 2 == 0 ? "value"
                                 : "array");
    u64 total = 1000;
    for (u32 level = max_depth; level-- > 0; total += 10) add_call(data, level, {total, total});
    name_thread(data, "main");
    return data;
}

/// A task with items and slowest calls, and a scope inside it that was off the CPU half the
/// time. Both have samples.
inline profile_data server() {
    profile_data data = empty({software("task-clock", 1, event_role::task_clock), page_faults()});
    const u32 request = add_row(data, no_parent, "request");
    const u32 compress = add_row(data, request, "compress");
    for (int call = 0; call < 4; ++call) {
        add_call(data, compress, {200'000, 6, 400'000});
        add_call(data, request, {300'000, 8, 500'000});
    }
    path_row& task = data.rows[request];
    task.sums[path_sum::items] = 8000;
    for (const u64 latency : {900'000U, 900'000U, 900'000U, 9'000'000U})
        merge(task.latency, {latency, latency, bucket_of(latency), {1}});
    task.latency_sum = 11'700'000;
    task.slowest = {{largest_u64, "pool", 1'200'000, 9'000'000, {300'000, 8, 500'000}},
                    {0, "main", 2000, 900'000, {no_trace_value, 0, 500'000}},
                    {{}, "pool", 0, 900'000, {300'000, 8, 500'000}}};
    task.dropped = 2;
    task.dropped_by_cause.resize(drop_causes);
    task.dropped_by_cause[static_cast<size_t>(drop_cause::thread_ended)] = 2;
    name_thread(data, "pool");
    data.sampling = {"cpu-clock", event_role::cpu_clock, 20'000};
    data.rows[request].functions = {{"route(std::string const&)", 20}};
    data.rows[compress].functions = {{"deflate<true>()", 600}, {"/usr/lib/libz.so.1+0x4990", 194}};
    for (const char* rare : {"memcpy", "memset", "malloc"})
        data.rows[compress].functions.push_back({rare, 2});
    return data;
}

/// `serve` has one call that has ended and one that is running. `query`, inside it, mostly waits,
/// and has functions whose names differ only in the middle.
inline profile_data incident() {
    std::vector<event> events = {software("task-clock", 1, event_role::task_clock),
                                 software("blocked-time", 0, event_role::blocked_time),
                                 software("preempted-time", 0, event_role::preempted_time)};
    events[1].kind = events[2].kind = event_kind::off_cpu;
    profile_data data = empty(events);
    const u32 serve = add_row(data, no_parent, "serve");
    const u32 query = add_row(data, serve, "query");
    add_call(data, query, {19'000'000, 152'000'000, 19'000'000, 190'000'000});
    data.rows[serve].tallies.assign(data.statuses.size(), {});
    const std::vector<u64> ended = {1'870'000, 3'000'000, 0, 4'870'000};
    add_call(data, serve, ended);
    data.rows[serve].open = {1, 2'000'000'000};
    data.rows[serve].slowest = {{7, "main", 0, ended.back(), ended}};
    data.rows[serve].slowest[0].inside = {{"query", 2, {1'000'000, 3'000'000, 0, 4'000'000}}};
    name_thread(data, "main");
    data.sampling = {"cpu-clock", event_role::cpu_clock, 10'000};
    for (u64 at = 0; at < 30; ++at)
        data.rows[query].functions.push_back(
            {"std::_Hashtable<std::basic_string<char>, std::pair<const std::string, row_" +
                 std::to_string(at) + ">, std::allocator<char>>::find(const std::string&) const",
             100 - at});
    return data;
}

/// PMC_SCOPE_EVERY passed over most calls of `tiny`.
inline profile_data passed_over() {
    profile_data data = empty({page_faults()});
    path_row& tiny = data.rows[add_scope(data, no_parent, "tiny", 5)];
    tiny.calls = 100;
    tiny.sums[path_sum::estimated_calls] = 99;
    name_thread(data, "main");
    return data;
}

/// An empty profile for a name that is not known.
inline profile_data page_sample(const std::string& name) {
    if (name == "two-threads") return two_threads();
    if (name == "multiplexed") return multiplexed();
    if (name == "many-events") return many_events();
    if (name == "server") return server();
    if (name == "incident") return incident();
    if (name == "passed-over") return passed_over();
    if (name == "crowded") return crowded();
    if (name == "deep") return deep(false);
    if (name == "recursive") return deep(true);
    if (name == "no-scopes") return empty(default_events(), false);
    return {};
}

} // namespace samples
