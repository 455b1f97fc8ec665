// Snapshots made by hand, so that every figure in a report is known beforehand.
#pragma once

#include <pmc/detail/report/report.inl>
#include <pmc/detail/snapshot/tally.hpp>

#include <string>
#include <vector>

namespace samples {

using namespace pmc::detail;

inline event hardware(const char* name, u64 config, event_role role = event_role::none) {
    event made;
    made.name = name;
    made.kind = event_kind::hardware;
    made.role = role;
    if (role == event_role::cycles) made.measures = quantity::cycles;
    if (role == event_role::instructions) made.measures = quantity::instructions;
    made.encodings[0].config = config;
    return made;
}

inline event software(const char* name, u64 config, event_role role) {
    event made = hardware(name, config, role);
    made.kind = event_kind::software;
    made.encodings[0].type = pmc::detail::abi::type_software;
    return made;
}

inline event page_faults(const char* name = "page-faults") {
    return software(name, 2, event_role::page_faults);
}

inline std::vector<event> default_events() {
    std::vector<event> events = {hardware("cycles", 0, event_role::cycles),
                                 hardware("instructions", 1, event_role::instructions),
                                 hardware("branch-misses", 5),
                                 hardware("cache-misses", 3),
                                 software("task-clock", 1, event_role::task_clock),
                                 page_faults(),
                                 software("context-switches", 3, event_role::context_switches)};
    for (event& counted : events) counted.is_default = true;
    return events;
}

inline constexpr const char* no_pmu = "no PMU: the kernel sees no hardware counters, as in most "
                                      "virtual machines; run on bare metal";

/// No rows yet. wall-time follows the given events.
inline profile_data empty(std::vector<event> events, bool has_pmu = true) {
    events.push_back(hardware("wall-time", 0, event_role::wall_time));
    events.back().kind = event_kind::wall_clock;
    profile_data data;
    data.machine.cpu = "Sample CPU";
    data.machine.arch = "x86_64";
    data.machine.kernel = "6.1";
    data.process_id = 77;
    for (const event& counted : events) {
        event_status status{pmc::source::user_page, ""};
        if (counted.kind == event_kind::wall_clock) status.source = pmc::source::clock;
        if (counted.kind == event_kind::software) status.source = pmc::source::ring;
        if (counted.kind == event_kind::hardware && !has_pmu) status = {pmc::source::none, no_pmu};
        data.statuses.push_back(status);
    }
    event_list list;
    list.events.assign(events.begin(), events.end());
    data.list = std::make_shared<event_list>(list);
    return data;
}

inline u32 add_row(profile_data& data, u32 parent, const std::string& name) {
    path_row& row = data.rows.emplace_back();
    row.parent = parent;
    row.name = name;
    row.threads = 1;
    row.tallies.resize(data.statuses.size());
    return static_cast<u32>(data.rows.size() - 1);
}

/// One call with a value for each event. Children's calls are added before their parent's.
inline void add_call(profile_data& data, u32 at, const std::vector<u64>& values) {
    path_row& row = data.rows[at];
    ++row.calls;
    for (size_t index = 0; index < values.size(); ++index) {
        const u64 value = values[index];
        tally call;
        call.unmeasured_calls = 1;
        if (data.statuses[index].source != pmc::source::none) {
            const count_sums all{value, values.back(), 0};
            call = {all, all, 0, 1, 0, {value, value, bucket_of(value), {1}}};
        }
        merge(row.tallies[index], call);
        if (row.parent != no_parent)
            data.rows[row.parent].tallies[index].self.count -= call.total.count;
    }
}

/// A scope with one call, in which every event counts `value`.
inline u32 add_scope(profile_data& data, u32 parent, const std::string& name, u64 value) {
    const u32 at = add_row(data, parent, name);
    add_call(data, at, std::vector<u64>(data.statuses.size(), value));
    return at;
}

/// Gives all rows to one thread name.
inline void name_thread(profile_data& data, const std::string& name) {
    data.by_thread = hidden_vector<thread_rows>(1);
    data.by_thread[0].name = name;
    data.by_thread[0].threads = 1;
    data.by_thread[0].rows = data.rows;
    for (u32 at = 0; at < data.rows.size(); ++at) data.by_thread[0].merged.push_back(at);
}

/// Starts a trace that has one thread.
inline trace_data& start_trace(profile_data& data, int thread, const std::string& name,
                               u64 left_out) {
    data.trace.recorded = true;
    data.trace.left_out = left_out;
    data.trace.threads.emplace_back().id = thread;
    data.trace.threads.back().name = name;
    return data.trace;
}

/// The default events in a program whose `main` is still open.
inline profile_data service(bool has_pmu) {
    profile_data data = empty(default_events(), has_pmu);
    const u32 outer = add_row(data, no_parent, "main");
    const u32 request = add_row(data, outer, "request");
    const u32 parse = add_row(data, request, "parse");
    const u32 reply = add_row(data, request, "write_reply");
    const auto cost = [](u64 time, u64 faults) -> std::vector<u64> {
        return {3 * time, 6 * time, time / 100, time / 1000, time, faults, faults / 4, time};
    };
    for (u64 call = 1; call <= 100; ++call) {
        add_call(data, parse, cost(1000 * call, 4));
        add_call(data, reply, cost(20000, 0));
        add_call(data, request, cost(1000 * call + 25000, 5));
    }
    for (tally& counted : data.rows[outer].tallies) counted = {};
    name_thread(data, "worker");
    return data;
}

/// Two calls of a task, of which the slower is tagged, and a scope inside that has items.
inline profile_data requests() {
    profile_data data = empty({page_faults()});
    const u32 request = add_row(data, no_parent, "request");
    const u32 parse = add_row(data, request, "parse");
    for (const u64 latency : {3'000'000U, 9'000'000U}) {
        add_call(data, parse, {5, 1'000'000});
        add_call(data, request, {6, 1'500'000});
        merge(data.rows[request].latency, {latency, latency, bucket_of(latency), {1}});
        data.rows[request].latency_sum += latency;
    }
    data.rows[parse].sums[path_sum::items] = 4000;
    data.rows[request].slowest = {{17, "pool", 900, 9'000'000, {6, 1'500'000}},
                                  {{}, "io", 100, 3'000'000, {no_trace_value, 1'500'000}}};
    data.rows[parse].dropped = 3;
    data.rows[parse].dropped_by_cause.resize(drop_causes);
    data.rows[parse].dropped_by_cause[static_cast<size_t>(drop_cause::other_thread)] = 2;
    data.rows[parse].dropped_by_cause[static_cast<size_t>(drop_cause::exit)] = 1;
    name_thread(data, "pool");

    trace_data& trace = start_trace(data, 78, "pool", 0);
    trace.threads.push_back({79, "io"});
    trace.slices = {{request, 0, 1000, 500, 1},
                    {request, 0, 2000, 500, 2},
                    {parse, 0, 5000, 100},
                    {request, 0, 5000, 500, 1},
                    {request, 1, 3000, 500, 1}};
    trace.values.resize(2 * trace.slices.size());
    return data;
}

/// The service, sampled every 10 us of CPU time. Half of write_reply's time has no samples.
inline profile_data sampled_service() {
    profile_data data = service(false);
    data.sampling = {"cpu-clock", event_role::cpu_clock, 10'000, 0, 0};
    data.rows[2].functions = {{"lexer::scan()", 404}, {"odd;name\n<b>", 101}};
    data.rows[3].functions = {{"format", 40}, {"a", 30}, {"b", 10}, {"c", 8},
                              {"d", 6},       {"e", 3},  {"f", 2}};
    return data;
}

/// Gives a row the samples of one stack, whose names go from the outermost caller to the function.
inline void add_samples(profile_data& data, u32 row, const std::vector<std::string>& stack,
                        u64 samples) {
    sampling_summary& sampling = data.sampling;
    u32 frame = no_caller;
    for (const std::string& name : stack) {
        sampling.frames.push_back({1, 0x1000 + sampling.frames.size(), 0, 0, frame,
                                   static_cast<u32>(sampling.names.size()), 0});
        sampling.names.push_back(name);
        frame = static_cast<u32>(sampling.frames.size() - 1);
    }
    sampling.frames[frame].samples = sampling.frames[frame].squares = samples;
    auto& functions = data.rows[row].functions;
    size_t at = 0;
    while (at < functions.size() && functions[at].name != stack.back()) ++at;
    if (at == functions.size()) functions.push_back({stack.back()});
    functions[at].frames.push_back(frame);
    add_up_functions(functions, data.rows[row].basis, sampling);
}

/// The service with callers, and with a fifth of parse's 5.05 ms in the kernel.
inline profile_data sampled_with_callers() {
    profile_data data = service(false);
    data.sampling = {"cpu-clock", event_role::cpu_clock, 10'000, 0, 0, true};
    data.rows[2].basis.count = 5'050'000;
    add_samples(data, 2, {"parse()", "lexer::reset()", "memset"}, 102);
    add_samples(data, 2, {"parse()", "lexer::reset()", "memset"}, 100);
    add_samples(data, 2, {"parse()", "tree::grow()", "memset"}, 101);
    add_samples(data, 2, {"parse()"}, 101);
    return data;
}

/// A tree of `paths` rows, `fan` children to a parent, in which later leaves weigh more.
inline profile_data large(u32 paths, u32 fan) {
    profile_data data = empty(default_events(), false);
    u32 levels = 1;
    for (u32 room = fan; room < paths; room = room * fan + fan) ++levels;
    const auto grow = [&](const auto& again, u32 parent, u32 level) -> u64 {
        u64 all = 0;
        for (u32 child = 0; child < fan && level < levels && data.rows.size() < paths; ++child) {
            const u32 at = add_row(data, parent, "step_" + std::to_string(data.rows.size()));
            const u64 value = 1000 + u64{at} * child * child + again(again, at, level + 1);
            add_call(data, at, std::vector<u64>(data.statuses.size(), value));
            all += value;
        }
        return all;
    };
    grow(grow, no_parent, 0);
    name_thread(data, "main");
    return data;
}

} // namespace samples
