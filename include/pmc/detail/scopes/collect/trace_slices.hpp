// From the trace's records to a snapshot's slices.
#pragma once

#include <pmc/detail/scopes/tree/call_tree.hpp>
#include <pmc/detail/scopes/tree/trace_ring.hpp>

#include <unordered_map>

PMC_DETAIL_BEGIN

/// The row of each path, by its hash.
using path_rows_by_hash = std::unordered_map<u64, size_t>;

/// Comes after the end of any call, for a snapshot whose trace nothing will show.
inline constexpr u64 no_trace = largest_u64;

class slice_collector {
public:
    /// Takes the calls that ended after `since`.
    slice_collector(const path_rows_by_hash& rows, size_t events, u64 since, trace_data& trace)
        : rows_(rows), events_(events), since_(since), trace_(trace),
          copy_(sizeof(trace_record) / sizeof(u64) + events) {}

    /// `unfolded` has what the snapshot found in the threads' logs, and the threads' names.
    void collect(const trace_ring& ring, const trace_ring& unfolded) {
        forgotten_at_ = load(ring.forgotten_at);
        const u64 forgotten = load(ring.last_forgotten);
        const u64 names = load(ring.names);
        const u64 last = load(ring.last);
        const u64 in_logs = unfolded.last - unfolded.names;
        const u64 first = std::max(forgotten, saturating_subtract(last + in_logs, max_trace_calls));
        if (since_ == 0) {
            trace_.slices.reserve(last + in_logs - first);
            trace_.values.reserve(trace_.slices.capacity() * events_);
        }
        for (u64 number = 1; number <= unfolded.last; ++number)
            if (unfolded.at(number).path == 0) take_name(unfolded.at(number));
        for (u64 number = first + 1; number <= last && since_ != no_trace; ++number)
            take(ring, number, true);
        for (u64 number = 1; number <= unfolded.last; ++number) take(unfolded, number, false);
        trace_.left_out = saturating_subtract(last - forgotten + in_logs,
                                              names + ignored_ + trace_.slices.size());
    }

private:
    u32 thread_of(int id) {
        size_t& from_one = threads_[static_cast<u64>(id)];
        if (from_one == 0) {
            trace_.threads.emplace_back().id = id;
            last_numbers_.push_back(largest_u64);
            from_one = trace_.threads.size();
        }
        return static_cast<u32>(from_one - 1);
    }

    void take_name(const trace_record& record) {
        const u32 thread = thread_of(record.thread_id);
        trace_.threads[thread].name = record.thread.name;
        last_numbers_[thread] = std::min(last_numbers_[thread], record.thread.last_number);
    }

    void take(const trace_ring& ring, u64 number, bool may_repeat_log) {
        auto& record = *reinterpret_cast<trace_record*>(copy_.data());
        const trace_record& source = ring.at(number);
        const u64 found = load_acquire(source.number);
        copy_racing(&record, &source, sizeof record);
        const u64 end = record.call.start + record.call.duration;
        if (found == number && record.path != 0 && end <= since_) return;
        copy_racing(record.counts(), &source + 1, events_ * sizeof(u64));
        order_all();
        if (found != number || load(source.number) != number) {
            if (found < number || found == trace_ring::busy) ++ignored_; // it is only just ending
            return;
        }
        if (record.path == 0) return take_name(record);
        const u32 thread = thread_of(record.thread_id);
        const auto row = rows_.find(record.path);
        if (row == rows_.end() || end < forgotten_at_ ||
            (may_repeat_log && number > last_numbers_[thread])) {
            ++ignored_;
            return;
        }
        trace_slice& slice = trace_.slices.emplace_back();
        slice = {static_cast<u32>(row->second), thread, record.call.start, record.call.duration,
                 record.call.task};
        if (record.has_tag) slice.tag = record.call.tag;
        for (size_t event = 0; event < events_; ++event)
            trace_.values.push_back(record.counts()[event]);
    }

    const path_rows_by_hash& rows_;
    size_t events_;
    u64 since_;
    trace_data& trace_;
    std::vector<u64> copy_;
    std::unordered_map<u64, size_t> threads_; // from 1, by id
    std::vector<u64> last_numbers_;           // for each thread
    u64 forgotten_at_ = 0;
    u64 ignored_ = 0; // calls that belong to an earlier or a later snapshot
};

PMC_DETAIL_END
