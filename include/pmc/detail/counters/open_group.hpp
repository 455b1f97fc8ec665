// The descriptors and user pages of one group, and its read().
#pragma once

#include <pmc/detail/counters/plan.hpp>
#include <pmc/detail/counters/point_data.hpp>
#include <pmc/detail/counters/user_page.hpp>

PMC_DETAIL_BEGIN

struct group_member {
    perf_descriptor descriptor;
    size_t column = 0; // where its count goes in a sample
    u64 last_value = 0;
};

/// The members of all groups of one thread. On a hybrid CPU an event has one for each core type.
struct member_pool {
    size_t size = 0;
    group_member members[max_events * max_core_types];
    abi::user_page* pages[max_events * max_core_types] = {};
    u64 unused[max_events * max_core_types] = {}; // bits of each register
};

/// On a hybrid CPU a group has one part, a kernel group, for each core type.
class open_group {
public:
    /// An event that fails to open gets its error, and the rest count. `spare` is a column that
    /// nobody reads.
    void open(const event_list& list, const event_selection& selection, const open_options& options,
              member_pool& pool, size_t spare, int* errors) noexcept {
        members_ = pool.members + pool.size;
        pages_ = pool.pages + pool.size;
        unused_ = pool.unused + pool.size;
        bool by_page = true;
        for (const u8 index : selection) {
            hardware_ = hardware_ || list.events[index].kind == event_kind::hardware;
            by_page = by_page && wants_user_page(list, list.events[index], options);
        }
        const size_t core_types = hardware_ ? core_types_to_open(list, options) : 1;
        for (size_t type = 0; type < core_types; ++type)
            open_part(list, selection, options, type, spare, errors);
        if (parts_ < core_types) give_up(selection, errors);
        pool.size += size_;
        // A page must be mapped before the first read(), which would spoil its offset.
        if (by_page && size_ > 0) map_pages();
        for (size_t part = 0, first = 0; part < parts_; first += part_sizes_[part++])
            kernel.control(members_[first].descriptor.number, abi::request::enable, 0);
        if (mapped_ && lacks_user_access()) unmap_pages();
    }

    void close(bool mapped_here) noexcept {
        if (mapped_here) unmap_pages();
        while (size_ > 0) members_[--size_].descriptor.close();
    }

    /// Returns 0, or why there are no counts.
    PMC_DETAIL_INLINE int read(u64* out, group_times& times) const noexcept {
        group_record record;
        if (PMC_DETAIL_UNLIKELY(parts_ != 1)) return read_parts(out, times);
        const group_member* members = members_;
        if (const int error = read_part(members->descriptor, size_, record)) return error;
        for (size_t at = size_; at-- > 0;) out[members[at].column] = record.members[at].value;
        times = {record.running, record.enabled - record.running};
        return 0;
    }

    /// For a mapped group, which has one part.
    int read_times(group_times& times) const noexcept {
        group_record record;
        const int error =
            is_own() ? read_part(members_->descriptor, size_, record) : descriptor_lost;
        if (error == 0) times = {record.running, record.enabled - record.running};
        return error;
    }

    [[nodiscard]] bool has_registers() const noexcept {
        for (size_t at = 0; at < size_; ++at)
            if (!is_register(u64{load(pages_[at]->index)} - 1)) return false;
        return true;
    }

    [[nodiscard]] bool is_own() const noexcept { return members_->descriptor.is_own(); }
    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] size_t column(size_t member) const noexcept { return members_[member].column; }
    [[nodiscard]] const abi::user_page* const* pages() const noexcept { return pages_; }
    [[nodiscard]] const u64* unused() const noexcept { return unused_; }
    [[nodiscard]] bool is_hardware() const noexcept { return hardware_; }
    [[nodiscard]] bool is_mapped() const noexcept { return mapped_; }
    [[nodiscard]] bool has_mixed_cores() const noexcept { return parts_ > 1; }
    [[nodiscard]] int map_error() const noexcept { return map_error_; }

protected:
    u64& last_value(size_t member) noexcept { return members_[member].last_value; }

private:
    PMC_DETAIL_INLINE static int read_part(const perf_descriptor& leader, size_t size,
                                           group_record& record) noexcept {
        const size_t bytes = group_record::bytes_for(size);
        long got = 0;
        int tries = 0;
        // Another process's group cannot be read while a new thread is inheriting it.
        do got = read_directly(leader.number, &record, bytes);
        while (PMC_DETAIL_UNLIKELY(got == -ECHILD) && ++tries < 1000);
        if (got == static_cast<long>(bytes) && record.members[0].id == leader.id) return 0;
        return got == 0 && leader.is_own() ? pinned_out : descriptor_lost;
    }

    /// One read() a part, added up: time on one core type is not time missed on another.
    PMC_DETAIL_NOINLINE int read_parts(u64* out, group_times& times) const noexcept {
        group_record record;
        u64 enabled = 0;
        u64 running = 0;
        for (size_t at = 0; at < size_; ++at) out[members_[at].column] = 0;
        const group_member* members = members_;
        for (size_t part = 0; part < parts_; members += part_sizes_[part++]) {
            if (const int error = read_part(members->descriptor, part_sizes_[part], record))
                return error;
            for (size_t at = 0; at < part_sizes_[part]; ++at)
                out[members[at].column] += record.members[at].value;
            if (part == 0) enabled = record.enabled;
            running += record.running;
        }
        times = {running, enabled - running};
        return 0;
    }

    void open_part(const event_list& list, const event_selection& selection,
                   const open_options& options, size_t type, size_t spare, int* errors) noexcept {
        const size_t first = size_;
        const auto add = [&](const event& counted, abi::attributes attributes, size_t column) {
            placement where = placement_of(options);
            // Members follow their leader, which alone is disabled and later enabled.
            if (size_ > first) where.leader = members_[first].descriptor.number;
            if (size_ == first)
                attributes.flags |= leader_flags(counted, options.pinned && hardware_);
            const int error = open_member(members_[size_].descriptor, counted, attributes, where);
            if (error == 0) members_[size_++].column = column;
            return error;
        };
        const size_t core_type = core_type_at(list, options, type);
        bool counts_here = !hardware_;
        for (const u8 index : selection) {
            const event& counted = list.events[index];
            if (counted.kind == event_kind::hardware && is_encoded_for(counted, core_type))
                counts_here = true;
        }
        const event& leader = list.events[selection.events[0]];
        const int keeper_error =
            counts_here ? 0 : add(leader, timekeeper_attributes(list, core_type, options), spare);
        for (const u8 index : selection) {
            const event& counted = list.events[index];
            int error = keeper_error;
            if (error == 0 && is_encoded_for(counted, core_type))
                error = add(counted, member_attributes(list, counted, core_type, options), index);
            if (error != 0) errors[index] = error;
        }
        if (size_ > first) part_sizes_[parts_++] = static_cast<u8>(size_ - first);
    }

    /// Without a part for each core type, time on the missing one would pass for multiplexing.
    void give_up(const event_selection& selection, int* errors) noexcept {
        int cause = 0;
        for (const u8 index : selection) cause = errors[index] != 0 ? errors[index] : cause;
        for (const u8 index : selection) errors[index] = errors[index] != 0 ? errors[index] : cause;
        close(false);
        parts_ = 0;
    }

    static u64 leader_flags(const event& leader, bool pinned) noexcept {
        return abi::disabled | (leader.flags & (abi::pinned | abi::exclusive)) |
               (pinned ? abi::pinned : 0);
    }

    void map_pages() noexcept {
        mapped_ = true;
        for (size_t at = 0; at < size_ && mapped_; ++at) {
            const int descriptor = members_[at].descriptor.number;
            map_error_ = -kernel.map(descriptor, page_size(), false, pages_ + at);
            if (map_error_ != 0 || !allows_user_reads(*pages_[at]))
                unmap_pages();
            else
                unused_[at] = unused_bits(load(pages_[at]->pmc_width));
        }
    }

    void unmap_pages() noexcept {
        for (size_t at = 0; at < size_; ++at) {
            if (pages_[at] != nullptr) kernel.unmap(pages_[at], page_size());
            pages_[at] = nullptr;
        }
        mapped_ = false;
    }

    /// arm64 claims the capability even when its sysctl is off, but never offers a register.
    [[nodiscard]] bool lacks_user_access() const noexcept {
        // A context switch meanwhile proves nothing.
        for (unsigned tries = 0; tries < max_catch_ups; ++tries) {
            const u32 locks = sum_of_locks(pages_, size_);
            group_times first{};
            group_times second{};
            if (has_registers() || read_times(first) != 0 || read_times(second) != 0) break;
            if (sum_of_locks(pages_, size_) == locks) return second.running > first.running;
        }
        return false;
    }

    group_member* members_ = nullptr;
    abi::user_page** pages_ = nullptr;
    u64* unused_ = nullptr;
    size_t size_ = 0;
    size_t parts_ = 0;
    u8 part_sizes_[max_core_types] = {};
    bool hardware_ = false;
    bool mapped_ = false;
    int map_error_ = 0;
};

PMC_DETAIL_END
