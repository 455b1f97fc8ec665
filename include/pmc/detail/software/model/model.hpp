// One thread's model of a CPU, which drains the logs of trace.hpp into caches and a branch
// predictor. It knows no instruction set. docs/software-counting.md has the overview.
#pragma once

#include <pmc/detail/software/model/branches.hpp>
#include <pmc/detail/software/model/caches.hpp>
#include <pmc/detail/software/model/trace.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

class model {
public:
    /// A place in the program, and what it has caused.
    struct site {
        u64 address;
        model_counts counts;
    };

    /// Null if there is no memory. It sets the cursors, which must outlive it. Unless `by_site`,
    /// all counts go to site 0.
    PMC_DETAIL_BARE static model* open(trace_cursors& cursors, own_faults& faults,
                                       bool by_site) noexcept {
        model_arena first{};
        first.faults = &faults;
        auto* const made = first.take<model>();
        if (made == nullptr) return nullptr;
        made->arena_ = first;
        made->learned_.faults = &faults;
        made->cursors_ = &cursors;
        made->site_mask_ = by_site ? ~u32{0} : 0;
        if (!made->map_logs()) {
            made->close();
            return nullptr;
        }
        made->restart_cold();
        made->add_site(0);
        return made;
    }

    PMC_DETAIL_BARE void close() noexcept {
        if (logs_ != 0) bare_system_call(SYS_munmap, logs_, logs_size);
        site_numbers_.unmap();
        forget();
        arena_.release();
    }

    /// Forgets all that the caches and the predictor have seen, and keeps the counts.
    PMC_DETAIL_BARE void restart_cold() noexcept {
        drain();
        forget();
        caches_ = learned_.take<caches>();
        target_numbers_ = learned_.take<address_map<u64>>();
        if (caches_ != nullptr) caches_->open(learned_);
        for (u32 at = 0; at < branches_.size; ++at) branches_.items[at].forget();
        past_ = 0;
    }

    /// The cursors of empty logs.
    [[nodiscard]] PMC_DETAIL_BARE const trace_cursors& starts() const noexcept { return starts_; }

    /// The number for a record's label. The same address always has the same one.
    PMC_DETAIL_BARE u32 site_at(u64 address) noexcept {
        u64* const number = number_in(site_numbers_, address * hash_factor);
        if (number != nullptr && *number == 0) *number = add_site(address);
        return number != nullptr ? static_cast<u32>(*number) : 0;
    }

    PMC_DETAIL_BARE void drain() noexcept {
        drain_accesses();
        drain_branches();
    }

    // What the program does outside translated code. `caller` is an address in the program.

    PMC_DETAIL_BARE void touch(u64 caller, u64 address, u64 size) noexcept {
        if (size == 0) return;
        drain_accesses();
        const u32 number = site_at(caller);
        if (is_whole()) caches_->touch_all(address, size, counts_of(number << label_bits));
    }
    PMC_DETAIL_BARE void lock(u64 caller) noexcept {
        const u32 number = site_at(caller);
        if (is_whole()) ++counts_of(number << label_bits).of[model_counts::locked_instructions];
    }
    PMC_DETAIL_BARE void allocated(u64 address, u64 size) noexcept {
        drain_accesses();
        if (size != 0 && is_whole()) caches_->add_block(address, size);
    }
    PMC_DETAIL_BARE void freed(u64 address, u64 size) noexcept {
        drain_accesses();
        if (size != 0 && is_whole()) caches_->remove_block(address, size);
    }

    [[nodiscard]] model_counts total() const noexcept {
        model_counts sum{};
        for (u32 at = 0; at < sites_.size; ++at) sum += sites_.items[at].counts;
        return sum;
    }

    /// False if memory ran out, and the counts mean nothing.
    [[nodiscard]] PMC_DETAIL_BARE bool is_whole() const noexcept {
        return !arena_.is_exhausted && !learned_.is_exhausted;
    }
    [[nodiscard]] PMC_DETAIL_BARE const model_array<site>& sites() const noexcept { return sites_; }

private:
    static constexpr u64 logs_size = 3 * trace_cursors::boundary;

    /// The access log crosses one boundary, and the branch log the next. Only the pages that are
    /// likely to be used are brought in.
    PMC_DETAIL_BARE bool map_logs() noexcept {
        using log = trace_cursors;
        constexpr u64 usual_excess = 4096;
        static_assert(log::access_bytes + log::slack + log::branch_bytes <= log::boundary);
        logs_ = map_pages(0, logs_size, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        if (logs_ == 0) return false;
        const u64 crossed = (logs_ + log::access_bytes + log::boundary - 1) & ~(log::boundary - 1);
        cursors_->accesses = starts_.accesses = crossed - log::access_bytes;
        cursors_->branches = starts_.branches = crossed + log::boundary - log::branch_bytes;
        populate(starts_.accesses, log::access_bytes + usual_excess, true, *arena_.faults);
        populate(starts_.branches, log::branch_bytes + usual_excess, true, *arena_.faults);
        return true;
    }

    PMC_DETAIL_BARE void forget() noexcept {
        if (target_numbers_ != nullptr) target_numbers_->unmap();
        learned_.release();
    }

    /// A new key's number is 0. Null if there is no memory.
    PMC_DETAIL_BARE u64* number_in(address_map<u64>& numbers, u64 key) noexcept {
        u64* const number = numbers.find_or_add(key, *arena_.faults);
        if (number == nullptr) arena_.is_exhausted = true;
        return number;
    }

    PMC_DETAIL_BARE u32 add_site(u64 address) noexcept {
        if (sites_.size >> (32 - label_bits) != 0) arena_.is_exhausted = true;
        if (!is_whole() || !sites_.grow(arena_) || !branches_.grow(arena_)) return 0;
        sites_.items[sites_.size - 1].address = address;
        return sites_.size - 1;
    }

    PMC_DETAIL_BARE_INLINE model_counts& counts_of(u32 label) noexcept {
        return sites_.items[label >> label_bits & site_mask_].counts;
    }

    PMC_DETAIL_BARE void drain_accesses() noexcept {
        const u64 end = is_whole() ? cursors_->accesses : starts_.accesses;
        cursors_->accesses = starts_.accesses;
        caches* const levels = caches_;
        for (u64 at = starts_.accesses; at != end;) {
            const auto& record = *reinterpret_cast<const access_record*>(at);
            const u64 address = record.address;
            if (PMC_DETAIL_UNLIKELY(address % granule_size + static_cast<u8>(record.label) >
                                    granule_size)) {
                at += take_other(record);
                continue;
            }
            if (PMC_DETAIL_UNLIKELY(!levels->is_known_hit(address)))
                levels->touch(address, counts_of(record.label));
            at += sizeof record;
        }
    }

    /// For all but an access within one granule. Returns how many bytes of the log it takes.
    PMC_DETAIL_BARE u64 take_other(const access_record& record) noexcept {
        model_counts& counts = counts_of(record.label);
        switch (static_cast<u8>(record.label)) {
        case access_record::prefetch: caches_->touch(record.address, counts, false); break;
        case access_record::locked: ++counts.of[model_counts::locked_instructions]; break;
        case access_record::division: ++counts.of[model_counts::divisions]; break;
        case access_record::span: {
            const u64 from = record.address;
            const u64 to = (&record)[1].address;
            if (from <= to)
                caches_->touch_all(from, to - from, counts);
            else
                caches_->touch_all(to + 1, from - to, counts);
            return 2 * sizeof record;
        }
        case access_record::gather:
            take_gather(reinterpret_cast<const gather_record&>(record), counts);
            return sizeof(gather_record);
        default: caches_->touch_all(record.address, static_cast<u8>(record.label), counts);
        }
        return sizeof record;
    }

    PMC_DETAIL_BARE void take_gather(const gather_record& gather, model_counts& counts) noexcept {
        for (u64 lane = 0; lane < gather.lane_count; ++lane) {
            if ((gather.lanes >> lane & 1) == 0) continue;
            const u64 place = address_of(gather.indices) + lane * gather.index_size;
            const i64 index =
                gather.index_size == 4 ? value_at<std::int32_t>(place) : value_at<i64>(place);
            caches_->touch_all(gather.head.address + static_cast<u64>(index) * gather.scale,
                               gather.element_size, counts);
        }
    }

    PMC_DETAIL_BARE void drain_branches() noexcept {
        const u64 end = is_whole() ? cursors_->branches : starts_.branches;
        branch_predictor* const states = branches_.items;
        branch_predictor::history past = past_;
        for (u64 at = starts_.branches; at != end;) {
            const auto& record = *reinterpret_cast<const branch_record*>(at);
            const u32 label = record.label;
            branch_predictor& branch = states[label >> label_bits];
            const branch_predictor::history before = past;
            auto outcome = static_cast<u8>(label);
            if (PMC_DETAIL_UNLIKELY(outcome == branch_record::indirect)) {
                outcome = number_target(branch, label, record.target);
                past = past << 4 ^ outcome;
                at += sizeof record;
            } else {
                past = past << 1 | outcome;
                at += sizeof label;
            }
            if (!branch.knows(before, outcome))
                branch.learn(before, outcome, counts_of(label), learned_);
        }
        past_ = past;
        cursors_->branches = starts_.branches;
    }

    /// A branch's targets are numbered as they turn up, so that their addresses do not matter.
    PMC_DETAIL_BARE u8 number_target(branch_predictor& branch, u32 label, u64 target) noexcept {
        u64* const number = number_in(*target_numbers_, ((target * hash_factor) ^ label) | 1);
        if (number == nullptr) return 0;
        if (*number == 0) *number = 0x100U | ++branch.targets;
        return static_cast<u8>(*number);
    }

    model_arena arena_;
    model_arena learned_; // has what restart_cold() forgets
    caches* caches_;
    u64 logs_;
    trace_cursors* cursors_;
    trace_cursors starts_;
    model_array<site> sites_;
    model_array<branch_predictor> branches_; // one for each site
    address_map<u64> site_numbers_; // by a hash of the address, since sites lie close together
    address_map<u64>* target_numbers_;
    branch_predictor::history past_;
    u32 site_mask_;
};

PMC_DETAIL_END
#endif
