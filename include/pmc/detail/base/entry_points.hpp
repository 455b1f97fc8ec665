// How a module reaches the process's one scope runtime. Includes next to nothing.
#pragma once

#include <pmc/detail/base/atomics.hpp>

PMC_DETAIL_BEGIN

constexpr u64 mix_bits(u64 value) noexcept {
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    value = (value ^ (value >> 32)) * 0xd6e8feb86659fd93;
    return value ^ (value >> 32);
}

constexpr u64 hash_name(const char* name, size_t size) noexcept {
    u64 hash = 0x9e3779b97f4a7c15 * (size + 1);
    u64 word = 0;
    for (size_t at = 0; at < size; ++at) {
        word = word << 8 | static_cast<u8>(name[at]);
        if (at % 8 == 7) hash = mix_bits(hash ^ word);
    }
    return mix_bits(hash + word);
}

/// What a macro knows about its scope at compile time.
struct site {
    u64 hash;
    const char* name;
    size_t size;
};

constexpr site make_site(const char* name, size_t size) noexcept {
    return {hash_name(name, size), name, size};
}

/// In place of a name's size: the name ends at its first NUL.
inline constexpr size_t unknown_size = ~size_t{0};

struct scope_observer;

/// A call is known by a token, which is never reused. Token 0 needs no leave().
/// `guard` and `stack` are the addresses of the guard and of its function's frame: they reveal
/// scopes that longjmp or a suspended coroutine left behind.
struct entry_points {
    u64 (*enter)(const site* place, const void* guard, const void* stack) noexcept; // null if off
    void (*leave)(u64 token) noexcept;
    u64 (*enter_named)(const char* name, size_t size, const void* guard,
                       const void* stack) noexcept;
    scope_observer* (*observe)(scope_observer* observer) noexcept;
    /// Passes a snapshot to `receive` as bytes. These return false if memory ran out.
    bool (*snapshot)(bool (*receive)(void* context, const char* bytes, size_t size) noexcept,
                     void* context) noexcept;
    bool (*apply_settings)() noexcept;
    void (*reset)() noexcept;
};

PMC_DETAIL_INLINE auto enter_of(const entry_points& runtime) noexcept {
    return load(runtime.enter);
}

PMC_DETAIL_INLINE void leave_scope(const entry_points& runtime, u64 token) noexcept {
    // Null in the child of a fork that ran no atfork handlers.
    if (const auto leave = load(runtime.leave)) leave(token);
}

#if defined(__GNUC__)
#define PMC_DETAIL_STACK_MARK() __builtin_dwarf_cfa()
#else
#define PMC_DETAIL_STACK_MARK() nullptr
#endif

PMC_DETAIL_END
