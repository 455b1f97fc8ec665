// A snapshot as plain data. It holds raw sums, which never decrease; scaling comes later.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/base/integers.hpp>
#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/system_files.hpp>
#include <pmc/detail/snapshot/buckets.hpp>
#include <pmc/detail/snapshot/samples.hpp>
#include <pmc/profile.hpp>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

PMC_DETAIL_BEGIN

/// Why a call could not be counted.
enum class drop_cause : u8 {
    none,
    other_thread,
    thread_ended,
    out_of_order,
    abandoned,
    suspended,
    exit,
    reset,
    descriptors_closed,
    stepped,
    translation_ended,
    clock_reset,
    interrupted,
    unrecorded_stretch,
    other_counters,
};

struct drop_cause_text {
    const char* key;    // in JSON
    const char* phrase; // completes "dropped because"
};

/// In the order of drop_cause.
inline constexpr drop_cause_text drop_cause_texts[] = {
    {"", ""},
    {"other_thread", "they ended on another thread; a pmc::task can move between threads"},
    {"thread_ended", "their thread ended first"},
    {"out_of_order", "a scope around them ended first, as after longjmp or a switch of fibers"},
    {"abandoned", "longjmp or a switch of fibers left them"},
    {"suspended", "their coroutine was suspended while other code ran; a pmc::task can suspend"},
    {"exit", "the program exited inside them"},
    {"reset", "reset() or configure() ran while they were open"},
    {"descriptors_closed", "the program closed pmc's descriptors while they were open"},
    {"stepped", "measure or check counted in software (single-stepping or translation) inside "
                "them or around them"},
    {"translation_ended", "PMC_READ=step could not follow their thread through a measurement, a "
                          "scope in a signal handler or code that cannot be translated"},
    {"clock_reset", "the clock was reset while they were open, as a suspend can do"},
    {"interrupted", "a signal handler jumped out of pmc while they were open"},
    {"unrecorded_stretch", "they were tasks, and a stretch could not be recorded"},
    {"other_counters", "their task resumed on a thread that counts in another way"},
};

inline constexpr size_t drop_causes = sizeof drop_cause_texts / sizeof(drop_cause_text);
static_assert(drop_causes == static_cast<size_t>(drop_cause::other_counters) + 1);

/// The values of the calls that were fully covered. Empty if `buckets` is.
struct distribution {
    u64 min = 0;
    u64 max = 0;
    size_t first_bucket = 0;
    std::vector<u64> buckets;
};

struct count_sums {
    u64 count = 0;
    u64 running = 0;          // nanoseconds during which the event was counted
    u64 missed = 0;           // nanoseconds during which it waited for a counter
    bool is_estimate = false; // PMC_SCOPE_EVERY has a part in it
};

/// One event on one path.
struct tally {
    count_sums total;
    count_sums self;
    u64 correction = 0;       // pmc's own cost, already taken out of total.count
    u64 measured_calls = 0;   // outermost calls that are in the sums
    u64 unmeasured_calls = 0; // outermost calls that ended while the event had no source
    distribution values;
    u64 estimated_calls = 0; // those of measured_calls for which other calls stand in
};

/// What a path adds up besides its calls and events. A new sum needs a row in the table below, and
/// code that adds to it. Merging, differences, transfer and the formats loop over the table.
enum class path_sum : u8 { items, estimated_calls };

struct path_sum_name {
    const char* key;         // in JSON, CSV and Prometheus
    const char* heading;     // in the table; null to leave it out
    const char* noun;        // on the page, for one of them
    const char* description; // for Prometheus
};

/// In the order of path_sum.
inline constexpr path_sum_name path_sum_names[] = {
    {"items", "items", "item", "Items of work that the scope's calls have done."},
    {"estimated_calls", nullptr, "estimated call",
     "Calls of the scope that PMC_SCOPE_EVERY passed over, and estimated from the others."},
};

struct path_sums {
    static constexpr size_t size = std::size(path_sum_names);
    u64 values[size] = {};

    u64& operator[](path_sum which) noexcept { return values[static_cast<size_t>(which)]; }
    u64 operator[](path_sum which) const noexcept { return values[static_cast<size_t>(which)]; }

    void add(const path_sums& more, u64 times = 1) noexcept {
        for (size_t at = 0; at < size; ++at) values[at] += more.values[at] * times;
    }
};

inline constexpr u32 no_parent = ~u32{0};

/// Stands for one call's count where that is not exact.
inline constexpr u64 no_trace_value = largest_u64;

inline constexpr size_t max_slow_calls = 3; // for each path

/// What the calls of one scope cost, directly inside a slow call.
struct inner_scope {
    std::string name;
    u64 calls = 0;
    std::vector<u64> values; // one for each event, or no_trace_value
};

/// One of a path's slowest calls, by wall-time or, for a task, by latency.
struct slow_call {
    std::optional<u64> tag;
    std::string thread;                  // its name; for a task, of the thread that it ended on
    u64 start = 0;                       // nanoseconds since pmc started in this process
    u64 duration = 0;                    // what it is ranked by
    std::vector<u64> values;             // one for each event, or no_trace_value
    hidden_vector<inner_scope> inside{}; // only for a task or a root scope
    u64 interval = 0;                    // that it ended in; see profile_data::interval
};

/// The calls of a path that have begun and not ended. A recursion is one call.
struct open_summary {
    u64 calls = 0;
    u64 longest = 0; // nanoseconds since the oldest began

    void add(const open_summary& more) noexcept {
        calls += more.calls;
        longest = std::max(longest, more.longest);
    }
};

struct path_row {
    u32 parent = no_parent; // an earlier row
    std::string name;
    u64 calls = 0;           // ended calls, recursive ones included; 0 while the first is open
    u64 recursive_calls = 0; // calls that count as part of an outer one of the same name
    u64 dropped = 0;         // calls that could not be counted; not among `calls`
    u64 threads = 0;
    hidden_vector<tally> tallies; // one for each event

    std::vector<u64> dropped_by_cause; // indexed by drop_cause; empty if none was dropped
    path_sums sums;                    // of the calls that have ended
    hidden_vector<slow_call> slowest;  // the slowest first
    distribution latency;              // from a task's beginning to its end; empty for a scope
    std::string qualified_name; // for PMC_FUNCTION: the name that a later snapshot may give it

    /// The samples taken while this path was the innermost, most first. Only in profile_data::rows.
    hidden_vector<function_samples> functions;
    sample_basis basis;

    open_summary open;                   // in a difference, as of the later snapshot
    u64 latency_sum = 0;                 // of the calls in `latency`
    hidden_vector<slow_call> runners_up; // those that may be the slowest of a difference
};

/// Among one thread's rows, a task's may have stretches although no call ended there.
inline bool has_counts(const path_row& row) noexcept {
    return row.calls != 0 || (!row.tallies.empty() &&
                              row.tallies[0].measured_calls + row.tallies[0].unmeasured_calls != 0);
}

inline void add_slow_call(path_row& row, slow_call call) {
    for (slow_call& kept : row.slowest)
        if (kept.duration < call.duration) std::swap(kept, call);
    (row.slowest.size() < max_slow_calls ? row.slowest : row.runners_up).push_back(std::move(call));
}

/// Whether PMC_SCOPE_EVERY has a part in the row's calls, totals and sums.
inline bool is_estimated(const path_row& row) noexcept {
    return !row.tallies.empty() && row.tallies[0].total.is_estimate;
}

/// All threads that have one name.
struct thread_rows {
    std::string name;
    u64 threads = 0;
    hidden_vector<path_row> rows; // parents first
    std::vector<u32> merged;      // for each row, the same path in profile_data::rows
};

struct event_status {
    pmc::source source = pmc::source::none; // none if no thread could count the event
    std::string reason;         // why some or all calls went unmeasured; empty if none did
    bool never_moved = false;   // a hardware counter that is still at 0 on every thread
    bool on_some_cores = false; // its running time is that on the core types which have it
};

/// Calls that belong to no row.
struct unrecorded_calls {
    u64 over_path_limit = 0;
    u64 over_depth_limit = 0;
    u64 reentrant = 0; // began while pmc itself was running, as in a signal handler
    u64 out_of_memory = 0;
    u64 lost_logs = 0; // not calls: how often a signal handler never returned to a fold
};

struct trace_slice {
    u32 row = 0;    // in profile_data::rows
    u32 thread = 0; // in trace_data::threads
    u64 start = 0;  // nanoseconds, uncorrected so that slices nest
    u64 duration = 0;
    u64 task = 0; // the stretches of one task share a number; 0 for a scope
    std::optional<u64> tag{};
};

struct trace_thread {
    int id = 0;
    std::string name;
};

struct trace_data {
    bool recorded = false;
    u64 left_out = 0; // calls that later ones have pushed out
    hidden_vector<trace_thread> threads;
    hidden_vector<trace_slice> slices; // each thread's in the order they ended
    std::vector<u64> values;           // one for each slice and event, slice by slice
};

inline constexpr size_t max_paths = 65536;
inline constexpr size_t max_depth = 256;

struct profile_data {
    machine_description machine;
    int process_id = 0;
    bool has_started_threads = false; // with or without scopes
    u64 generation = 0; // changes when counts are forgotten: reset(), configure(), fork
    u64 taken_at = 0;   // on the clock of trace_slice::start

    std::shared_ptr<const event_list> list; // null in an empty profile
    hidden_vector<event_status> statuses;   // one for each event

    hidden_vector<path_row> rows; // depth first, siblings in order of first use
    hidden_vector<thread_rows> by_thread;
    unrecorded_calls unrecorded;
    std::vector<std::string> notes; // whole sentences: limits reached, settings not understood
    trace_data trace;
    sampling_summary sampling;
    u64 cpu_time = 0; // of the whole process, since counts were last forgotten; 0 if unknown
    u64 time_without_scopes = 0; // the part of that on started threads which have had no scope
    u64 time_of_children = 0;    // the CPU time of child processes that were waited for meanwhile
    u64 interval = 0; // each snapshot begins the next, and this is the number of that one

    u64 started = 0;          // when the counts begin, in Unix nanoseconds; 0 if unknown
    u64 ended = 0;            // when they end
    bool is_interval = false; // of PMC_REPORT_EVERY
    std::string labels;       // PMC_LABELS
};

/// With PMC_READ=step the threads run a slower copy of their code, so times are not the program's.
inline bool ran_translated(const profile_data& data) noexcept {
    for (const event_status& status : data.statuses)
        if (status.source == source::step) return true;
    return false;
}

inline profile make_profile(profile_data data) {
    return profile{make_hidden_shared<const profile_data>(std::move(data))};
}

inline const profile_data& data_of(const profile& snapshot) noexcept {
    static const profile_data empty;
    const profile_data* data = shared_data_of(snapshot);
    return data != nullptr ? *data : empty;
}

/// The index of a path's row, or the number of rows if it has none.
template <class Names>
size_t find_row(const profile_data& data, const Names& path) noexcept {
    auto name = path.begin();
    u32 parent = no_parent;
    for (u32 index = 0; index < data.rows.size() && name != path.end(); ++index) {
        const path_row& row = data.rows[index];
        if (row.parent != parent || row.name != *name) continue;
        if (++name == path.end()) return index;
        parent = index;
    }
    return data.rows.size();
}

PMC_DETAIL_END
