// The one sort that the formats share, since each instance of std::sort adds to the build time.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <algorithm>
#include <vector>

PMC_DETAIL_BEGIN

/// The indices of `keys`, from the smallest key up. Equal keys keep their order.
inline std::vector<u32> sorted_indices(const std::vector<u64>& keys) {
    std::vector<u32> indices(keys.size());
    for (u32 at = 0; at < indices.size(); ++at) indices[at] = at;
    std::sort(indices.begin(), indices.end(), [&](u32 left, u32 right) {
        return keys[left] != keys[right] ? keys[left] < keys[right] : left < right;
    });
    return indices;
}

PMC_DETAIL_END
