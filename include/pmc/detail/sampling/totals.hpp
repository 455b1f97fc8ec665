// What a sampler's events have counted in all, read from the counters and not from the samples.
#pragma once

#include <pmc/detail/sampling/plan.hpp>
#include <pmc/detail/sampling/stream.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// Adds one stream to `sums`, in which a reason marks a count that can have no value.
inline void add_stream(std::vector<count_data>& sums, const sampling_plan& plan,
                       const sample_stream& stream) {
    const reading_layout& layout = stream.decoder.layout();
    u64 words[reading_layout::most_words] = {};
    const long bytes = stream.read(words);

    count_data fault;
    if (bytes == 0) {
        fault.quality = quality::not_counted;
        fault.reason = share_reason("the pinned group lost its counters; sample fewer events at "
                                    "once, or stop whatever else holds counters");
    } else if (bytes != static_cast<long>(layout.words() * sizeof(u64))) {
        const int cause = stream.mark.same_process() ? descriptor_lost : opened_before_fork;
        fault.reason = share_reason(explain_refusal(plan[stream.members[0]], cause));
    } else if (stream.throttled() != 0) {
        fault.quality = quality::unknown_coverage;
        fault.reason = share_reason(throttled_reason);
    }

    const u64 running = words[reading_layout::running_at];
    for (size_t member = 0; member < layout.members; ++member) {
        count_data& sum = sums[stream.members[member]];
        sum.raw += words[layout.value_at(member)];
        sum.enabled += stream.one_core_type ? running : words[reading_layout::enabled_at];
        sum.running += running;
        sum.source = source::read;
        if (!fault.reason) continue;
        sum.quality = fault.quality;
        sum.reason = fault.reason;
    }
}

/// `error` is why the sampler has no streams, if it has none.
inline counts sampled_totals(const sampling_plan& plan, const sample_streams& streams,
                             const std::string& error) {
    std::vector<count_data> sums(plan.size());
    for (const auto& stream : streams) add_stream(sums, plan, *stream);

    counts totals = plan.unavailable_counts(error);
    for (size_t at = 0; at < sums.size(); ++at) {
        count_data& sum = sums[at];
        if (sum.source == source::none) continue;
        if (!sum.reason && sum.enabled == 0 && sum.raw == 0) {
            sum.quality = quality::not_counted;
            sum.reason = share_reason("the target has not run with sampling on");
        }
        data_of(totals).values[at] =
            sum.reason ? count{sum} : timed_count(sum.raw, sum.enabled, sum.running, sum.source);
    }
    return totals;
}

PMC_DETAIL_END
