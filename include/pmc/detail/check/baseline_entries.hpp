// A baseline's entries, by their identity.
#pragma once

#include <pmc/detail/check/scratch.hpp>

#include <forward_list>
#include <map>
#include <vector>

PMC_DETAIL_BEGIN

struct baseline_entry {
    scratch_string identity; // the first three fields
    double value = 0;
    scratch_string comments; // the lines above it, which move with it
};

using entry_list = std::vector<const baseline_entry*, scratch_allocator<const baseline_entry*>>;

class baseline_entries {
public:
    baseline_entries() = default;
    baseline_entries(baseline_entries&&) = default;
    baseline_entries& operator=(baseline_entries&&) = default;

    [[nodiscard]] size_t size() const noexcept { return index_.size(); }

    /// Null if there is none.
    [[nodiscard]] const baseline_entry* find(std::string_view identity) const {
        const auto found = index_.find(identity);
        return found == index_.end() ? nullptr : static_cast<baseline_entry*>(found->second);
    }

    /// Adds the entry if there is none.
    baseline_entry& operator[](std::string_view identity) {
        const auto found = index_.find(identity);
        if (found != index_.end()) return *static_cast<baseline_entry*>(found->second);
        baseline_entry& added = storage_.emplace_front();
        added.identity = identity;
        index_[added.identity] = &added;
        return added;
    }

    /// References to the entry stay valid.
    void erase(std::string_view identity) { index_.erase(identity); }

    /// In the order of their identities.
    [[nodiscard]] entry_list starting_with(std::string_view prefix) const {
        entry_list entries;
        for (auto at = index_.lower_bound(prefix);
             at != index_.end() && at->first.substr(0, prefix.size()) == prefix; ++at)
            entries.push_back(static_cast<baseline_entry*>(at->second));
        return entries;
    }

    [[nodiscard]] entry_list all() const { return starting_with({}); }

private:
    std::forward_list<baseline_entry, scratch_allocator<baseline_entry>> storage_;
    // A map of private types would export symbols: see hidden_std.hpp.
    std::map<std::string_view, void*, std::less<>,
             scratch_allocator<std::pair<const std::string_view, void*>>>
        index_;
};

PMC_DETAIL_END
