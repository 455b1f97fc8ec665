// The descriptors of one group, and its read(). On a hybrid CPU, a group has one part (a group in
// the kernel's sense) for each core type.
#pragma once

#include <pmc/detail/counters/plan.hpp>
#include <pmc/detail/counters/point.hpp>

PMC_DETAIL_BEGIN

struct group_member {
    perf_descriptor descriptor;
    u16 column = 0;          // where its count goes in a reading
    u16 own_time_column = 0; // where its part's running time is added
    u64 last_value = 0;
};

/// The members of all groups of one thread. On a hybrid CPU an event has one for each core type.
struct member_pool {
    size_t size = 0;
    group_member members[max_events * max_core_types];
    abi::user_page* pages[max_events * max_core_types] = {};
    u64 unused[max_events * max_core_types] = {}; // bits of each register
};

/// What the groups of one bank share while they are opened.
struct group_context {
    const event_list& list;
    const open_options& options;
    member_pool& pool;
    const u16* own_time_columns; // for each event; see counter_bank::own_time_of()
    int* errors;                 // for each event

    /// A column that nobody reads.
    [[nodiscard]] u16 spare_column() const noexcept { return static_cast<u16>(list.events.size()); }
};

class kernel_groups {
public:
    /// Returns 0, or why there are no counts.
    PMC_DETAIL_INLINE int read(u64* out, group_times& times) const noexcept {
        group_record record;
        if (PMC_DETAIL_UNLIKELY(parts_ != 1)) return read_all_parts(out, times);
        const group_member* members = members_;
        if (const int error = read_part(members->descriptor, size_, record)) return error;
        for (size_t at = size_; at-- > 0;) out[members[at].column] = record.members[at].value;
        times = {record.running, record.enabled - record.running};
        return 0;
    }

    int read_times(group_times& times) const noexcept {
        return is_own() ? read_all_parts(nullptr, times) : descriptor_lost;
    }

    [[nodiscard]] bool is_own() const noexcept { return members_->descriptor.is_own(); }
    /// The members of all parts.
    [[nodiscard]] size_t size() const noexcept { return size_; }
    [[nodiscard]] size_t parts() const noexcept { return parts_; }
    [[nodiscard]] size_t column(size_t member) const noexcept { return members_[member].column; }
    [[nodiscard]] bool is_hardware() const noexcept { return hardware_; }
    [[nodiscard]] bool is_borrowed() const noexcept { return borrowed_; }

    [[nodiscard]] const perf_descriptor& leader_of(size_t part) const noexcept {
        return members_[starts_[part]].descriptor;
    }

    /// Whether every core type has the same events, as many as part_size().
    [[nodiscard]] bool has_equal_parts() const noexcept {
        if (size() != parts() * part_size()) return false;
        for (size_t at = part_size(); at < size(); ++at)
            if (column(at) != column(at % part_size())) return false;
        return true;
    }

    [[nodiscard]] size_t part_size() const noexcept { return start_of(1); }

    /// Enables or disables every part.
    void control(abi::request request) const noexcept {
        for (size_t part = 0; part < parts_; ++part)
            kernel.control(leader_of(part).number, request, 0);
    }

protected:
    /// An event that fails to open gets its error, and the rest count once enable() is called.
    void open_parts(const group_context& context, const event_selection& selection) noexcept {
        members_ = context.pool.members + context.pool.size;
        for (const u8 index : selection)
            hardware_ = hardware_ || context.list.events[index].kind == event_kind::hardware;
        const size_t core_types = hardware_ ? core_types_to_open(context.list, context.options) : 1;
        for (size_t turn = 0; turn < core_types; ++turn) open_part(context, selection, turn);
        if (parts_ < core_types) give_up_all_parts(selection, context.errors);
        context.pool.size += size_;
    }

    /// The loan must serve the selection.
    void borrow_parts(const group_context& context, const event_selection& selection,
                      const lent_group& loan) noexcept {
        members_ = context.pool.members + context.pool.size;
        hardware_ = borrowed_ = true;
        for (; parts_ < loan.parts; starts_[++parts_] = static_cast<u16>(size_ += loan.size)) {
            group_member* part = members_ + size_;
            std::fill_n(part, loan.size,
                        group_member{{}, context.spare_column(), context.spare_column()});
            part->descriptor = {loan.leaders[parts_].number, loan.leaders[parts_].id};
            for (const u8 index : selection)
                part[loan.member_for(context.list.events[index])].column = index;
        }
        context.pool.size += size_;
        if (parts_ > 1) measure_head_start();
    }

    void enable() noexcept {
        control(abi::request::enable);
        if (parts_ > 1) measure_head_start();
    }

    void close_parts() noexcept {
        if (borrowed_) size_ = 0;
        while (size_ > 0) members_[--size_].descriptor.close();
    }

    [[nodiscard]] group_member& member(size_t at) const noexcept { return members_[at]; }
    [[nodiscard]] size_t start_of(size_t part) const noexcept { return starts_[part]; }

private:
    PMC_DETAIL_INLINE static int read_part(const perf_descriptor& leader, size_t size,
                                           group_record& record) noexcept {
        const size_t bytes = group_record::bytes_for(size);
        const long got = read_directly(leader.number, &record, bytes);
        if (PMC_DETAIL_UNLIKELY(!is_whole(leader, record, bytes, got)))
            return read_again(leader, record, bytes, got);
        return 0;
    }

    PMC_DETAIL_INLINE static bool is_whole(const perf_descriptor& leader,
                                           const group_record& record, size_t bytes,
                                           long got) noexcept {
        return got == static_cast<long>(bytes) && record.members[0].id == leader.id;
    }

    /// Another process's group cannot be read while a new thread is inheriting it.
    PMC_DETAIL_NOINLINE static int read_again(const perf_descriptor& leader, group_record& record,
                                              size_t bytes, long got) noexcept {
        for (int tries = 1; got == -ECHILD && tries < 1000; ++tries)
            got = kernel.read(leader.number, &record, bytes);
        if (is_whole(leader, record, bytes, got)) return 0;
        return got == 0 && leader.is_own() ? pinned_out : descriptor_lost;
    }

    int read_part(size_t part, group_record& record) const noexcept {
        return read_part(leader_of(part), start_of(part + 1) - start_of(part), record);
    }

    /// One read() a part, added up: time on one core type is not time missed on another.
    PMC_DETAIL_NOINLINE int read_all_parts(u64* out, group_times& times) const noexcept {
        for (size_t at = 0; out != nullptr && at < size_; ++at)
            out[members_[at].column] = out[members_[at].own_time_column] = 0;
        u64 first_enabled = 0;
        u64 last_enabled = 0;
        u64 running = 0;
        for (size_t part = 0; part < parts_; ++part) {
            group_record record;
            if (const int error = read_part(part, record)) return error;
            const group_member* members = members_ + starts_[part];
            for (size_t at = 0; out != nullptr && at < record.size; ++at) {
                out[members[at].column] += record.members[at].value;
                out[members[at].own_time_column] += record.running;
            }
            if (part == 0) first_enabled = record.enabled;
            last_enabled = record.enabled;
            running += record.running;
        }
        const u64 least_gap = first_enabled - running;
        times = {running, parts_ == 1
                              ? least_gap
                              : steady_gap(least_gap, last_enabled + head_start_ - running)};
        return 0;
    }

    /// The parts are read one after another, so the time that none of them ran is known only
    /// between two bounds. The gap therefore stands still until it has certainly grown.
    u64 steady_gap(u64 least, u64 most) const noexcept {
        for (;;) {
            const u64 known = load(gap_);
            if (!is_negative(known - least)) return known;
            // The bounds cross if the target has started threads, whose parts have no head start.
            const u64 grown = is_negative(most - least) ? least : most;
            if (replace_if(gap_, known, grown)) return grown;
        }
    }

    /// Reading the last part before the first gives an upper bound on how much earlier the first
    /// was enabled.
    void measure_head_start() noexcept {
        for (int turn = 0; turn < 2; ++turn) { // the least, in case of an interrupt
            group_record last;
            group_record first;
            if (read_part(parts_ - 1, last) != 0 || read_part(0, first) != 0) break;
            const u64 bound = at_least_zero(first.enabled - last.enabled);
            head_start_ = turn == 0 ? bound : std::min(head_start_, bound);
        }
    }

    void open_part(const group_context& context, const event_selection& selection,
                   size_t turn) noexcept {
        const event_list& list = context.list;
        const open_options& options = context.options;
        const size_t core_type = core_type_at(list, options, turn);
        const size_t first = size_;
        const u64 wanted = list.events[selection.events[0]].flags;
        const auto add = [&](const event& counted, u16 column, u16 own_time_column) {
            abi::attributes attributes = member_attributes(list, counted, core_type, options);
            placement where = placement_of(options);
            // Members follow their leader, which alone is disabled and later enabled.
            if (size_ > first)
                where.leader = members_[first].descriptor.number;
            else
                attributes.flags |= abi::disabled |
                                    (options.pinned && hardware_ ? abi::pinned : 0) |
                                    ((column == context.spare_column() ? wanted : counted.flags) &
                                     (abi::pinned | abi::exclusive));
            group_member& added = members_[size_];
            const int error = open_member(added.descriptor, counted, attributes, where);
            if (error != 0) return error;
            added.column = column;
            added.own_time_column = own_time_column != 0 ? own_time_column : context.spare_column();
            ++size_;
            return 0;
        };
        bool counts_here = !hardware_;
        for (const u8 index : selection)
            counts_here |= list.events[index].kind == event_kind::hardware &&
                           is_encoded_for(list.events[index], core_type);
        const int keeper_error = counts_here ? 0 : add(list.timekeeper, context.spare_column(), 0);
        for (const u8 index : selection) {
            int error = keeper_error;
            if (error == 0 && is_encoded_for(list.events[index], core_type))
                error = add(list.events[index], index, context.own_time_columns[index]);
            if (error != 0) context.errors[index] = error;
        }
        if (size_ > first) starts_[++parts_] = static_cast<u16>(size_);
    }

    /// Without a part for each core type, time on the missing one would pass for multiplexing.
    void give_up_all_parts(const event_selection& selection, int* errors) noexcept {
        int cause = 0;
        for (const u8 index : selection) cause = errors[index] != 0 ? errors[index] : cause;
        for (const u8 index : selection) errors[index] = errors[index] != 0 ? errors[index] : cause;
        close_parts();
        parts_ = 0;
    }

    group_member* members_ = nullptr;
    size_t size_ = 0;
    size_t parts_ = 0;
    u16 starts_[max_core_types + 1] = {}; // of each part among the members, and the end
    bool hardware_ = false;
    bool borrowed_ = false;
    u64 head_start_ = 0;
    /// It starts far below 0, for the first read to raise. Any thread may do that.
    mutable u64 gap_ = largest_u64 << 62;
};

PMC_DETAIL_END
