// A 64-bit hash that is the same in every module and release.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <cstring>
#include <string_view>

PMC_DETAIL_BEGIN

constexpr u64 mix_bits(u64 value) noexcept {
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    return value ^ (value >> 32);
}

inline u64 hash_text(std::string_view text) noexcept {
    u64 hash = 0x9e3779b97f4a7c15 * (text.size() + 1);
    u64 word = 0;
    if (text.size() < sizeof word) {
        for (const char letter : text) word = word << 8 | static_cast<u8>(letter);
        return mix_bits(hash + word);
    }
    const size_t last = text.size() - sizeof word; // this word may overlap the one before
    for (size_t at = 0; at < last; at += sizeof word) {
        std::memcpy(&word, text.data() + at, sizeof word);
        hash = mix_bits(hash ^ word);
    }
    std::memcpy(&word, text.data() + last, sizeof word);
    return mix_bits(hash + word);
}

PMC_DETAIL_END
