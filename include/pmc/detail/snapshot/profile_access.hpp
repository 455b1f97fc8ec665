// Between a pmc::profile and its data.
#pragma once

#include <pmc/detail/snapshot/profile_data.hpp>
#include <pmc/profile.hpp>

PMC_DETAIL_BEGIN

inline profile make_profile(profile_data data) {
    return profile{make_hidden_shared<const profile_data>(std::move(data))};
}

inline const profile_data& data_of(const profile& snapshot) noexcept {
    static const profile_data empty;
    const profile_data* data = shared_data_of(snapshot);
    return data != nullptr ? *data : empty;
}

/// The row of a path, or null.
inline const path_row* find_row(const profile_data& data,
                                std::initializer_list<std::string_view> path) noexcept {
    const std::string_view* name = path.begin();
    u32 parent = no_parent;
    for (u32 index = 0; index < data.rows.size() && name != path.end(); ++index) {
        const path_row& row = data.rows[index];
        if (row.parent != parent || row.name != *name) continue;
        if (++name == path.end()) return &row;
        parent = index;
    }
    return nullptr;
}

PMC_DETAIL_END
