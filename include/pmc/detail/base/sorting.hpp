// The one sort that pmc has. Each instance of std::sort would add to the build time.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <algorithm>
#include <utility>
#include <vector>

PMC_DETAIL_BEGIN

/// Refers to a function that says whether one position goes before another.
class index_order {
public:
    template <class IsBefore>
    index_order(const IsBefore& is_before) noexcept
        : function_(&is_before), call_([](const void* function, u32 left, u32 right) -> bool {
              return (*static_cast<const IsBefore*>(function))(left, right);
          }) {}

    /// Of two that are equal, the earlier goes first.
    bool operator()(u32 left, u32 right) const {
        return left < right ? !call_(function_, right, left) : call_(function_, left, right);
    }

private:
    const void* function_;
    bool (*call_)(const void* function, u32 left, u32 right);
};

/// The numbers below `size`, in that order.
inline std::vector<u32> sorted_indices(size_t size, index_order order) {
    std::vector<u32> indices(size);
    for (u32 at = 0; at < size; ++at) indices[at] = at;
    std::sort(indices.data(), indices.data() + size,
              [&](u32 left, u32 right) { return left != right && order(left, right); });
    return indices;
}

/// The positions in `keys`, from the smallest key up. Equal keys keep their order.
inline std::vector<u32> sorted_indices(const std::vector<u64>& keys) {
    return sorted_indices(keys.size(),
                          [&](u32 left, u32 right) { return keys[left] < keys[right]; });
}

/// Sorts a vector as std::stable_sort does.
template <class Vector, class IsBefore>
void sort_by(Vector& values, const IsBefore& is_before) {
    const std::vector<u32> order = sorted_indices(
        values.size(), [&](u32 left, u32 right) { return is_before(values[left], values[right]); });
    Vector sorted(values.size());
    for (size_t at = 0; at < order.size(); ++at) std::swap(sorted[at], values[order[at]]);
    values.swap(sorted);
}

PMC_DETAIL_END
