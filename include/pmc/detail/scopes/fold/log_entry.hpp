// What the hot path writes down. docs/architecture.md shows how to add a kind of entry.
#pragma once

#include <pmc/detail/abi/scope_calls.h>
#include <pmc/detail/os/cpu.hpp>
#include <pmc/detail/scopes/tree/path.hpp>

PMC_DETAIL_BEGIN

/// Even and small, which tells them from the address of a name and leaves a bit for the slow path.
enum class entry_type : std::uintptr_t {
    end_of_log = 0, // put there by the fold
    leave = 2,
    // Notes are about the innermost call. They have no reading, but for when they fill the log.
    items = 4,
    tag = 6,
    items_with_reading = 8,
    tag_with_reading = 10,
    pause = 12,   // what is counted from here to the next entry is charged to nobody
    resume = 14,  // ends a pause, and does nothing else
    request = 16, // runs a function in the slow path; see thread_log.hpp
};

constexpr std::uintptr_t word_of(entry_type kind) noexcept {
    return static_cast<std::uintptr_t>(kind);
}

inline std::uintptr_t address_of(const void* pointer) noexcept {
    return reinterpret_cast<std::uintptr_t>(pointer);
}

/// In place of a frame's address: the guard outlives the function that made it.
inline constexpr std::uintptr_t no_frame = ~std::uintptr_t{0};

/// On x86-64, an entry's `caller` is the return address of the guard's function. Elsewhere that has
/// no fixed place, so it is the stack pointer, which alloca may move within one function.
inline constexpr bool caller_is_exact = PMC_DETAIL_X86();

/// A reading follows each entry: one value for each of the log's columns.
struct alignas(8) log_entry {
    std::uintptr_t what;   // an entry_type or, where a call begins, the address of its scope_name
    u64 guard;             // its address; in a note, the number that was given
    std::uintptr_t frame;  // of the guard's function; the stack grows down
    std::uintptr_t caller; // tells that function from another at the same depth; a stretch's ticket

    [[nodiscard]] bool is(entry_type kind) const noexcept { return what == word_of(kind); }
    [[nodiscard]] bool is_enter() const noexcept { return what > 255; }
    [[nodiscard]] bool has_reading() const noexcept {
        return !is(entry_type::items) && !is(entry_type::tag);
    }
    [[nodiscard]] const scope_name& name() const noexcept {
        return *reinterpret_cast<const scope_name*>(what);
    }

    u64* reading() noexcept { return reinterpret_cast<u64*>(this + 1); }
    [[nodiscard]] const u64* reading() const noexcept {
        return reinterpret_cast<const u64*>(this + 1);
    }

    /// `width` is the number of values in a reading.
    log_entry* next(size_t width) noexcept {
        return reinterpret_cast<log_entry*>(reading() + width);
    }
    [[nodiscard]] const log_entry* next(size_t width) const noexcept {
        return reinterpret_cast<const log_entry*>(reading() + width);
    }
    [[nodiscard]] const log_entry* previous(size_t width) const noexcept {
        return reinterpret_cast<const log_entry*>(reinterpret_cast<const u64*>(this) - width) - 1;
    }
};

constexpr size_t entry_bytes(size_t width) noexcept {
    return sizeof(log_entry) + width * sizeof(u64);
}

PMC_DETAIL_END
