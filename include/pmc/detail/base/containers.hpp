// The standard library's containers and sorting, in forms that export nothing and compile quickly.
//
// g++ exports a member template of a visible class, whatever its template arguments are. The C++
// library has such members behind std::allocator, std::make_shared, std::sort, std::map and all
// that copies over a range, as a vector's assignment and erase() do. Enums are never hidden either.
// tests/builds finds the symbols that escape.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

PMC_DETAIL_BEGIN

/// Allocates as std::allocator does, but is not the type that the library has special code for.
template <class Value>
struct hidden_allocator {
    using value_type = Value;

    hidden_allocator() noexcept = default;
    template <class Other>
    hidden_allocator(const hidden_allocator<Other>&) noexcept {}

    Value* allocate(std::size_t count) { return std::allocator<Value>{}.allocate(count); }
    void deallocate(Value* values, std::size_t count) noexcept {
        std::allocator<Value>{}.deallocate(values, count);
    }
    bool operator==(const hidden_allocator&) const noexcept { return true; }
    bool operator!=(const hidden_allocator&) const noexcept { return false; }
};

template <class Value>
using hidden_vector = std::vector<Value, hidden_allocator<Value>>;

template <class Value, class Predicate>
void erase_where(hidden_vector<Value>& values, const Predicate& is_unwanted) {
    const auto kept = std::remove_if(values.begin(), values.end(), is_unwanted) - values.begin();
    while (values.size() > static_cast<std::size_t>(kept)) values.pop_back();
}

template <class Value>
void erase_first(hidden_vector<Value>& values) {
    for (std::size_t at = 1; at < values.size(); ++at) values[at - 1] = std::move(values[at]);
    values.pop_back();
}

/// As std::make_shared. The owner knows only an address and a function, so all types share its
/// code.
template <class Value, class... Arguments>
std::shared_ptr<Value> make_hidden_shared(Arguments&&... arguments) {
    auto* value = new std::remove_const_t<Value>(std::forward<Arguments>(arguments)...);
    void (*destroy)(void*) = [](void* old) { delete static_cast<Value*>(old); };
    return {std::shared_ptr<void>{static_cast<void*>(value), destroy}, value};
}

/// Points to a value that is never destroyed, and so needs no owner and no copy.
template <class Value>
std::shared_ptr<const Value> share_lasting(const Value& value) noexcept {
    return {std::shared_ptr<void>{}, &value};
}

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

/// The numbers below `size`, sorted. Every sort goes through here, since each instance of std::sort
/// would add to the build time.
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
