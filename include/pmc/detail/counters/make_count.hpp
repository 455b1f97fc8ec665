// Making counts.
#pragma once

#include <pmc/count.hpp>

PMC_DETAIL_BEGIN

inline count exact_count(u64 value, source from) noexcept {
    return count{{value, 0, 0, quality::exact, from, nullptr}};
}

inline count unavailable_count(shared_reason reason) noexcept {
    return count{{0, 0, 0, quality::unavailable, source::none, std::move(reason)}};
}

constexpr quality quality_of(u64 raw, u64 enabled, u64 running) noexcept {
    if (running == 0) return raw == 0 ? quality::not_counted : quality::unknown_coverage;
    return running < enabled ? quality::scaled : quality::exact;
}

/// A count from the differences of a counter and of its two times over one interval.
inline count timed_count(u64 raw, u64 enabled, u64 running, source from) noexcept {
    return count{{raw, enabled, running, quality_of(raw, enabled, running), from, nullptr}};
}

PMC_DETAIL_END
