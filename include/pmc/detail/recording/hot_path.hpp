// Beginning and ending a quiet call. Neither has a branch but those that give up, so each costs
// a fixed number of instructions, which calibration finds and takes out again.
#pragma once

#include <pmc/detail/recording/slow_entry.hpp>

#if PMC_DETAIL_HAS_SCOPES()
PMC_DETAIL_BEGIN

template <hot_shape Shape>
class hot_path {
    static constexpr size_t registers = registers_of(Shape);
    static constexpr size_t lanes = registers == any_size ? any_size : 1 + registers;
    static constexpr size_t lane_room = registers == any_size ? max_lanes : lanes;

public:
    static u64 enter(const site* place, const void* guard, const void* stack) noexcept {
        thread_state& thread = this_thread;
        if (PMC_DETAIL_UNLIKELY(thread.busy != 0)) return enter_unready(place, guard, stack);
        set_busy(thread, address_of(PMC_DETAIL_STACK_MARK()));
        frame* parent = thread.top;
        recorder& r = *thread.current;
        quiet_state& quiet = r.quiet;
        const abi::user_page* copies[lane_room];
        const abi::user_page* const* pages = pages_of(quiet, copies);

        const u64 key = parent->place->salt ^ place->hash;
        const path_table::entry& entry = r.tree.table.candidate(key);
        node* found = entry.found;
        u64 trouble = (entry.key ^ key) | (locks(quiet, pages) ^ expected(quiet, before_enter));
        trouble = if_equal<u64>(parent->guard, address_of(guard), address_of(guard), trouble);
        trouble = or_if_above(trouble, address_of(stack), parent->stack);
        if (PMC_DETAIL_UNLIKELY(trouble != 0))
            return enter_by_detour(place, guard, stack, route::enter_early);

        // With many paths, the node is in a far cache. One shape has no instruction to spare.
        if constexpr (Shape != hot_shape::two_registers) prefetch(found);
        frame* call = parent + 1;
        read_lanes(quiet, [&](size_t lane, u64 raw) PMC_DETAIL_LAMBDA {
            call->lanes[lane] = {raw, 0};
        });
        if (PMC_DETAIL_UNLIKELY(signature(quiet, pages) != expected(quiet, after_enter)))
            return enter_by_detour(place, guard, stack, route::enter_late);

        const u64 token = quiet.last_token += token_step;
        call->guard = address_of(guard);
        call->stack = address_of(stack);
        if (PMC_DETAIL_X86()) call->caller = caller_of(address_of(stack));
        store(call->place, found);
        store(call->token, token);
        thread.top = call;
        set_busy(thread, 0);
        return token;
    }

    static void leave(u64 token) noexcept {
        thread_state& thread = this_thread;
        if (PMC_DETAIL_UNLIKELY(thread.busy != 0)) return leave_unready(token);
        set_busy(thread, address_of(PMC_DETAIL_STACK_MARK()));
        frame* call = thread.top;
        quiet_state& quiet = thread.current->quiet;
        const abi::user_page* copies[lane_room];
        const abi::user_page* const* pages = pages_of(quiet, copies);
        const u64 early =
            (load(call->token) ^ token) | (locks(quiet, pages) ^ expected(quiet, before_leave));
        if (PMC_DETAIL_UNLIKELY(early != 0)) return leave_by_detour(token, route::leave_early);

        u64 values[lane_room];
        read_lanes(quiet, [&](size_t lane, u64 raw) PMC_DETAIL_LAMBDA { values[lane] = raw; });
        const u64 changed = as_loaded(signature(quiet, pages) ^ expected(quiet, after_leave));

        node& place = *call->place;
        const u64 calls_inside = (quiet.last_token - token) / token_step;
        u64 children[lane_room];
        u64 trouble = changed;
        for_each_index<lanes>(1 + quiet.registers, [&](size_t lane) PMC_DETAIL_LAMBDA {
            // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): lanes are fixed
            const u64 advanced = values[lane] - call->lanes[lane].start;
            const u64 counted =
                lane == 0 ? quiet.clock.nanoseconds(advanced) : advanced & quiet.lanes[lane].mask;
            const u64 own = quiet.lanes[lane].inner + calls_inside * quiet.lanes[lane].outer;
            children[lane] = call->lanes[lane].children;
            values[lane] = signed_max(counted - own, children[lane]);
            const running_stats& seen = place.lanes()[lane];
            trouble = or_if_above(trouble, values[lane] - seen.min, seen.span);
            compiler_barrier(); // one lane at a time needs no spilled registers
        });
        if (PMC_DETAIL_UNLIKELY(trouble != 0)) {
            for_each_index<lanes>(1 + quiet.registers, [&](size_t lane) PMC_DETAIL_LAMBDA {
                quiet.late_values[lane] = values[lane];
            });
            quiet.late_values_hold = changed == 0;
            return leave_by_detour(token, route::leave_late);
        }

        frame* parent = call - 1;
        const u64 begun = place.updates.begin();
        for_each_index<lanes>(1 + quiet.registers, [&](size_t lane) PMC_DETAIL_LAMBDA {
            place.lanes()[lane].add_to_sums(values[lane], children[lane]);
            place.lanes()[lane].count_in_bucket(values[lane]);
            parent->lanes[lane].children += values[lane];
        });
        place.updates.end(begun);
        store(call->token, 0);
        thread.top = parent;
        set_busy(thread, 0);
    }

private:
    using page_pointers = const abi::user_page* const*;

    /// A few pointers are copied, so that they stay in registers across the fences.
    PMC_DETAIL_INLINE static page_pointers pages_of(const quiet_state& quiet,
                                                    const abi::user_page** copies) noexcept {
        if constexpr (registers != 2) return quiet.pages;
        for_each_index<registers>(0, [&](size_t at)
                                         PMC_DETAIL_LAMBDA { copies[at] = quiet.pages[at]; });
        return copies;
    }

    PMC_DETAIL_INLINE static u64 expected(const quiet_state& quiet, checkpoint where) noexcept {
        return load(quiet.expected[static_cast<size_t>(Shape)][where]);
    }

    PMC_DETAIL_INLINE static u64 locks(const quiet_state& quiet, page_pointers pages) noexcept {
        return sum_of_locks<registers>(pages, quiet.registers);
    }

    PMC_DETAIL_INLINE static u64 signature(const quiet_state& quiet, page_pointers pages) noexcept {
        if constexpr (!checks_ring(Shape)) return locks(quiet, pages);
        const abi::user_page& ring = *quiet.ring;
        return locks(quiet, pages) + load(ring.data_head) + load(ring.lock);
    }

    PMC_DETAIL_INLINE static void prefetch(node* place) noexcept {
        __builtin_prefetch(place, 1);
        __builtin_prefetch(place->lanes() + 1, 1);
    }

    /// With no register to read, a fence would cost more than it is worth to the clock.
    template <class Keep>
    PMC_DETAIL_INLINE static void read_lanes(const quiet_state& quiet, const Keep& keep) noexcept {
        if constexpr (registers != 0) fence_instructions();
        for_each_index<registers>(quiet.registers, [&](size_t at) PMC_DETAIL_LAMBDA {
            keep(1 + at, read_register(quiet.register_numbers[at]));
        });
        keep(0, quiet.clock.ticks());
        if constexpr (registers != 0) fence_instructions();
        compiler_barrier();
    }
};

template <hot_shape Shape>
PMC_DETAIL_NOINLINE void use_hot_path(entry_points& entry) noexcept {
    store(entry.leave, hot_path<Shape>::leave);
    store(entry.enter, hot_path<Shape>::enter);
}

PMC_DETAIL_NOINLINE void choose_hot_path(entry_points& entry, hot_shape shape) noexcept {
    switch (shape) {
    case hot_shape::any: return use_hot_path<hot_shape::any>(entry);
    case hot_shape::clock_and_ring: return use_hot_path<hot_shape::clock_and_ring>(entry);
    case hot_shape::two_registers: return use_hot_path<hot_shape::two_registers>(entry);
    case hot_shape::four_registers_and_ring:
        return use_hot_path<hot_shape::four_registers_and_ring>(entry);
    }
}

PMC_DETAIL_END
#endif
