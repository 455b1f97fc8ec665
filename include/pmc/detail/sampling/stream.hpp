// One buffer, and the copies of one group that write their samples to it. Groups never share a
// buffer, so layouts never mix and a loss has one owner.
#pragma once

#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/sampling/buffer.hpp>
#include <pmc/detail/sampling/decoder.hpp>

#include <atomic>
#include <memory>
#include <vector>

PMC_DETAIL_BEGIN

/// A group as it is open on one thread.
struct sampled_thread {
    int id;
    hidden_vector<perf_descriptor> descriptors; // leader first
    std::atomic<bool> ended{false};             // with all that inherited the group from it
    fork_mark mark;

    sampled_thread(int thread, size_t members) : id(thread), descriptors(members) {}
    sampled_thread(const sampled_thread&) = delete;
    sampled_thread& operator=(const sampled_thread&) = delete;

    ~sampled_thread() {
        // A fork child may hold the event open, which would leave it running and signalling.
        if (mark.same_process()) control(abi::request::disable);
        for (size_t at = descriptors.size(); at-- > 0;) descriptors[at].close();
    }

    [[nodiscard]] const perf_descriptor& leader() const noexcept { return descriptors[0]; }

    /// Only the leader is ever enabled or disabled; the members follow it.
    bool control(abi::request request, std::uintptr_t argument = 0) const noexcept {
        return leader().is_own() && kernel.control(leader().number, request, argument) == 0;
    }

    /// The bytes read: 0 for a pinned group that lost its counters, or else -errno.
    long read(u64 (&words)[reading_layout::most_words]) const noexcept {
        if (!mark.same_process() || !leader().is_own()) return -EBADF;
        long bytes = kernel.read(leader().number, words, sizeof words);
        // A group cannot be read while a new thread is inheriting it, or an old one is leaving it.
        for (int tries = 0; bytes == -ECHILD && tries < 10'000; ++tries) {
            yield_thread();
            bytes = kernel.read(leader().number, words, sizeof words);
        }
        return bytes;
    }
};

class sample_stream {
public:
    std::vector<size_t> members; // indexes of events, leader first
    /// One thread, or if the group is inherited, each thread of the process on one CPU.
    hidden_vector<std::unique_ptr<sampled_thread>> threads;

    sample_stream(std::vector<size_t> events, const sample_format& format)
        : members(std::move(events)), decoder_(format) {}

    [[nodiscard]] const sample_format& format() const noexcept { return decoder_.format(); }

    bool control(abi::request request, std::uintptr_t argument = 0) const noexcept {
        bool all = true;
        for (const auto& thread : threads) all = thread->control(request, argument) && all;
        return all;
    }

    /// Returns 0 or an errno.
    int map(size_t bytes) noexcept { return buffer_.map(threads[0]->leader().number, bytes); }
    void unmap() noexcept { buffer_.unmap(); }

    /// Has all the threads write to the mapped buffer.
    [[nodiscard]] bool share_buffer() const noexcept {
        const auto owner = static_cast<std::uintptr_t>(threads[0]->leader().number);
        for (size_t at = 1; at < threads.size(); ++at)
            if (!threads[at]->control(abi::request::set_output, owner)) return false;
        return true;
    }

    [[nodiscard]] bool is_drained() const noexcept { return buffer_.unread().done(); }

    /// Stops at the records that were there at the start, as `visit` may cause more, or fork.
    template <class Visit>
    size_t drain(const Visit& visit) {
        size_t delivered = 0;
        record_reader records = buffer_.unread();
        if (is_full(records)) full_at_ = records.head();
        while (!records.done() && buffer_.is_mapped()) {
            const sample* taken = decoder_.decode(records.next());
            buffer_.release(records);
            if (taken == nullptr) continue;
            visit(*taken);
            ++delivered;
        }
        return delivered;
    }

    /// The buffer tells of a loss only with the next record that fits. Until then, read() tells.
    [[nodiscard]] u64 lost() const noexcept {
        const record_reader records = buffer_.unread();
        const sample_gaps gaps = gaps_with(records);
        u64 all = 0;
        if (format().has_lost && (is_full(records) || full_at_ == records.head()))
            for (const auto& thread : threads) {
                u64 words[reading_layout::most_words] = {};
                thread->read(words);
                all += words[reading_layout::lost_at];
            }
        return gaps.unreadable +
               std::max(gaps.dropped, saturating_subtract(all, gaps.skipped_periods));
    }

    [[nodiscard]] u64 throttled() const noexcept { return gaps_with(buffer_.unread()).throttled; }

private:
    [[nodiscard]] bool is_full(const record_reader& records) const noexcept {
        return !records.has_room_for(format().longest_sample_bytes());
    }

    /// Adds what no drain has reached yet.
    [[nodiscard]] sample_gaps gaps_with(record_reader records) const noexcept {
        sample_gaps gaps = decoder_.gaps();
        while (!records.done()) {
            const ring_record record = records.next();
            gaps.note(record, format(), shape_of(record, format()).has_value());
        }
        return gaps;
    }

    sample_decoder decoder_;
    sample_buffer buffer_;
    std::optional<u64> full_at_; // the head when a drain last found no room
};

using sample_streams = hidden_vector<std::unique_ptr<sample_stream>>;

PMC_DETAIL_END
