// A hash set of strings. <unordered_map> would cost every user more to compile than this does.
#pragma once

#include <pmc/detail/base/text.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// Numbers distinct names from 0, in the order they are added.
class name_index {
public:
    static constexpr size_t absent = ~size_t{0};

    /// No more than `capacity` names may be added.
    explicit name_index(size_t capacity)
        : names_(capacity), repeats_(capacity), slots_(2 * capacity + 1) {}

    [[nodiscard]] PMC_DETAIL_INLINE size_t find(std::string_view name) const noexcept {
        return slots_[slot_of(name)] - 1;
    }

    /// Adds the name, or if it is taken, the name with `joint` and a number after it.
    const std::string& add(std::string_view name, const char* joint = " #") {
        std::string& added = names_[size_];
        added.assign(name.data(), name.size());
        const size_t first = find(name);
        size_t slot = 0;
        while (slots_[slot = slot_of(added)] != 0) {
            added.erase(name.size());
            append(added, {joint, ++repeats_[first] + 1});
        }
        slots_[slot] = ++size_;
        return added;
    }

    [[nodiscard]] PMC_DETAIL_INLINE const std::string& operator[](size_t number) const noexcept {
        return names_[number];
    }

private:
    [[nodiscard]] size_t slot_of(std::string_view name) const noexcept {
        size_t slot = std::hash<std::string_view>{}(name) % slots_.size();
        while (slots_[slot] != 0 && names_[slots_[slot] - 1] != name)
            slot = (slot + 1) % slots_.size();
        return slot;
    }

    std::vector<std::string> names_;
    std::vector<size_t> repeats_; // how often each name was asked for again
    std::vector<size_t> slots_;   // a name's number plus one, or 0
    size_t size_ = 0;
};

PMC_DETAIL_END
