// Reads one group's counters through their user pages, with no system call, and chooses between
// that and read().
#pragma once

#include <pmc/detail/base/unroll.hpp>
#include <pmc/detail/counters/kernel_groups.hpp>

PMC_DETAIL_BEGIN

/// After a context switch, a reader refreshes what it knows of the pages ("catches up"), and starts
/// again if another switch comes meanwhile. This limit ends that under a debugger, where every
/// instruction is a switch.
inline constexpr unsigned max_catch_ups = 32;

/// Whether the page can ever offer a register. That is settled when the event is opened.
inline bool allows_user_reads(const abi::user_page& page) noexcept {
    return (load(page.capabilities) & abi::cap_user_rdpmc) != 0 && load(page.pmc_width) != 0;
}

/// Locks only grow, so their sum stands still exactly while all of them do. The leader's alone
/// would not do: a member's page changes by itself when it overflows or is moved.
template <size_t Size = any_size>
PMC_DETAIL_INLINE u32 sum_of_locks(const abi::user_page* const* pages, size_t size) noexcept {
    u32 sum = 0;
    for_each_index<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA { sum += load(pages[at]->lock); });
    return sum;
}

/// The kernel is rewriting a page while its lock is odd.
inline bool is_being_written(const abi::user_page* const* pages, size_t size) noexcept {
    u32 any_bits = 0;
    for (size_t at = 0; at < size; ++at) any_bits |= load(pages[at]->lock);
    return (any_bits & 1) != 0;
}

/// Hands each member's count to `keep(member, count)`, and reads the clock. False if a member has
/// no register now. The counts hold only if the locks stood still from before to after.
/// `unused` has each register's unused bits, which are settled when the event is opened.
template <size_t Size, bool (*MayRead)(u64) = is_register, class Keep>
PMC_DETAIL_INLINE bool read_members(const abi::user_page* const* pages, size_t size,
                                    const u64* unused, const wall_clock& clock, u64& ticks,
                                    const Keep& keep) noexcept {
    fence_instructions();
    const bool has_registers = for_all_indexes<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA {
        const abi::user_page& page = *pages[at];
        const u64 number = as_loaded(page.index) - 1;
        if (PMC_DETAIL_UNLIKELY(!MayRead(number))) return false;
        const u64 raw = read_register(number);
        keep(at, sign_extend(raw, unused[at]) + page.offset);
        return true;
    });
    if (!has_registers) return false;
    ticks = clock.ticks();
    fence_instructions();
    return true;
}

/// Nanoseconds since the kernel wrote the page's times. Needs cap_user_time.
inline u64 age_of_times(const abi::user_page& page, u64 cycles) noexcept {
    if ((load(page.capabilities) & abi::cap_user_time_short) != 0) {
        const u64 base = load(page.time_cycles);
        cycles = base + ((cycles - base) & load(page.time_mask));
    }
    return load(page.time_offset) +
           multiply_shift(cycles, load(page.time_mult), load(page.time_shift) & 63U);
}

class open_group : public kernel_groups {
public:
    /// An event that fails to open gets its error, and the rest count.
    void open(const group_context& context, const event_selection& selection,
              const lent_group* loan, const wall_clock& clock) noexcept {
        pages_ = context.pool.pages + context.pool.size;
        unused_ = context.pool.unused + context.pool.size;
        if (loan != nullptr) return borrow_parts(context, selection, *loan);
        open_parts(context, selection);
        if (size() == 0) return;
        bool by_page = true;
        for (const u8 index : selection)
            by_page &= wants_user_page(context.list, context.list.events[index], context.options);
        // A page must be mapped before the first read(), which would spoil its offset.
        if (by_page && has_equal_parts()) map_pages();
        enable();
        if (mapped_) has_slow_registers_ = is_read_cheaper(clock);
        if (mapped_ && (has_slow_registers_ || lacks_user_access())) unmap_pages();
        if (context.options.share != nullptr && !context.options.syscall_only && is_hardware())
            close_followers();
    }

    void close(bool mapped_here) noexcept {
        if (mapped_here) unmap_pages();
        close_parts();
    }

    /// For a mapped group: the first member of the part that is on the PMU, if any is.
    [[nodiscard]] PMC_DETAIL_INLINE size_t live_part() const noexcept {
        size_t live = 0;
        for (size_t first = part_size(); first < size(); first += part_size())
            live = load(pages_[first]->index) != 0 ? first : live;
        return live;
    }

    /// Whether this register, a page's `index` less one, may be read.
    [[nodiscard]] PMC_DETAIL_INLINE bool may_read(u64 number) const noexcept {
        return parts() == 1 ? is_register(number) : is_on_all_intel_cores(number);
    }

    [[nodiscard]] bool has_registers() const noexcept {
        const size_t first = live_part();
        for (size_t at = first; at < first + part_size(); ++at)
            if (!may_read(u64{load(pages_[at]->index)} - 1)) return false;
        return true;
    }

    /// Puts each member's count in its column, as read_members() finds them.
    PMC_DETAIL_INLINE bool read_registers(const wall_clock& clock, u64* out,
                                          u64& ticks) const noexcept {
        if (PMC_DETAIL_UNLIKELY(parts() != 1)) return read_live_part(clock, out, ticks);
        const auto keep = [&](size_t at, u64 value) { out[column(at)] = value; };
        return read_members<any_size>(pages_, size(), unused_, clock, ticks, keep);
    }

    [[nodiscard]] const abi::user_page* const* pages() const noexcept { return pages_; }
    [[nodiscard]] const u64* unused() const noexcept { return unused_; }
    /// Whether it is read through its pages.
    [[nodiscard]] bool is_mapped() const noexcept { return mapped_; }
    [[nodiscard]] bool has_slow_registers() const noexcept { return has_slow_registers_; }
    [[nodiscard]] int map_error() const noexcept { return map_error_; }

private:
    /// The pages of the other core types have no register, and their whole count as the offset.
    PMC_DETAIL_NOINLINE bool read_live_part(const wall_clock& clock, u64* out,
                                            u64& ticks) const noexcept {
        const size_t live = live_part();
        const auto keep = [&](size_t at, u64 value) { out[column(at)] = value; };
        if (!read_members<any_size, is_on_all_intel_cores>(pages_ + live, part_size(),
                                                           unused_ + live, clock, ticks, keep))
            return false;
        for (size_t at = 0; at < size(); ++at)
            if (at - live >= part_size()) out[column(at)] += load(pages_[at]->offset);
        return true;
    }

    int map_page(size_t at) noexcept {
        return -kernel.map(member(at).descriptor.number, page_size(), false, pages_ + at);
    }

    void map_pages() noexcept {
        mapped_ = true;
        for (size_t at = 0; at < size() && mapped_; ++at) {
            map_error_ = map_page(at);
            if (map_error_ != 0 || !allows_user_reads(*pages_[at]))
                unmap_pages();
            else
                unused_[at] = unused_bits(load(pages_[at]->pmc_width));
        }
    }

    void unmap_pages() noexcept {
        for (size_t at = 0; at < size(); ++at) {
            if (pages_[at] != nullptr) kernel.unmap(pages_[at], page_size());
            pages_[at] = nullptr;
        }
        mapped_ = false;
    }

    /// A mapping keeps its event open, and only leaders are ever read with read().
    void close_followers() noexcept {
        for (size_t part = 0; part < parts() && map_error_ == 0; ++part)
            for (size_t at = start_of(part) + 1; at < start_of(part + 1); ++at)
                if (pages_[at] != nullptr || map_page(at) == 0) member(at).descriptor.close();
    }

    /// arm64 claims the capability even when its sysctl is off, but never offers a register.
    [[nodiscard]] bool lacks_user_access() const noexcept {
        // The group runs, yet has no register. A context switch could explain that, so try again.
        for (unsigned tries = 0; tries < max_catch_ups; ++tries) {
            const u32 locks = sum_of_locks(pages_, size());
            group_times first{};
            group_times second{};
            if (load(pages_[live_part()]->index) != 0 || read_times(first) != 0 ||
                read_times(second) != 0)
                break;
            if (sum_of_locks(pages_, size()) == locks) return second.running > first.running;
        }
        return false;
    }

    /// A hypervisor may take microseconds to answer each register read.
    [[nodiscard]] bool is_read_cheaper(const wall_clock& clock) const noexcept {
        constexpr u64 cheapest_system_call = 200; // nanoseconds
        u64 counts[max_events + 2];
        u64 by_page = largest_u64;
        u64 by_read = largest_u64;
        for (int turn = 0; turn < 3; ++turn) { // the least of each, in case of interrupts
            u64 ticks = 0;
            group_times times{};
            const u64 start = probes.stopwatch(clock);
            if (!read_registers(clock, counts, ticks)) return false;
            const u64 middle = probes.stopwatch(clock);
            by_page = std::min(by_page, middle - start);
            if (by_page < cheapest_system_call || read(counts, times) != 0) return false;
            by_read = std::min(by_read, probes.stopwatch(clock) - middle);
        }
        return by_read + by_read / 8 < by_page; // a scope does more work around a read()
    }

    abi::user_page** pages_ = nullptr;
    u64* unused_ = nullptr;
    bool mapped_ = false;
    bool has_slow_registers_ = false;
    int map_error_ = 0;
};

PMC_DETAIL_END
