// One buffer, and the copies of one group that write their samples to it. Groups never share a
// buffer, so layouts never mix and a loss has one owner.
#pragma once

#include <pmc/detail/sampling/decoder.hpp>
#include <pmc/detail/sampling/plan.hpp>

#include <atomic>
#include <map>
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

/// What a sampler's events have counted in all, read from the counters and not from the samples.
class sampled_totals {
public:
    explicit sampled_totals(const sampling_plan& plan) : plan_(plan), sums_(plan.size()) {}

    void add(const sample_streams& streams) {
        for (const auto& stream : streams) {
            const bool throttled = stream->throttled() != 0;
            for (const auto& thread : stream->threads) add(*stream, *thread, throttled);
        }
    }

    /// The totals lack some threads, and so have no value.
    void mark_partial(const std::string& reason) {
        const shared_reason shared = share_reason(reason);
        for (count_data& sum : sums_) {
            if (sum.reason) continue;
            sum.quality = quality::unknown_coverage;
            sum.reason = shared;
        }
    }

    /// `error` is why the sampler has no streams, if it has none.
    [[nodiscard]] counts result(const std::string& error) const {
        counts totals = plan_.unavailable_counts(error);
        for (size_t at = 0; at < sums_.size(); ++at) {
            count_data sum = sums_[at];
            if (sum.source == source::none) continue;
            if (!sum.reason && sum.enabled == 0 && sum.raw == 0) {
                sum.quality = quality::not_counted;
                sum.reason = share_reason("the target has not run with sampling on");
            }
            sum.enabled += time_without_counters(at);
            data_of(totals).values[at] =
                sum.reason ? count{sum}
                           : timed_count(sum.raw, sum.enabled, sum.running, sum.source);
        }
        return totals;
    }

private:
    /// The time enabled, which is the longest on any CPU since each CPU's copy is enabled all the
    /// time, and the time running, over all CPUs.
    using times = std::pair<u64, u64>;

    void add(const sample_stream& stream, const sampled_thread& thread, bool throttled) {
        const reading_layout layout = stream.format().reading();
        u64 words[reading_layout::most_words] = {};
        const long bytes = thread.read(words);

        count_data fault;
        if (bytes == 0) {
            fault.quality = quality::not_counted;
            fault.reason =
                share_reason("the pinned group lost its counters; sample fewer events at "
                             "once, or stop whatever else holds counters");
        } else if (bytes == -ECHILD) {
            fault.reason = share_reason("threads kept starting or ending; read the totals again");
        } else if (bytes != static_cast<long>(layout.words() * sizeof(u64))) {
            const int cause = thread.mark.same_process() ? descriptor_lost : opened_before_fork;
            fault.reason = share_reason(explain_refusal(plan_[stream.members[0]], cause));
        } else if (throttled) {
            fault.quality = quality::unknown_coverage;
            fault.reason = share_reason(throttled_reason);
        }

        const u64 enabled = words[reading_layout::enabled_at];
        const u64 running = words[reading_layout::running_at];
        const bool can_lose_counters =
            stream.format().inherited && plan_.list().core_types.empty() &&
            std::any_of(stream.members.begin(), stream.members.end(),
                        [&](size_t at) { return plan_[at].kind == event_kind::hardware; });
        for (size_t member = 0; member < layout.members; ++member) {
            count_data& sum = sums_[stream.members[member]];
            sum.raw += words[layout.value_at(member)];
            sum.enabled += stream.format().on_some_cpus ? running : enabled;
            sum.running += running;
            sum.source = source::read;
            if (can_lose_counters) {
                times& family = inherited_[{stream.members[member], thread.id}];
                family = {std::max(family.first, enabled), family.second + running};
            }
            if (!fault.reason) continue;
            sum.quality = fault.quality;
            sum.reason = fault.reason;
        }
    }

    /// When a later thread's pinned copy loses its counters, only the times show it. The CPUs'
    /// copies are switched on and read one after the other, so a small gap means nothing.
    [[nodiscard]] u64 time_without_counters(size_t event) const noexcept {
        constexpr u64 millisecond = 1'000'000;
        u64 missed = 0;
        for (const auto& [key, family] : inherited_) {
            const auto [enabled, running] = family;
            const u64 gap = saturating_subtract(enabled, running);
            if (key.first == event && gap > millisecond + enabled / 50) missed += gap;
        }
        return missed;
    }

    const sampling_plan& plan_;
    hidden_vector<count_data> sums_; // a reason marks a count that can have no value
    std::map<std::pair<size_t, int>, times> inherited_; // by event and first thread
};

PMC_DETAIL_END
