// All that the hot path reads and writes, and how a thread finds it.
#pragma once

#include <pmc/detail/os/thread_context.hpp>
#include <pmc/detail/scopes/fold/log_entry.hpp>
#include <pmc/detail/scopes/fold/tickets.hpp>

#include <pthread.h>

PMC_DETAIL_BEGIN

struct recorder;
struct scope_observer;
struct thread_log;

/// Takes a reading, logs an entry with it and clears `busy`. `what` may have
/// PMC_DETAIL_NEEDS_SLOW_PATH set, and `subject` then has the rest: a site that is used for the
/// first time, the log of the thread that a call began on, or a log_request.
using append_function = void (*)(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                                 std::uintptr_t what, std::uintptr_t caller) noexcept;

/// Work for the slow path, to be done once the log has been folded.
struct log_request {
    void (*run)(thread_log& log, void* context) noexcept;
    void* context = nullptr;
    bool starts_recording = false; // on a thread that has no recorder yet
    bool keeps_open_calls = false; // after a reset, they count from now
};

/// How an entry came to the slow path.
enum class route : u8 {
    early,  // the hot path gave up before reading the registers
    late,   // a page changed while it read them
    whole,  // the recorder has a reading of the whole bank for it
    logged, // it is in the log, which is full
    unread, // the counters are not being read
};

/// Stands in for a page that a thread lacks. Never written.
inline abi::user_page absent_page;

/// Locks are even but while the kernel writes their page, so neither one nor a sum has this value.
inline constexpr u32 no_locks = 0x8000'0001;

/// A log outlives its thread and serves a later one, so any thread may write to its last members.
struct thread_log {
    // Values of `busy` that are no stack address. Each belongs to one of the logs below.
    static constexpr std::uintptr_t is_missing = 1;
    static constexpr std::uintptr_t is_muted = 2; // scopes in pmc's own allocations do not count
    static constexpr std::uintptr_t has_ended = 3;

    log_entry* next = nullptr; // first, since arm64's releasing store takes no offset
    log_entry* last = nullptr; // the entry that fills the log
    /// The guard of a call that PMC_SCOPE_EVERY is passing over, or 0. See passing_over.hpp.
    u64 passing_over = 0;
    /// 0 if an entry may be appended. While one is, a stack address in the code that does it.
    std::uintptr_t busy = 0;
    std::uintptr_t owner = 0; // its read_thread_register()
    append_function append = nullptr;
    size_t entry_size = 0;

    u32 first_lock = no_locks; // what the first page's lock must be before the registers are read
    u32 all_locks = no_locks;  // what all locks must add up to afterwards
    const abi::user_page* pages[max_registers + 1] = {}; // those of the registers, then the ring's
    u64 clock_rate = 0;                                  // nanoseconds a tick, x 2^32
    u64 register_numbers[max_registers] = {};
    size_t faults_column = 0; // where the ring's head goes, which may be past the reading

    route taken = route::unread;
    recorder* current = nullptr; // null while scopes are off
    scope_observer* observer = nullptr;
    u64 next_stretch = 0; // an id that is odd, unlike a guard's address
    bool is_ending = false;
    u64 measuring = 0;   // the countdown of the innermost call that PMC_SCOPE_EVERY is measuring
    u64 outer_calls = 0; // how many it has measured outside any other

    thread_log* older = nullptr; // in the process's list
    bool is_in_use = true;
    int thread_id = 0; // from its thread's first recorder until that thread ends
    int known_to = 0;  // the id of a thread whose countdowns point into this log
    bool wants_attention = false;
    bool was_distorted = false; // since its last entry, by a check on another thread
    /// Guards of this thread's calls that have ended on other threads. If they do not fit, all of
    /// its open calls are dropped.
    u64 ended_elsewhere[64] = {};
    bool has_overflowed = false;
    ticket_pool tickets{};

    /// Sends the next entry to the slow path. For any thread.
    void demand_attention() noexcept {
        exchange(wants_attention, true);
        order_all();
        store(first_lock, no_locks);
    }

    /// For any thread.
    void tell_of_end(u64 guard) noexcept {
        if (std::none_of(std::begin(ended_elsewhere), std::end(ended_elsewhere),
                         [guard](u64& cell) { return replace_if(cell, 0, guard); }))
            store(has_overflowed, true);
        demand_attention();
    }

    /// Whether a call or a note may go straight into the log.
    [[nodiscard]] PMC_DETAIL_INLINE bool is_ready() const noexcept {
        return (busy | passing_over) == 0;
    }

    PMC_DETAIL_INLINE void set_busy(std::uintptr_t value) noexcept {
        compiler_barrier();
        busy = value;
        compiler_barrier();
    }
};

/// Call on the log's own thread, while it is not busy.
inline void send_request(thread_log& log, log_request& request) noexcept {
    log.set_busy(address_of(__builtin_dwarf_cfa()));
    log.append(&request, 0, 0, log, word_of(entry_type::request) | PMC_DETAIL_NEEDS_SLOW_PATH, 0);
}

inline thread_log missing_log{nullptr, nullptr, 0, thread_log::is_missing};
inline thread_log muted_log{nullptr, nullptr, 0, thread_log::is_muted};
inline thread_log ended_log{nullptr, nullptr, 0, thread_log::has_ended};

// A thread's log is the value of a key. In a shared object, a thread_local variable may call malloc
// on first use, so only an executable keeps a copy in one. The hot path finds that copy by its
// distance from the thread pointer, which is the same with -fPIC as without.
inline pthread_key_t log_key{};
inline thread_local thread_log* cached_log = &missing_log;
inline std::uintptr_t distance_to_cached_log = 0; // 0 if there is no copy

// Out of line, so that a shared object never so much as takes the variable's address.
PMC_DETAIL_NOINLINE void start_caching_logs() noexcept {
    if (has_thread_register)
        distance_to_cached_log = address_of(&cached_log) - read_thread_register();
}

PMC_DETAIL_INLINE bool caches_logs() noexcept { return distance_to_cached_log != 0; }

PMC_DETAIL_INLINE thread_log*& own_cached_log() noexcept {
    return *reinterpret_cast<thread_log**>(read_thread_register() + distance_to_cached_log);
}

template <bool Cached = false>
PMC_DETAIL_INLINE thread_log& own_log() noexcept {
    if constexpr (Cached) return *own_cached_log();
    auto* log = static_cast<thread_log*>(::pthread_getspecific(log_key));
    return log != nullptr ? *log : missing_log;
}

inline bool set_own_log(thread_log& log) noexcept {
    if (::pthread_setspecific(log_key, &log == &missing_log ? nullptr : &log) != 0) return false;
    if (caches_logs()) own_cached_log() = &log;
    return true;
}

PMC_DETAIL_END
