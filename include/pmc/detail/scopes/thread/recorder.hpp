// One thread's counters, log and call tree, and the steps that the slow path takes with them.
#pragma once

#include <pmc/detail/scopes/fold/fold_loop.hpp>
#include <pmc/detail/scopes/thread/scope_sampler.hpp>
#include <pmc/detail/scopes/tree/tree_merge.hpp>

PMC_DETAIL_BEGIN

/// One choice of events. Never freed, since a thread may go on using it for a while.
struct session {
    std::string events_text;
    std::string read_text;
    std::string complaint; // about a setting that was not understood
    event_list list;
    bool is_on = false;
    bool knows_vendor_names = false;
    bool syscall_only = false;
    bool in_software = false;
    bool tracing = false;
    mutable trace_ring trace; // set up only if `tracing`
    sampling_session first_sampling;
    mutable const sampling_session* sampling = &first_sampling;
    mutable const group_plan* plan = nullptr; // made by the first thread that needs it
    mutable const cost_table* costs = nullptr;
    mutable int calibrations = 0;
    const session* older = nullptr;

    [[nodiscard]] open_options options(descriptor_table* share) const noexcept {
        return {target{}, false, syscall_only, share, 0, in_software};
    }
};

/// The costs of tasks are measured only once the program has made one.
inline bool uses_tasks = false;

inline constexpr size_t max_log_entries = 384;
inline constexpr size_t max_log_bytes = size_t{32} << 10;

struct recorder {
    const session* events = nullptr;
    u64 generation = 0;
    recorder* next = nullptr; // in the process's list
    thread_log* log = nullptr;
    thread_name final_name; // valid once `ended`
    bool ended = false;
    bool is_lost = false; // the host closed a descriptor
    bool counts_only_time_and_faults = false;

    /// Covers the log's entries and all of `fold`.
    update_sequence updates;
    folder fold;
    folder* active = &fold;     // calibration has one of its own; null once the log is another's
    call_tree* tasks = nullptr; // those that have ended on this thread
    open_call::column* task_columns = nullptr; // where the next of those is put together

    scope_sampler sampler;
    counter_bank bank;
    unsigned flaws = 0;              // of `bank_reading`
    u64 state = 0;                   // the counting_state() that the costs are for
    u64 groups = 0;                  // those that were on the PMU then
    u64 retries = 0;                 // the bank's, as of the last reading that was accounted for
    u64 bases[max_hot_columns] = {}; // a hot column's count, less what the log has for it
    bool has_moved[max_events + 1] = {}; // each event, since it was opened; snapshots read these
    u64 bank_reading[max_columns];
    u64 reading[max_columns];
    alignas(log_entry) unsigned char entries[max_log_bytes];

    // NOLINTNEXTLINE(modernize-use-equals-default): the arrays stay untouched until they are needed
    recorder() noexcept {}
    recorder(const recorder&) = delete;
    recorder& operator=(const recorder&) = delete;
    ~recorder() {
        if (tasks != nullptr) destroy_mapped(tasks, spares.trees);
    }

    [[nodiscard]] const column_layout& layout() const noexcept { return fold.tree.layout; }
    [[nodiscard]] bool is_calibrating() const noexcept { return active != &fold; }
    [[nodiscard]] drop_cause cause_of_loss() const noexcept {
        return bank.counts_in_software() ? drop_cause::translation_ended
                                         : drop_cause::descriptors_closed;
    }
    log_entry* first_entry() noexcept { return reinterpret_cast<log_entry*>(entries); }

    bool set_up(const group_plan& plan, descriptor_table* share) noexcept {
        bank.open(plan, events->options(share));
        lay_out_columns(fold.tree.layout, bank);
        counts_only_time_and_faults = bank.group_count() == 0 && needs_no_system_call(bank);
        std::fill_n(bank_reading, bank.columns(), 0);
        for (int turn = 0; turn < 2; ++turn) { // a group's state shows between two readings
            flaws = bank.take_reading(bank_reading);
            settle();
        }
        convert_reading(); // or the first call would take the page fault on `reading`
        return fold.set_up();
    }

    /// Completes the last reading. False if the recorder is of no more use.
    bool settle() noexcept {
        if (flaws != 0)
            is_lost = is_lost || (flaws & reading_lost) != 0 || !bank.settle(bank_reading);
        flaws = 0;
        return !is_lost;
    }

    void note_movement() noexcept {
        for (size_t index = 0; index < bank.event_count(); ++index)
            if (bank_reading[index] != 0) store(has_moved[index], true);
    }

    /// What recording costs depends on the sources, and on which groups are on the PMU.
    [[nodiscard]] u64 counting_state() const noexcept {
        u64 by_page = 0;
        for (size_t at = 0; at < bank.group_count(); ++at)
            by_page = by_page * 2 + static_cast<u64>(bank.group_at(at).was_read_by_page());
        return mix_bits(mix_bits(layout().identity + groups_on(bank)) + by_page) +
               (load(uses_tasks) ? 1 : 0) + (sampler.checks() ? 2 : 0);
    }

    /// Call in an update, with the log empty.
    void enter_interval(u64 interval) noexcept {
        if (std::exchange(fold.context.interval, interval) == interval) return;
        fold.tree.begin_interval();
        if (tasks != nullptr) tasks->begin_interval();
    }

    /// Empties the log into the tree, and moves on to its last reading.
    void fold_log() noexcept {
        if (log->next == first_entry()) return;
        const update_sequence::update changing{updates};
        fold_log_in_update();
    }

    void fold_log_in_update() noexcept {
        fold_entries(*active, first_entry(), log->next);
        store(log->next, first_entry());
    }

    /// Moves on to the last reading, which stands for an entry that the hot path gave up on.
    void advance_to_reading(route taken) noexcept {
        const update_sequence::update changing{updates};
        if (taken == route::early) active->charge_ahead(cost::before_early);
        if (taken == route::late) active->charge_ahead(cost::before_late);
        // When groups change turns, the one that retries is read after those that have counted.
        if (groups_on(bank) == groups)
            active->charge_ahead(cost::retry, bank.clock().retries - retries);
        // A group can come on inside the read() that finds it off, and then shows no gap. The open
        // calls began without its costs, so they must not pass for whole.
        const u64 came_on = groups_on(bank) & ~groups;
        for (size_t at = 0; at < bank.group_count(); ++at)
            active->columns[layout().counters + at * time_columns + gap_column].offset +=
                came_on >> at & 1;
        active->advance(convert_reading(), layout().size);
    }

    /// Counts on from the last reading, and charges all up to it to nobody.
    PMC_DETAIL_INLINE void resume_at_reading() noexcept {
        const update_sequence::update changing{updates};
        retries = bank.clock().retries;
        active->skip_to(convert_reading(), layout().size);
        active->charge_ahead(cost::after);
    }

    /// Tells the empty log what to read, as of the last settled reading. Returns whether that is
    /// the hot columns, and not whole readings.
    bool arm() noexcept {
        const column_layout& columns = layout();
        counter_register registers[max_registers];
        u32 locks = 0;
        const bool is_hot = needs_no_system_call(bank) && view_registers(bank, registers, locks);
        const update_sequence::update changing{updates};
        for (size_t at = 0; at < columns.hot; ++at) set_base(at, 0);
        for (size_t at = 0; at < columns.registers && is_hot; ++at) {
            log->pages[at] = registers[at].page;
            log->register_numbers[at] = registers[at].number;
            active->unused_bits[1 + at] = registers[at].unused;
            set_base(1 + at, registers[at].base);
        }
        const ring& software = bank.software_ring();
        log->pages[columns.registers] = columns.has_ring ? software.page() : &absent_page;
        if (is_hot && columns.has_ring) {
            locks += software.settled_lock();
            if (columns.has_task_clock)
                set_base(1 + columns.registers, software.task_clock_less_clock());
            if (columns.has_page_faults) set_base(columns.hot - 1, software.faults_less_head());
        }
        log->faults_column = columns.registers + (columns.has_task_clock ? 2 : 1);
        log->clock_rate = bank.clock().nanoseconds(u64{1} << 32);
        log->all_locks = locks;
        // If that lock has moved since the reading, the next reading will show it.
        store(log->first_lock, is_hot ? load(log->pages[0]->lock) : 0);
        groups = groups_on(bank);
        active->is_hot = is_hot;
        size_log();
        return is_hot;
    }

private:
    /// The fold's offset moves with the base, or the step would pass for pmc's own work.
    void set_base(size_t column, u64 base) noexcept {
        fold.columns[column].offset += base - std::exchange(bases[column], base);
    }

    PMC_DETAIL_INLINE const u64* convert_reading() noexcept {
        layout().convert(bank_reading, reading);
        for (size_t at = 0; at < layout().hot; ++at) reading[at] -= bases[at];
        return reading;
    }

    void size_log() noexcept {
        const size_t size = log->entry_size = entry_bytes(active->width());
        // The fold marks the end in one more entry.
        const size_t bytes = std::min(max_log_entries, max_log_bytes / size - 1) * size;
        log->last = reinterpret_cast<log_entry*>(entries + bytes - size);
        store(log->next, first_entry());
        // The hot path must find the log's pages present.
        for (; touched_ <= bytes; touched_ += sizeof(u64)) entries[touched_] = 0;
    }

    size_t touched_ = 0;
};

PMC_DETAIL_END
