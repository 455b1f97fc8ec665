// All that scopes keep for one thread, and the change between its armed and unarmed states.
#pragma once

#include <pmc/detail/os/thread_context.hpp>
#include <pmc/detail/recording/costs.hpp>
#include <pmc/detail/recording/ledger_columns.hpp>
#include <pmc/detail/recording/quiet_state.hpp>

#if PMC_DETAIL_HAS_PERF()
PMC_DETAIL_BEGIN

struct process_state;

/// One choice of events. Never freed, since a thread may go on using it for a while.
struct session {
    std::string events_text;
    std::string read_text;
    std::string complaint; // about a setting that was not understood
    event_list list;
    bool is_on = false;
    bool knows_vendor_names = false;
    bool syscall_only = false;
    bool tracing = false;
    mutable const group_plan* plan = nullptr; // made by the first thread that needs it
    mutable const cost_table* costs = nullptr;
    mutable int cost_tables = 0;
    const session* older = nullptr;
};

/// A call in the trace. One value for each event follows it.
struct trace_record {
    trace_record* next;
    u64 path_index;
    u64 start;
    u64 duration;
};

/// The root, the reported paths, and then own work and a call beyond a limit, either way round.
inline constexpr size_t max_frames = 1 + max_depth + 3 + call_tree::max_depth_in_own_work;

inline constexpr u8 no_lane = 255;

struct recorder {
    quiet_state quiet; // first, where the hot path reaches it with short offsets
    call_tree tree;

    process_state* process = nullptr;
    const session* events = nullptr;
    u64 generation = 0;
    recorder* next = nullptr; // in the process's list
    recorder* next_to_free = nullptr;
    int thread_id = 0;
    thread_name name;
    thread_name final_name; // valid once `ended`
    bool ended = false;
    bool is_sequel = false; // its thread is already counted, by an earlier recorder
    u32 attention = 0;      // set by any thread: look round before the next sample
    unrecorded_calls unrecorded;
    trace_record first_trace{};
    trace_record* last_trace = &first_trace;

    hot_shape shape = hot_shape::any;
    bool can_arm = false;
    bool armed = false;
    bool counts_hardware = false;
    bool lost = false; // the host closed a descriptor
    bool is_calibrating = false;
    bool keep_unarmed = false;   // calibration's
    route forced = route::usual; // calibration's
    u64 spoilers[checkpoints] = {};
    int calibrations = 0;
    // A cost can be measured only while its groups are on the PMU. These are waited for.
    u64 unmeasured_groups = 0;
    bool unmeasured_hot_path = false;
    const cost_table* costs = &no_costs;

    counter_bank bank;
    ledger_columns own{bank};
    size_t counted_size = 0;
    u8 counted_events[max_events + 1] = {}; // those that have a source
    u8 lane_of[max_columns] = {};           // which lane a column follows in a quiet call
    u64 first_sample[max_columns] = {};
    u64 second_sample[max_columns] = {}; // while armed, the one taken when arming
    u64 scratch[max_columns] = {};

    /// For each frame: its start less own cost, then its children's counts. Filled on demand.
    u64* frame_columns = nullptr;
    frame frames[max_frames + 1]; // left untouched until needed

    // NOLINTNEXTLINE(modernize-use-equals-default): see `frames`
    PMC_DETAIL_NOINLINE recorder() noexcept {}
    recorder(const recorder&) = delete;
    recorder& operator=(const recorder&) = delete;
    PMC_DETAIL_NOINLINE ~recorder() {
        if (frame_columns != nullptr) unmap_memory(frame_columns, frame_columns_size());
    }

    PMC_DETAIL_NOINLINE bool set_up(const group_plan& plan, descriptor_table* share) noexcept {
        bank.open(plan, {target{}, false, events->syscall_only, share});
        own.set_up();
        assign_lanes(plan);
        frame_columns = static_cast<u64*>(map_unforked_memory(frame_columns_size()));
        if (frame_columns == nullptr ||
            !tree.set_up(can_arm ? 1 + quiet.registers : 1, bank.columns(), bank.event_count()))
            return false;
        push(frames, token_has_columns, tree.special(path_kind::root), 0, no_stack);
        return true;
    }

    [[nodiscard]] u64* start_of(const frame* call) const noexcept {
        return frame_columns + static_cast<size_t>(call - frames) * 2 * bank.columns();
    }
    [[nodiscard]] u64* children_of(const frame* call) const noexcept {
        return start_of(call) + bank.columns();
    }

    /// Fills a frame for a call whose start goes into columns.
    PMC_DETAIL_INLINE void push(frame* call, u64 token, const path& place, std::uintptr_t guard,
                                std::uintptr_t stack) const noexcept {
        store(call->place, place.hot);
        call->guard = guard;
        call->stack = stack;
        for (size_t lane = 0; lane <= quiet.registers; ++lane) call->lanes[lane].children = 0;
        begin_columns(call);
        store_release(call->token, token | token_has_columns);
    }

    /// From any thread.
    PMC_DETAIL_NOINLINE void demand_attention() noexcept {
        exchange(attention, 1);
        order_stores();
        quiet.distrust(shape);
    }

    /// Call with a settled second_sample. Arms if every group was read from its pages.
    PMC_DETAIL_NOINLINE void try_to_arm() noexcept {
        u32 locks = 0;
        for (size_t at = 0; at < bank.group_count(); ++at) {
            if (!bank.group_at(at).was_read_by_page()) return;
            locks += static_cast<u32>(bank.group_at(at).anchor_locks());
        }
        for (size_t at = 0; at < quiet.registers; ++at) {
            const abi::user_page& page = *quiet.pages[at];
            const u64 number = u64{load(page.index)} - 1;
            if (!is_register(number)) return;
            quiet.register_numbers[at] = number;
            registers_[at] = {load(page.offset), unused_bits(load(page.pmc_width))};
            quiet.lanes[1 + at].mask = largest_u64 >> registers_[at].unused;
        }
        // Should a page have changed since the sample, the hot path will see it at once.
        const u64 with_ring = locks + (checks_ring(shape) ? bank.software_ring().signature() : 0);
        u64* expected = quiet.expected[static_cast<size_t>(shape)];
        store(expected[before_enter], locks | spoilers[before_enter]);
        store(expected[after_enter], with_ring | spoilers[after_enter]);
        store(expected[before_leave], locks | spoilers[before_leave]);
        store(expected[after_leave], with_ring | spoilers[after_leave]);
        armed = true;
        armed_token_ = quiet.last_token;
        order_all(); // not an atomic update, which may loop and so vary in cost
        if (load(attention) != 0 || unmeasured_hot_path) demand_attention();
    }

    /// Puts the starts of the open quiet calls into columns, and books the hot path's cost.
    PMC_DETAIL_NOINLINE void disarm(frame* top) noexcept {
        quiet.distrust(shape);
        armed = false;
        const u64* cost = costs->of(true, route::usual).outer;
        frame* call = top + 1;
        while ((load(call[-1].token) & token_has_columns) == 0) --call;
        u64 open = 0;
        for (; call <= top; ++call) {
            const u64 token = atomic_add(call->token, token_has_columns);
            const u64 ended_before = (token - armed_token_) / token_step - ++open;
            begin_columns(call);
            lanes_to_columns(*call, start_of(call));
            own.spread(start_of(call), cost, 0 - ended_before, true);
        }
        own.charge(cost, (quiet.last_token - armed_token_) / token_step - open, true);
    }

    /// Makes every call take a route, from the next arming on.
    PMC_DETAIL_NOINLINE void force(route taken) noexcept {
        forced = taken;
        constexpr route given_up_at[] = {route::enter_early, route::enter_late, route::leave_early,
                                         route::leave_late};
        for (size_t where = 0; where < checkpoints; ++where)
            spoilers[where] = given_up_at[where] == taken ? no_signature : 0;
    }

    /// Lets go of the counters. The hot path may still look at the recorder, and will give up.
    PMC_DETAIL_NOINLINE void close() noexcept {
        lost = true;
        demand_attention();
        for (auto& page : quiet.pages) page = &absent_page;
        quiet.ring = &absent_page;
        bank.close();
    }

    /// Only while unarmed.
    PMC_DETAIL_NOINLINE void use_costs(const cost_table& table) noexcept {
        store_release(costs, &table);
        const route_cost& usual = table.of(true, route::usual);
        for (size_t index = 0; index < bank.event_count(); ++index) {
            if (lane_of[index] == no_lane || (lane_of[index] == 0 && index != own.wall_column()))
                continue;
            quiet.lanes[lane_of[index]].inner = usual.inner[index];
            quiet.lanes[lane_of[index]].outer = usual.outer[index];
        }
    }

private:
    [[nodiscard]] size_t frame_columns_size() const noexcept {
        return max_frames * 2 * bank.columns() * sizeof(u64);
    }

    void begin_columns(frame* call) const noexcept {
        call->traced_from = 0;
        call->spoiled = false;
        std::memset(start_of(call), 0, 2 * bank.columns() * sizeof(u64));
    }

    void lanes_to_columns(const frame& call, u64* start) const noexcept {
        const u64 elapsed =
            quiet.clock.nanoseconds(call.lanes[0].start) - second_sample[own.wall_column()];
        for (size_t column = 0; column < bank.columns(); ++column) {
            const size_t lane = lane_of[column];
            u64 value = second_sample[column] + (lane == 0 ? elapsed : 0);
            if (lane != 0 && lane != no_lane)
                value = registers_[lane - 1].offset +
                        sign_extend(call.lanes[lane].start, registers_[lane - 1].unused);
            start[column] = value - own[column];
        }
    }

    PMC_DETAIL_NOINLINE void assign_lanes(const group_plan& plan) noexcept {
        std::memset(lane_of, no_lane, sizeof lane_of);
        size_t planned_registers = 0;
        bool plans_ring = false;
        for (size_t index = 0; index < bank.event_count(); ++index) {
            const event& counted = bank.event_at(index);
            const bool is_hardware = counted.kind == event_kind::hardware;
            if (plan.errors[index] == 0 && is_hardware) ++planned_registers;
            if (plan.errors[index] == 0 && counted.kind == event_kind::software) plans_ring = true;
            if (bank.source_of(index) == source::none) continue;
            counted_events[counted_size++] = static_cast<u8>(index);
            if (is_hardware) counts_hardware = true;
            if (counts_time(counted)) lane_of[index] = 0;
        }
        // By the plan, since all threads share one hot path.
        shape = shape_for(planned_registers, plans_ring);
        can_arm = !bank.uses_usage() && !events->tracing && planned_registers <= max_registers;
        for (size_t at = 0; at < bank.group_count() && can_arm; ++at) {
            const group_reader& group = bank.group_at(at);
            can_arm = group.is_mapped();
            lane_of[group.times() + running_column] = 0;
            for (size_t member = 0; member < group.size() && can_arm; ++member) {
                quiet.pages[quiet.registers] = group.pages()[member];
                lane_of[group.column(member)] = static_cast<u8>(++quiet.registers);
            }
        }
        if (shape != hot_shape::any && quiet.registers != planned_registers) can_arm = false;
        if (bank.software_ring().page() != nullptr) quiet.ring = bank.software_ring().page();
        if (can_arm) return;
        quiet.registers = 0;
        std::memset(lane_of, no_lane, sizeof lane_of);
    }

    u64 armed_token_ = 0;
    struct {
        u64 offset;
        u64 unused;
    } registers_[max_registers] = {};
};

struct scope_observer;

/// Small and constant-initialised, so that reaching it costs nothing.
struct thread_state {
    static constexpr std::uintptr_t no_recorder = 1;
    static constexpr std::uintptr_t inside_pmc = 2; // scopes in allocations that pmc makes
    static constexpr std::uintptr_t ended = 3;      // nothing would ever free a new recorder

    /// 0 if a scope may begin. While one is beginning or ending, its stack address.
    std::uintptr_t busy = no_recorder;
    frame* top = nullptr;
    recorder* current = nullptr;
    scope_observer* observer = nullptr;
    bool is_ending = false;
};

inline thread_local thread_state this_thread;

PMC_DETAIL_END
#endif
