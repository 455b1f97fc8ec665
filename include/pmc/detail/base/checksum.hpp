// The checksum that gzip and a link to a debug file both use.
#pragma once

#include <pmc/detail/base/integers.hpp>

#include <string_view>

PMC_DETAIL_BEGIN

/// `so_far` is that of the bytes before these.
inline u32 crc32_of(std::string_view bytes, u32 so_far = 0) noexcept {
    u32 remainders[256];
    for (u32 byte = 0; byte < 256; ++byte) {
        u32& rest = remainders[byte] = byte;
        for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest & 1) * 0xedb8'8320;
    }
    u32 rest = ~so_far;
    for (const char byte : bytes)
        rest = rest >> 8 ^ remainders[(rest ^ static_cast<u8>(byte)) & 255];
    return ~rest;
}

PMC_DETAIL_END
