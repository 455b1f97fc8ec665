// A scope's name as the log and the call tree refer to it.
#pragma once

#include <pmc/detail/base/text.hpp>
#include <pmc/detail/recording/costs.hpp>

PMC_DETAIL_BEGIN

enum class name_kind : u8 {
    scope,
    task,     // its path is a root
    own_work, // pmc's own, and charged to nobody
    root,
    // These two stand for all the paths beyond a limit.
    over_path_limit,
    over_depth_limit,
};

struct alignas(8) scope_name {
    u64 hash = 0; // equal for equal text of one kind
    std::string_view text;
    name_kind kind = name_kind::scope;
    bool is_permanent = true; // if not, it goes with the call tree that holds it
    cost inner_cost = cost::inner;
    bool is_in_coroutine = false; // the guard lives in a coroutine's frame
    u64 function = 0;             // a hash of the signature of the function that it is in
    u64 method = 0;               // for PMC_FUNCTION, a hash of the qualified name
};

/// A name that is given at run time.
inline scope_name name_from_text(std::string_view text, name_kind kind) noexcept {
    return {hash_text(text) + static_cast<u64>(kind), text, kind, false,
            kind == name_kind::task ? cost::stretch_inner : cost::named_inner};
}

inline scope_name name_from_literal(std::string_view text) noexcept {
    return {hash_text(text), text};
}

inline constexpr scope_name own_work_name{1, {}, name_kind::own_work};
inline constexpr scope_name root_name{2, {}, name_kind::root};
inline constexpr scope_name over_path_limit_name{3, {}, name_kind::over_path_limit};
inline constexpr scope_name unkept_name{
    3, {}, name_kind::over_path_limit, false, cost::named_inner};
inline constexpr scope_name over_depth_limit_name{4, {}, name_kind::over_depth_limit};

PMC_DETAIL_END
