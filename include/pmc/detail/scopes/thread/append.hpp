// The hot path: takes a reading and appends an entry. Each function here has no branch but those
// that give up, so it costs a fixed number of instructions, which calibration finds.
#pragma once

#include <pmc/detail/scopes/thread/recorder.hpp>

PMC_DETAIL_BEGIN

PMC_DETAIL_INLINE void publish(thread_log& log, log_entry* next) noexcept {
    store_release(log.next, next);
}

/// Reads the hot columns alone. That needs no system call, and holds while no page changes.
template <class Shape>
void append_hot(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                std::uintptr_t what, std::uintptr_t caller) noexcept {
    const auto give_up = [&](route taken) PMC_DETAIL_LAMBDA {
        log.taken = taken;
        return log.slow_path(subject, guard, frame, log, what, caller);
    };
    const column_layout& layout = log.current->layout();
    const size_t registers = Shape::registers(layout);
    const abi::user_page* const first_page = log.pages[0];
    // After a switch, reading a register that the pages no longer offer could fault.
    const u32 changed = load(first_page->lock) ^ load(log.first_lock);
    if (PMC_DETAIL_UNLIKELY(as_loaded(changed | (what & PMC_DETAIL_NEEDS_SLOW_PATH)) != 0))
        return give_up(route::early);

    log_entry* const entry = log.next;
    const log_entry* const last = log.last;
    *entry = {what, guard, frame, caller};
    u64* values = entry->reading() + 1;
    // With no register to read, a fence would cost more than it is worth to the clock.
    if (registers != 0) fence_instructions();
    for_each_index<Shape::fixed_registers>(registers, [&](size_t at) PMC_DETAIL_LAMBDA {
        *values++ = read_register(log.register_numbers[at]);
    });
    entry->reading()[0] = log.clock->ticks();
    if (registers != 0) fence_instructions();
    if (Shape::has_page_faults(layout)) *values++ = load(log.pages[registers]->data_head);
    compiler_barrier();

    u32 locks = load(first_page->lock);
    constexpr size_t fixed_others =
        Shape::is_fixed ? Shape::fixed_registers - !Shape::may_have_ring : any_size;
    for_each_index<fixed_others>(
        registers, [&](size_t at) PMC_DETAIL_LAMBDA { locks += load(log.pages[1 + at]->lock); });
    if (PMC_DETAIL_UNLIKELY(locks != log.all_locks)) return give_up(route::late);
    publish(log, reinterpret_cast<log_entry*>(values));
    if (PMC_DETAIL_UNLIKELY(entry == last)) return give_up(route::logged);
    log.set_busy(0);
}

/// Reads every column, for threads that use read() or rusage, or have a group off the PMU.
inline void append_sample(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                          std::uintptr_t what, std::uintptr_t caller) noexcept {
    recorder& r = *log.current;
    r.flaws = r.bank.take_reading(r.sample);
    const u64 trouble = r.flaws | (what & PMC_DETAIL_NEEDS_SLOW_PATH) | load(log.first_lock) |
                        (groups_on(r.bank) ^ r.groups);
    log.taken = route::sampled;
    if (!PMC_DETAIL_UNLIKELY(trouble != 0)) {
        log_entry* entry = log.next;
        *entry = {what, guard, frame, caller};
        r.layout().convert(r.sample, entry->reading());
        publish(log, entry->next(r.layout().size));
        if (!PMC_DETAIL_UNLIKELY(entry == log.last)) return log.set_busy(0);
        log.taken = route::logged;
    }
    return log.slow_path(subject, guard, frame, log, what, caller);
}

/// Reads nothing, for a thread that has no recorder or whose counts would be meaningless.
inline void append_unread(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                          std::uintptr_t what, std::uintptr_t caller) noexcept {
    log.taken = route::unread;
    return log.slow_path(subject, guard, frame, log, what, caller);
}

/// With PMC_SAMPLE, this comes before the thread's own append function.
inline void check_then_append(void* subject, u64 guard, std::uintptr_t frame, thread_log& log,
                              std::uintptr_t what, std::uintptr_t caller) noexcept {
    scope_sampler& sampler = log.current->sampler;
    sampler.check();
    return sampler.append()(subject, guard, frame, log, what, caller);
}

/// Gives the thread the append function that suits its counters now.
inline void arm_log(recorder& r) noexcept {
    const auto hot = [](auto shape) -> append_function { return append_hot<decltype(shape)>; };
    r.log->append = r.arm() ? with_shape_of(r.layout(), hot) : append_sample;
    r.sampler.arm(*r.log, r.log->append, r.is_calibrating());
    // Threads that could not be sampled check too, since all share one table of costs.
    if (r.events->sampling.service != nullptr)
        store(r.events->sampling.last_append, std::exchange(r.log->append, check_then_append));
}

PMC_DETAIL_END
