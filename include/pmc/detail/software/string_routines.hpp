// The bytes that a call of a string or memory routine had to touch, whichever variant of it the C
// library has chosen for this CPU. They are worked out after the call, which shows that they can be
// read.
#pragma once

#include <pmc/detail/software/landmarks.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// In the memory at the routine's first argument, and at its second.
struct touched_bytes {
    u64 first_start;
    u64 first_size;
    u64 second_start;
    u64 second_size;
};

/// Sizes and limits are in characters.
class text_reader {
public:
    PMC_DETAIL_BARE explicit text_reader(u64 character_size) noexcept : unit_(character_size) {}

    /// With the NUL, if that comes before the limit.
    [[nodiscard]] PMC_DETAIL_BARE u64 size_of(u64 text, u64 limit = largest_u64) const noexcept {
        u64 size = 0;
        while (size < limit)
            if (character(text, size++) == 0) break;
        return size;
    }

    /// Up to and with the first that differs.
    [[nodiscard]] PMC_DETAIL_BARE u64 size_compared(u64 one, u64 other, u64 limit,
                                                    function_kind kind) const noexcept {
        u64 size = 0;
        if (kind == function_kind::compares && unit_ == 1)
            while (limit - size >= 8 && value_at<u64>(one + size) == value_at<u64>(other + size))
                size += 8;
        while (size < limit) {
            const u32 left = character(one, size);
            const u32 right = character(other, size++);
            const bool differs_in_case = kind == function_kind::compares_any_case &&
                                         (left ^ right) == 0x20 && (left | 0x20) - 'a' < 26;
            if (left != right ? !differs_in_case : left == 0 && kind != function_kind::compares)
                break;
        }
        return size;
    }

private:
    /// Volatile, or the compiler may turn a loop over it into a call of strlen.
    [[nodiscard]] PMC_DETAIL_BARE u32 character(u64 text, u64 at) const noexcept {
        return unit_ == 1 ? reinterpret_cast<const volatile u8*>(text)[at]
                          : value_at<u32>(text + unit_ * at);
    }

    u64 unit_;
};

/// Among the routine's arguments, `n` is a limit in characters, and `t` a text that is read whole.
PMC_DETAIL_BARE void find_touched_bytes(const known_function& routine, const u64* arguments,
                                        u64 result, touched_bytes& found) noexcept {
    const u64 unit = routine.character_size;
    const text_reader text{unit};
    u64 first = arguments[0];
    const u64 second = arguments[1];
    u64 limit = largest_u64;
    bool has_limit = false;
    u64 in_first = 0;
    u64 in_second = 0;
    for (size_t at = 0; routine.arguments[at] != '\0'; ++at) {
        if (routine.arguments[at] == 't') in_second = text.size_of(second);
        if (routine.arguments[at] != 'n') continue;
        limit = arguments[at];
        has_limit = true;
    }
    switch (routine.kind) {
    case function_kind::copies: in_first = in_second = limit; break;
    case function_kind::fills: in_first = limit; break;
    case function_kind::compares:
    case function_kind::compares_text:
    case function_kind::compares_any_case:
        in_first = in_second =
            routine.kind == function_kind::compares && static_cast<int>(result) == 0
                ? limit
                : text.size_compared(first, second, limit, routine.kind);
        break;
    case function_kind::measures_text: in_first = result < limit ? result + 1 : limit; break;
    case function_kind::finds:
        in_first = result != 0 ? (result - first) / unit + 1
                   : has_limit ? limit
                               : text.size_of(first);
        break;
    case function_kind::finds_last:
        in_first = result != 0 ? first + limit - result : limit;
        first += limit - in_first;
        break;
    case function_kind::reads_text: in_first = text.size_of(first); break;
    case function_kind::copies_text:
        in_second = text.size_of(second, limit);
        in_first = has_limit ? limit : in_second; // strncpy pads
        break;
    case function_kind::appends_text:
        in_first = text.size_of(first);
        in_second = text.size_of(second, limit);
        break;
    default: break;
    }
    found.first_start = first;
    found.first_size = in_first * unit;
    found.second_start = second;
    found.second_size = in_second * unit;
}

PMC_DETAIL_END
#endif
