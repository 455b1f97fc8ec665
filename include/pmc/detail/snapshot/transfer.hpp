// A snapshot as bytes, which is how it passes from the runtime's module to another. The two may
// have different C++ libraries, but they have the same version of process_table.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/os/process_table.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>

#include <cstring>
#include <type_traits>

PMC_DETAIL_BEGIN

/// Shows an archive the members of a type that holds strings or vectors. The bindings stop
/// compiling when a type gains a member that is not listed here.
#define PMC_DETAIL_MEMBERS(type, ...)                                                              \
    template <class Archive>                                                                       \
    void transfer(Archive& archive, struct type& value) {                                          \
        auto& [__VA_ARGS__] = value;                                                               \
        archive(__VA_ARGS__);                                                                      \
    }

PMC_DETAIL_MEMBERS(event, name, error, kind, role, absent, is_default, encodings, encoded,
                   native_codes, flags, highest_precision, sample_read, weak, needs_syscall, braces,
                   affinity, period, frequency, scale, unit, measures, own_modifiers, all_modifiers)
PMC_DETAIL_MEMBERS(own_metric, name, tokens)
PMC_DETAIL_MEMBERS(event_list, events, core_types, is_intel_hybrid, timekeeper, is_default, error,
                   named_metrics, own_metrics)
PMC_DETAIL_MEMBERS(machine_description, cpu, arch, release)
PMC_DETAIL_MEMBERS(distribution, min, max, first_bucket, buckets)
PMC_DETAIL_MEMBERS(tally, total, self, correction, measured_calls, unmeasured_calls, values,
                   estimated_calls)
PMC_DETAIL_MEMBERS(inner_scope, name, calls, values)
PMC_DETAIL_MEMBERS(slow_call, tag, thread, start, duration, values, inside, interval)
PMC_DETAIL_MEMBERS(function_samples, name, samples, frames)
PMC_DETAIL_MEMBERS(sampling_summary, event, role, period, lost, estimated, misses_kernel, has_gaps,
                   run, frames, modules, names)
PMC_DETAIL_MEMBERS(path_row, parent, name, calls, recursive_calls, dropped, threads, tallies,
                   dropped_by_cause, sums, slowest, latency, qualified_name, functions, basis, open,
                   latency_sum, runners_up)
PMC_DETAIL_MEMBERS(thread_rows, name, threads, rows, merged)
PMC_DETAIL_MEMBERS(event_status, from, reason, never_moved, on_some_cores)
PMC_DETAIL_MEMBERS(trace_thread, id, name)
PMC_DETAIL_MEMBERS(trace_data, recorded, left_out, threads, slices, values)
PMC_DETAIL_MEMBERS(profile_data, machine, process_id, has_started_threads, generation, taken_at,
                   list, statuses, rows, by_thread, unrecorded, notes, trace, sampling, cpu_time,
                   time_without_scopes, time_of_children, interval, started, ended, is_interval,
                   labels)
#undef PMC_DETAIL_MEMBERS

class byte_writer {
public:
    std::string bytes;

    template <class... Values>
    void operator()(const Values&... values) {
        (put(values), ...);
    }

private:
    template <class Value>
    void put(const Value& value) {
        if constexpr (std::is_trivially_copyable_v<Value>)
            bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
        else
            transfer(*this, const_cast<Value&>(value));
    }

    void put(const std::string& text) {
        put(text.size());
        bytes += text;
    }

    template <class Element, class Allocator>
    void put(const std::vector<Element, Allocator>& elements) {
        put(elements.size());
        for (const Element& element : elements) put(element);
    }

    template <class Value>
    void put(const std::shared_ptr<const Value>& pointer) {
        put(pointer != nullptr);
        if (pointer) put(*pointer);
    }
};

/// Reads what a byte_writer wrote, and trusts it.
class byte_reader {
public:
    explicit byte_reader(const char* bytes) noexcept : next_(bytes) {}

    template <class... Values>
    void operator()(Values&... values) {
        (get(values), ...);
    }

private:
    template <class Value>
    void get(Value& value) {
        if constexpr (std::is_trivially_copyable_v<Value>) {
            std::memcpy(&value, next_, sizeof value);
            next_ += sizeof value;
        } else {
            transfer(*this, value);
        }
    }

    template <class Value>
    Value take() {
        Value value{};
        get(value);
        return value;
    }

    void get(std::string& text) {
        const auto size = take<size_t>();
        text.assign(next_, size);
        next_ += size;
    }

    template <class Element, class Allocator>
    void get(std::vector<Element, Allocator>& elements) {
        elements.resize(take<size_t>());
        for (Element& element : elements) get(element);
    }

    template <class Value>
    void get(std::shared_ptr<const Value>& pointer) {
        if (take<bool>()) pointer = make_hidden_shared<const Value>(take<Value>());
    }

    const char* next_;
};

inline profile_data empty_snapshot() {
    profile_data data;
    data.machine = describe_machine();
    data.process_id = current_process_id();
    if (PMC_DETAIL_HAS_PERF() == 0)
        append(data.notes.emplace_back(),
               {"Scopes count nothing here: perf_event exists only on Linux."});
    return data;
}

/// A byte_receiver that makes a profile_data what the bytes say.
inline bool read_snapshot(void* data, const char* bytes, size_t) noexcept {
    return runs_within_memory([&] { byte_reader{bytes}(*static_cast<profile_data*>(data)); });
}

/// `send` passes bytes to a receiver, as entry_points::snapshot does.
template <class Send>
profile_data receive_snapshot(const Send& send) {
    profile_data data;
    if (send(read_snapshot, &data)) return data;
    fail_for_lack_of_memory();
    data = empty_snapshot();
    append(data.notes.emplace_back(), {"This report is empty because memory ran out."});
    return data;
}

/// `runtime` is what find_runtime() gave.
inline profile_data fetch_snapshot(const entry_points* runtime) {
    return runtime == nullptr ? empty_snapshot() : receive_snapshot(runtime->snapshot);
}

PMC_DETAIL_END
