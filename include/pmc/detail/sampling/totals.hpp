// What a sampler's events have counted in all, read from the counters and not from the samples.
#pragma once

#include <pmc/detail/base/hidden_std.hpp>
#include <pmc/detail/sampling/plan.hpp>
#include <pmc/detail/sampling/stream.hpp>

#include <map>

PMC_DETAIL_BEGIN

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
