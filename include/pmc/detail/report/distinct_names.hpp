// Most formats use names as keys, and two names that differ can read the same once escaped.
#pragma once

#include <pmc/detail/base/text.hpp>

#include <unordered_map>
#include <vector>

PMC_DETAIL_BEGIN

/// A list of names in which none occurs twice.
class distinct_names {
public:
    /// Adds the name, or if it is taken, the name with `separator` and a number after it. Returns
    /// what it added.
    std::string add(std::string_view wanted, const char* separator = " #") {
        std::string name{wanted};
        size_t& uses = uses_[name];
        if (++uses > 1)
            while (uses_[name = concat({wanted, separator, uses})]++ != 0) ++uses;
        names_.push_back(name);
        return name;
    }

    [[nodiscard]] const std::string& operator[](size_t index) const noexcept {
        return names_[index];
    }

private:
    std::vector<std::string> names_;
    std::unordered_map<std::string, size_t> uses_;
};

PMC_DETAIL_END
