// Counts what the program asks of the allocator, the string routines and the kernel, and charges
// it to the place of the call.
#pragma once

#include <pmc/detail/software/model/model.hpp>
#include <pmc/detail/software/string_routines.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <sys/socket.h>
#include <sys/uio.h>

PMC_DETAIL_BEGIN

/// The blocks that a call has allocated and not yet freed, on all of its threads. It starts out as
/// zeroed memory.
class heap_ledger {
public:
    /// What one thread has allocated and has not freed itself. No other thread's timing moves it.
    struct thread_share {
        u64 number; // 0 before its first block
        u64 held;
    };

    [[nodiscard]] u64 peak() const noexcept { return peak_; }
    [[nodiscard]] u64 peak_of_one_thread() const noexcept { return peak_of_one_thread_; }
    /// False if memory ran out.
    [[nodiscard]] bool is_whole() const noexcept { return !has_gap_; }

    PMC_DETAIL_BARE void add(u64 address, u64 size, u64 site, thread_share& share,
                             own_faults& faults) noexcept {
        if (!lock()) return;
        add_block(address, size, site, share, faults);
        unlock();
    }

    /// Returns the block's size, or 0 if it is not one of the call's.
    PMC_DETAIL_BARE u64 remove(u64 address, thread_share& share) noexcept {
        if (!lock()) return 0;
        const u64 size = remove_block(address, share);
        unlock();
        return size;
    }

    /// Calls `visit(site, bytes)` with what each site held at the peak.
    template <class Visit>
    void for_each_holder(const Visit& visit) const {
        for (const auto& [site, owner] : holders_)
            if (site != 0) visit(site, owner.peaks_seen == peaks_ ? owner.at_peak : owner.held);
    }

    void unmap() const noexcept {
        blocks_.unmap();
        holders_.unmap();
    }

private:
    struct held_block {
        u64 size;
        u64 site;
        u64 thread;
    };

    /// A new peak visits no holder. Each notes what it held then before it next changes.
    struct holder {
        u64 held;
        u64 at_peak;
        u64 peaks_seen;
    };

    /// Gives up in the end, since a signal handler may have jumped away with the lock.
    PMC_DETAIL_BARE bool lock() noexcept {
        for (u32 tries_left = 1 << 22; __atomic_exchange_n(&is_locked_, true, __ATOMIC_ACQUIRE);) {
            if (--tries_left == 0) has_gap_ = true;
            if (has_gap_) return false;
            bare_system_call(SYS_sched_yield);
        }
        return true;
    }

    PMC_DETAIL_BARE void unlock() noexcept {
        __atomic_store_n(&is_locked_, false, __ATOMIC_RELEASE);
    }

    PMC_DETAIL_BARE void add_block(u64 address, u64 size, u64 site, thread_share& share,
                                   own_faults& faults) noexcept {
        held_block* const added = blocks_.find_or_add(address, faults);
        holder* const owner = holders_.find_or_add(site, faults);
        has_gap_ = has_gap_ || added == nullptr || owner == nullptr;
        if (has_gap_) return;
        // An older block at this address was freed by code that is not counted.
        if (added->site != 0) release(*added, share);
        if (share.number == 0) share.number = ++threads_;
        share.held += size;
        if (share.held > peak_of_one_thread_) peak_of_one_thread_ = share.held;
        added->thread = share.number;
        added->size = size;
        added->site = site;
        change(*owner, size);
        if (held_ <= peak_) return;
        peak_ = held_;
        ++peaks_;
    }

    PMC_DETAIL_BARE u64 remove_block(u64 address, thread_share& share) noexcept {
        auto* const found = has_gap_ ? nullptr : blocks_.find(address);
        if (found == nullptr) return 0;
        const u64 size = found->value.size;
        release(found->value, share);
        blocks_.erase(found);
        return size;
    }

    PMC_DETAIL_BARE void release(const held_block& gone, thread_share& share) noexcept {
        if (gone.thread == share.number) share.held -= gone.size;
        change(holders_.find(gone.site)->value, 0 - gone.size);
    }

    PMC_DETAIL_BARE void change(holder& owner, u64 by) noexcept {
        if (owner.peaks_seen != peaks_) owner.at_peak = owner.held;
        owner.peaks_seen = peaks_;
        owner.held += by;
        held_ += by;
    }

    address_map<held_block> blocks_;
    address_map<holder> holders_;
    u64 held_;
    u64 peak_;
    u64 peaks_; // how often peak_ has risen
    u64 peak_of_one_thread_;
    u64 threads_;
    bool has_gap_;
    bool is_locked_;
};

/// It starts out as zeroed memory.
class library_calls {
public:
    /// A site is an address within the calling instruction.
    address_map<software_counts> sites;
    heap_ledger* heap; // null in scopes, and unless peak-heap or the model is wanted
    heap_ledger::thread_share share;
    model* simulation; // may be null
    u64 unknown_allocations;

    /// `totals` and `faults` are added to. `ledger` may be null.
    void open(const landmarks& places, software_event_set wanted, bool keeps_sites,
              software_counts& totals, own_faults& faults, heap_ledger* ledger) noexcept {
        places_ = &places;
        wanted_ = wanted;
        keeps_sites_ = keeps_sites;
        totals_ = &totals;
        faults_ = &faults;
        heap = ledger;
    }

    /// False if they are not kept, or memory ran out.
    [[nodiscard]] PMC_DETAIL_BARE bool has_all_sites() const noexcept { return keeps_sites_; }

    /// Takes the counts away from the events that were not followed all the way.
    void report_gaps(step_result& result) const noexcept {
        constexpr software_event_set need_allocations =
            set_of(software_event::allocations, software_event::allocated_bytes,
                   software_event::peak_heap, software_event::estimated_cycles);
        if (unknown_allocations != 0) result.lose(need_allocations, step_end::unknown_allocator);
        if (heap != nullptr && !heap->is_whole())
            result.lose(set_of(software_event::peak_heap) | model_events, step_end::no_memory);
    }

    /// Whether on_return() is to follow such a function. Hearing of a call takes time.
    [[nodiscard]] PMC_DETAIL_BARE bool follows(function_kind kind) const noexcept {
        constexpr software_event_set need_no_routines =
            set_of(software_event::instructions, software_event::allocations,
                   software_event::allocated_bytes, software_event::peak_heap,
                   software_event::system_calls);
        if (kind >= function_kind::copies) return (wanted_ & ~need_no_routines) != 0;
        if (kind == function_kind::frees) return heap != nullptr;
        return kind > function_kind::frees || kind == function_kind::acquires_guard;
    }

    /// The stack pointer has risen above the call's floor, and the thread is about to go on at
    /// `next`. False if what follows is left out too.
    PMC_DETAIL_BARE bool on_return(left_out_call& call, u64 result, u64 next,
                                   u64 stack_pointer) noexcept {
        const known_function& function = *call.function;
        const bool returned = next == call.return_address; // or else it threw
        call.function = nullptr;
        if (function.kind >= function_kind::copies) {
            if (returned) count_routine(function, call, result);
        } else if (function.kind == function_kind::frees) {
            count_free(call.arguments[0]);
        } else if (function.kind == function_kind::unknown_allocator) {
            ++unknown_allocations;
        } else if (function.kind != function_kind::acquires_guard) {
            count_allocation(function, call, result, returned);
        } else if (returned && static_cast<int>(result) != 0) {
            // The initialiser follows. It ends when the guard is released, or the function left.
            call.guard = call.arguments[0];
            call.floor = stack_pointer;
            return false;
        }
        return true;
    }

    /// Whether a thread has to wait depends on timing, so the calls for waiting do not count.
    PMC_DETAIL_BARE void on_system_call(u64 site, int number) noexcept {
        constexpr int futex_waitv = 449;
        if (number != SYS_futex && number != futex_waitv && number != SYS_sched_yield)
            count_system_call(site);
    }

    PMC_DETAIL_BARE void count_system_call(u64 site) noexcept {
        if (!places_->in_vdso(site) &&
            (simulation != nullptr || (wanted_ & set_of(software_event::system_calls)) != 0))
            add(counts_at(site), software_event::system_calls, 1);
    }

    /// Shows the model the `size` bytes that a system call has moved. `data` and `count` are the
    /// call's second and third arguments.
    PMC_DETAIL_BARE void touch_transfer(u64 site, int number, u64 data, u64 count,
                                        u64 size) const noexcept {
        switch (number) {
        case SYS_read:
        case SYS_write:
        case SYS_pread64:
        case SYS_pwrite64:
        case SYS_recvfrom:
        case SYS_sendto: return simulation->touch(site, data, size);
        case SYS_recvmsg:
        case SYS_sendmsg:
            count = reinterpret_cast<const msghdr*>(data)->msg_iovlen;
            data = address_of(reinterpret_cast<const msghdr*>(data)->msg_iov);
            break;
        case SYS_readv:
        case SYS_writev:
        case SYS_preadv:
        case SYS_pwritev: break;
        default: return;
        }
        for (const auto* piece = reinterpret_cast<const iovec*>(data); count-- != 0; ++piece) {
            const u64 moved = piece->iov_len < size ? piece->iov_len : size;
            simulation->touch(site, address_of(piece->iov_base), moved);
            size -= moved;
        }
    }

private:
    /// The steady instructions of a string routine that touches no byte.
    static constexpr u64 routine_instructions = 10;
    /// No address space has room for more, and sums of such sizes do not overflow.
    static constexpr u64 largest_request = u64{1} << 47;

    /// Null if sites are not kept.
    PMC_DETAIL_BARE software_counts* counts_at(u64 site) noexcept {
        software_counts* const found = keeps_sites_ ? sites.find_or_add(site, *faults_) : nullptr;
        keeps_sites_ = found != nullptr;
        return found;
    }

    PMC_DETAIL_BARE void add(software_counts* at_site, software_event which, u64 amount) noexcept {
        (*totals_)[which] += amount;
        if (at_site != nullptr) (*at_site)[which] += amount;
    }

    PMC_DETAIL_BARE void count_routine(const known_function& routine, const left_out_call& call,
                                       u64 result) noexcept {
        touched_bytes touched; // NOLINT: zeroing it may call memset
        find_touched_bytes(routine, call.arguments, result, touched);
        add(counts_at(call.return_address - 1), software_event::steady_instructions,
            routine_instructions +
                (touched.first_size + touched.second_size) / bytes_for_instruction);
        if (simulation == nullptr) return;
        if (routine.kind == function_kind::synchronises) simulation->lock(call.return_address - 1);
        simulation->touch(call.return_address - 1, touched.first_start, touched.first_size);
        simulation->touch(call.return_address - 1, touched.second_start, touched.second_size);
    }

    PMC_DETAIL_BARE void count_free(u64 address) noexcept {
        const u64 size = heap->remove(address, share);
        if (simulation != nullptr) simulation->freed(address, size);
    }

    /// The call of operator new, if that is what called the allocator.
    [[nodiscard]] PMC_DETAIL_BARE u64 site_of(const left_out_call& call) const noexcept {
        u64 site = call.return_address - 1;
        for (const u64 outer : call.forwarders_return_to) {
            if (!keeps_sites_ || outer == 0 || !places_->in_forwarder(site)) break;
            site = outer - 1;
        }
        return site;
    }

    /// Among the function's arguments, each `n` is a factor of the size, and `t` is a text
    /// that is duplicated. `p` is a block that is replaced, `k` one that is resized in place, and
    /// `o` is where the new block's address goes.
    PMC_DETAIL_BARE void count_allocation(const known_function& function, const left_out_call& call,
                                          u64 result, bool returned) noexcept {
        u64 size = 1;
        bool copies_text = false;
        u64 replaced = 0;
        u64 given = returned ? result : 0;
        for (size_t at = 0; function.arguments[at] != '\0'; ++at) {
            const u64 argument = call.arguments[at];
            switch (function.arguments[at]) {
            case 'n':
                if (__builtin_mul_overflow(size, argument, &size)) size = largest_u64;
                break;
            case 't': copies_text = true; break;
            case 'p': replaced = argument; break;
            case 'k': given = argument; break;
            case 'o':
                given = returned && static_cast<int>(result) == 0 ? value_at<u64>(argument) : 0;
                break;
            default: break;
            }
        }
        if (size > largest_request) size = largest_request;
        if (copies_text) size = given == 0 ? 0 : text_reader{1}.size_of(given);

        const u64 site = site_of(call);
        software_counts* const at_site = counts_at(site);
        add(at_site, software_event::allocations, 1);
        add(at_site, software_event::allocated_bytes, size);
        if (heap != nullptr && replaced != 0 && (given != 0 || size == 0)) count_free(replaced);
        if (given == 0) return;
        if (heap != nullptr) heap->add(given, size, site, share, *faults_);
        if (heap != nullptr && simulation != nullptr) simulation->allocated(given, size);
        if (function.kind != function_kind::allocates_zeros) return;
        add(at_site, software_event::steady_instructions, size / bytes_for_instruction);
        if (simulation != nullptr) simulation->touch(site, given, size);
    }

    const landmarks* places_;
    software_counts* totals_;
    own_faults* faults_;
    software_event_set wanted_;
    bool keeps_sites_;
};

PMC_DETAIL_END
#endif
