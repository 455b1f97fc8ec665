// Which rows a table shows when it cannot show them all.
#pragma once

#include <pmc/detail/report/listing.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// Each row's total of an event, raised to that of its children, since an open scope has none.
inline std::vector<u64> row_weights(const listing& report, size_t event) {
    std::vector<u64> weights(report.rows.size());
    for (size_t at = weights.size(); at-- > 0;) {
        const listed_row& listed = report.rows[at];
        const u64 total = report.total(*listed.row, event).value;
        if (total > weights[at]) weights[at] = total;
        if (listed.parent == no_parent) continue;
        u64& above = weights[listed.parent];
        above = above + weights[at] < above ? largest_u64 : above + weights[at];
    }
    return weights;
}

inline size_t heavier_than(const std::vector<u64>& weights, u64 threshold) noexcept {
    size_t found = 0;
    for (const u64 weight : weights) found += weight > threshold ? 1 : 0;
    return found;
}

/// The `limit` heaviest rows, in listing order. No row outweighs its parent, so they form a tree.
inline std::vector<u32> heaviest_rows(const listing& report, size_t event, size_t limit) {
    const std::vector<u64> weights = row_weights(report, event);
    std::vector<u32> shown(weights.size() < limit ? weights.size() : limit);
    u64 lightest = 0; // found bit by bit, which takes linear time where sorting would not
    for (u64 bit = u64{1} << 63; bit != 0; bit >>= 1)
        if (heavier_than(weights, (lightest | bit) - 1) >= limit) lightest |= bit;

    size_t ties = limit - heavier_than(weights, lightest);
    size_t next = 0;
    for (u32 at = 0; at < weights.size(); ++at) {
        if (weights[at] < lightest || (weights[at] == lightest && ties == 0)) continue;
        if (weights[at] == lightest) --ties;
        shown[next++] = at;
    }
    return shown;
}

PMC_DETAIL_END
