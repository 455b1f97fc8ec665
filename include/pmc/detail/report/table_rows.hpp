// Which rows a table shows when it cannot show them all.
#pragma once

#include <pmc/detail/base/sorting.hpp>
#include <pmc/detail/report/listing.hpp>

#include <algorithm>
#include <vector>

PMC_DETAIL_BEGIN

/// Each row's total of an event, or the sum of its children's if that is more: a scope that is
/// still open has no total of its own.
inline std::vector<u64> row_weights(const listing& report, size_t event) {
    std::vector<u64> weights(report.rows.size());
    for (size_t at = weights.size(); at-- > 0;) {
        const listed_row& listed = report.rows[at];
        weights[at] = std::max(weights[at], report.total(*listed.row, event).value);
        if (listed.parent == no_parent) continue;
        u64& sum = weights[listed.parent];
        sum += std::min(weights[at], largest_u64 - sum);
    }
    return weights;
}

/// The indices of the `limit` heaviest rows, heaviest first. No row outweighs its parent, and ties
/// go to the earlier row, so every row's parent is among them.
inline std::vector<u32> heaviest_rows(const listing& report, size_t event, size_t limit) {
    std::vector<u64> lightness = row_weights(report, event);
    for (u64& weight : lightness) weight = largest_u64 - weight;
    std::vector<u32> rows = sorted_indices(lightness);
    rows.resize(std::min(rows.size(), limit));
    return rows;
}

/// The same rows, in the listing's order.
inline std::vector<u32> heaviest_subtree(const listing& report, size_t event, size_t limit) {
    std::vector<u64> is_shown(report.rows.size());
    for (const u32 at : heaviest_rows(report, event, limit)) is_shown[at] = 1;
    std::vector<u32> rows;
    for (u32 at = 0; at < is_shown.size(); ++at)
        if (is_shown[at] != 0) rows.push_back(at);
    return rows;
}

PMC_DETAIL_END
