// The functions that a scope's guard calls. Each marks the thread busy, which keeps signal handlers
// out, and ends in a tail call to the thread's append function.
#pragma once

#include <pmc/detail/scopes/thread/passing_over.hpp>
#include <pmc/detail/scopes/thread/thread_life.hpp>

PMC_DETAIL_BEGIN

/// Appends a pause and leaves the thread busy, so that work of any length is charged to nobody.
/// The next entry ends the pause.
PMC_DETAIL_INLINE void pause_log(thread_log& log, std::uintptr_t stack_pointer) noexcept {
    log.append(nullptr, 0, 0, log, word_of(entry_type::pause), 0);
    log.set_busy(stack_pointer);
}

inline std::string_view text_of(const char* text, size_t size) noexcept {
    if (text == nullptr) return {};
    return {text, size == unknown_size ? std::strlen(text) : size};
}

/// The name as the thread's call tree keeps it. Call it in a pause.
PMC_DETAIL_NOINLINE const scope_name& look_up(thread_log& log, const char* text,
                                              size_t size) noexcept {
    scope_observer* observer = log.observer;
    if (observer != nullptr) observer->pause(*observer);
    const scope_name name = name_from_text(text_of(text, size), name_kind::scope);
    const scope_name* kept = log.current ? log.current->active->tree.keep_name(name) : nullptr;
    if (observer != nullptr) observer->resume(*observer);
    return kept != nullptr ? *kept : unkept_name;
}

PMC_DETAIL_INLINE std::uintptr_t caller_for(const void* frame,
                                            std::uintptr_t stack_pointer) noexcept {
    return caller_is_exact ? caller_of(address_of(frame)) : stack_pointer;
}

/// For a thread that is busy, or is not the one that the call began on.
PMC_DETAIL_NOINLINE void leave_unready(void* began_on, void* const* guard) noexcept {
    if (!make_ready(false)) return the_runtime.tell_of_end(began_on, address_of(guard));
    thread_log& log = own_log();
    const std::uintptr_t stack_pointer = address_of(PMC_DETAIL_FRAME());
    log.set_busy(stack_pointer);
    const std::uintptr_t what =
        word_of(entry_type::leave) + (began_on != &log ? PMC_DETAIL_NEEDS_SLOW_PATH : 0);
    return log.append(began_on, address_of(guard), stack_pointer, log, what, 0);
}

inline void leave_call(void* began_on, void* const* guard) noexcept {
    auto& log = *static_cast<thread_log*>(began_on);
    if (PMC_DETAIL_UNLIKELY(load(log.owner) != read_thread_register() || log.busy != 0))
        return leave_unready(began_on, guard);
    const std::uintptr_t stack_pointer = address_of(PMC_DETAIL_FRAME());
    log.set_busy(stack_pointer);
    return log.append(began_on, address_of(guard), stack_pointer, log, word_of(entry_type::leave),
                      0);
}

/// A site's names at its first use. Null if there is no memory.
PMC_DETAIL_NOINLINE const scope_name* copy_site_in_pause(thread_log& log, site& place, u64 guard,
                                                         std::uintptr_t frame) noexcept {
    const std::uintptr_t busy = log.busy;
    pause_log(log, busy);
    if (log.observer != nullptr) log.observer->pause(*log.observer);
    const scope_name* names = copy_site(place, {0, guard, frame, 0}, busy);
    if (log.observer != nullptr) log.observer->resume(*log.observer);
    log.append(nullptr, 0, 0, log, word_of(entry_type::resume), 0);
    log.set_busy(busy);
    return names;
}

/// The functions that must first find the thread's log.
template <bool Cached>
struct scope_entries {
    static void enter(site* place, void** guard, const void* frame) noexcept {
        thread_log& log = own_log<Cached>();
        if (PMC_DETAIL_UNLIKELY(!log.is_ready())) return enter_unready(place, guard, frame);
        const std::uintptr_t stack_pointer = address_of(PMC_DETAIL_FRAME());
        log.set_busy(stack_pointer);
        *guard = &log;
        return log.append(place, address_of(guard), address_of(frame), log,
                          load_acquire(place->copy), caller_for(frame, stack_pointer));
    }

    static void enter_every(site* place, pmc_detail_every_guard* guard, const void* frame,
                            pmc_detail_countdown* countdown) noexcept {
        if (own_log<Cached>().busy != 0 && !make_ready(true)) return;
        thread_log& log = own_log<Cached>();
        const std::uintptr_t stack_pointer = address_of(PMC_DETAIL_FRAME());
        log.set_busy(stack_pointer);
        const std::uintptr_t copy = load_acquire(place->copy);
        const scope_name* names =
            copy == PMC_DETAIL_NEEDS_SLOW_PATH
                ? copy_site_in_pause(log, *place, address_of(guard), address_of(frame))
                : reinterpret_cast<const scope_name*>(copy);
        if (names == nullptr) atomic_add(the_runtime.calls_without_memory, 1);
        const scope_name* name = names == nullptr ? nullptr
                                                  : draw_call(log, names, place->period, *guard,
                                                              address_of(frame), *countdown);
        if (name == nullptr) return log.set_busy(0);
        guard->target = &log;
        return log.append(nullptr, address_of(guard), address_of(frame), log, address_of(name),
                          caller_for(frame, stack_pointer));
    }

    static void enter_named(const char* text, void** guard, const void* frame,
                            size_t size) noexcept {
        thread_log& log = own_log<Cached>();
        if (PMC_DETAIL_UNLIKELY(!log.is_ready() || log.current == nullptr))
            return enter_named_unready(text, guard, frame, size);
        const std::uintptr_t stack_pointer = address_of(PMC_DETAIL_FRAME());
        log.set_busy(stack_pointer);
        *guard = &log;
        const scope_name* name = look_up_unnoticed(log, text, size);
        if (name == nullptr) {
            pause_log(log, stack_pointer);
            name = &look_up(log, text, size);
        }
        // A guard that is a member or on the heap outlives the function that constructs it.
        const u64 outside = address_of(guard) - stack_pointer >= address_of(frame) - stack_pointer;
        return log.append(nullptr, address_of(guard), address_of(frame) | (0 - outside), log,
                          address_of(name), caller_for(frame, stack_pointer));
    }

    static void enter_own_work(void** guard) noexcept {
        if (own_log<Cached>().busy != 0 && !make_ready(true)) return;
        thread_log& log = own_log<Cached>();
        log.set_busy(address_of(PMC_DETAIL_FRAME()));
        *guard = &log;
        return log.append(nullptr, address_of(guard), no_frame, log, address_of(&own_work_name), 0);
    }

    /// A note needs no reading, but the entry that fills the log must have one.
    template <entry_type Kind, entry_type WithReading>
    static void note(u64 number) noexcept {
        thread_log& log = own_log<Cached>();
        if (PMC_DETAIL_UNLIKELY(!log.is_ready())) return note_unready<Kind, WithReading>(number);
        log.set_busy(address_of(PMC_DETAIL_FRAME()));
        log_entry* entry = log.next;
        if (PMC_DETAIL_UNLIKELY(entry >= log.last))
            return log.append(nullptr, number, 0, log, word_of(WithReading), 0);
        entry->what = word_of(Kind);
        entry->guard = number;
        publish(log, reinterpret_cast<log_entry*>(address_of(entry) + log.entry_size));
        log.set_busy(0);
    }

private:
    PMC_DETAIL_INLINE static bool is_silenced(const void* guard) noexcept {
        thread_log& log = own_log<Cached>();
        return log.busy == 0 &&
               is_passed_over(log, address_of(guard), address_of(PMC_DETAIL_FRAME()));
    }

    /// Finding a short name that is known takes less than the clock's noise, so it needs no pause
    /// unless instructions or the like would show it. Null if it does.
    PMC_DETAIL_INLINE static const scope_name* look_up_unnoticed(thread_log& log, const char* text,
                                                                 size_t size) noexcept {
        constexpr size_t short_name = 64;
        if (!log.current->counts_only_time_and_faults || log.observer != nullptr || text == nullptr)
            return nullptr;
        if (size == unknown_size) size = ::strnlen(text, short_name + 1);
        if (size > short_name) return nullptr;
        return log.current->active->tree.find_name(
            name_from_text({text, size}, name_kind::scope).hash);
    }

    PMC_DETAIL_NOINLINE static void enter_unready(site* place, void** guard,
                                                  const void* frame) noexcept {
        if (!is_silenced(guard) && make_ready(true)) enter(place, guard, frame);
    }

    template <entry_type Kind, entry_type WithReading>
    PMC_DETAIL_NOINLINE static void note_unready(u64 number) noexcept {
        if (own_log<Cached>().busy == 0 && !is_silenced(nullptr)) note<Kind, WithReading>(number);
    }

    PMC_DETAIL_NOINLINE static void enter_named_unready(const char* text, void** guard,
                                                        const void* frame, size_t size) noexcept {
        if (!is_silenced(guard) && start_recording()) enter_named(text, guard, frame, size);
    }
};

template <class Entries>
void set_entries(entry_points& entry, bool on) noexcept {
    if (load(entry.leave) == nullptr) { // only at the start, so guards may read these plainly
        store(entry.leave, leave_call);
        store(entry.enter_named, Entries::enter_named);
        store(entry.enter_own_work, Entries::enter_own_work);
    }
    const auto add_items =
        Entries::template note<entry_type::items, entry_type::items_with_reading>;
    const auto tag_call = Entries::template note<entry_type::tag, entry_type::tag_with_reading>;
    store(entry.add_items, on ? add_items : nullptr);
    store(entry.tag_call, on ? tag_call : nullptr);
    store(entry.enter_every, on ? Entries::enter_every : nullptr);
    store(entry.enter, on ? Entries::enter : nullptr);
}

/// Turns beginning a scope on or off. Calls that are open can always end.
inline void switch_scopes(bool on) noexcept {
    (caches_logs() ? set_entries<scope_entries<true>>
                   : set_entries<scope_entries<false>>)(*the_runtime.entry, on);
}

PMC_DETAIL_END
