// Which events of a list sample, and which are read along with them.
#pragma once

#include <pmc/detail/counters/make_count.hpp>
#include <pmc/detail/counters/refusal.hpp>
#include <pmc/detail/sampling/records.hpp>

#include <vector>

PMC_DETAIL_BEGIN

struct planned_group {
    std::vector<size_t> members; // indexes of events; the first overflows
    size_t hardware_members = 0;
    u8 core_types = 1; // a bit for each core type that it is opened on
    bool per_core_type = false;
};

/// The events of a sampler, and why some of them are left out.
class sampling_plan {
public:
    explicit sampling_plan(event_list list)
        : list_(make_hidden_shared<const event_list>(std::move(list))),
          reasons_(list_->events.size()) {
        for (size_t at = 0; at < size(); ++at) {
            const event& counted = (*this)[at];
            if (counted.kind == event_kind::invalid) leave_out(at, counted.error);
            if (counted.kind == event_kind::system_wide)
                leave_out(at, "a system-wide PMU cannot be sampled; count it with an event_set");
            if (counted.kind == event_kind::stepped || counted.kind == event_kind::off_cpu)
                leave_out(at, "an event that is counted in software cannot be sampled");
            if (counted.kind == event_kind::wall_clock)
                leave_out(at, "a sampler does not count wall-time; use sample::time()");
        }
    }

    [[nodiscard]] const event_list& list() const noexcept { return *list_; }
    [[nodiscard]] size_t size() const noexcept { return reasons_.size(); }
    const event& operator[](size_t at) const noexcept { return list_->events[at]; }

    void leave_out(size_t at, const std::string& reason) { reasons_[at] = share_reason(reason); }

    /// For a plan that has no group left. A misspelt name comes first, as the user can correct it.
    [[nodiscard]] std::string first_reason() const {
        for (const event& counted : list_->events)
            if (is_misspelt(counted)) return counted.error;
        for (size_t at = 0; at < size(); ++at)
            if ((*this)[at].kind != event_kind::wall_clock) return *reasons_[at];
        return "the list names no event to sample; try cycles or cpu-clock";
    }

    /// Groups the events that are still in. If a leader is out, the next event in its braces leads.
    hidden_vector<planned_group> groups() {
        hidden_vector<planned_group> all;
        for (size_t at = 0; at < size(); ++at) {
            if (reasons_[at]) continue;
            size_t group = 0;
            while (group < all.size() && !read_together(all[group].members[0], at)) ++group;
            if (group == all.size()) all.emplace_back();
            join(all[group], at);
        }
        return all;
    }

    /// An event's flags, with those of its braces that only a leader may have.
    [[nodiscard]] u64 flags_to_lead(const event& leader) const noexcept {
        u64 flags = attributes_of(leader).flags;
        for (const event& counted : list_->events)
            if (counted.braces >= 0 && counted.braces == leader.braces)
                flags |= counted.flags & (abi::pinned | abi::exclusive);
        return flags;
    }

    /// Every event as unavailable: for its own reason if it is left out, else for this one.
    [[nodiscard]] counts unavailable_counts(const std::string& otherwise) const {
        const shared_reason shared = share_reason(otherwise);
        counts_data data{list_, std::vector<count>(size())};
        for (size_t at = 0; at < size(); ++at)
            data.values[at] = unavailable_count(reasons_[at] ? reasons_[at] : shared);
        return counts{std::move(data)};
    }

    /// A sample lists the events of other groups too, so that asking for one allocates nothing.
    /// It omits those that repeat a member, which a look-up by name might find first.
    [[nodiscard]] sample_format format_of(const planned_group& group, bool has_lost) const {
        const counts all = unavailable_counts(
            "the event is not in this sample's group; write {a,b}:S to read b in the samples of a");
        sample_format format;
        format.has_lost = has_lost;
        format.on_some_cpus = group.per_core_type;
        counts_data& blank = data_of(format.blank);
        event_list listed = *list_;
        listed.events.clear();
        for (size_t at = 0; at < size(); ++at) {
            bool member = false;
            bool repeats = false;
            for (const size_t other : group.members) {
                member = member || other == at;
                repeats = repeats || count_alike((*this)[other], (*this)[at]);
            }
            if (repeats && !member) continue;
            if (member) format.positions.push_back(listed.events.size());
            listed.events.push_back((*this)[at]);
            blank.values.push_back(data_of(all).values[at]);
        }
        blank.list = make_hidden_shared<const event_list>(std::move(listed));
        return format;
    }

private:
    static bool count_alike(const event& one, const event& other) noexcept {
        return one.kind == other.kind && ((one.flags ^ other.flags) & filter_flags) == 0 &&
               std::memcmp(one.encodings, other.encodings, sizeof one.encodings) == 0;
    }

    [[nodiscard]] bool read_together(size_t leader, size_t member) const noexcept {
        const int braces = (*this)[leader].braces;
        if (braces < 0 || braces != (*this)[member].braces) return false;
        for (const event& counted : list_->events)
            if (counted.braces == braces && counted.sample_read) return true;
        return false;
    }

    void join(planned_group& group, size_t at) {
        const event& counted = (*this)[at];
        if (counted.kind == event_kind::hardware) {
            if (group.hardware_members == 0) group.core_types = counted.encoded;
            if ((group.core_types & ~counted.encoded) != 0)
                return leave_out(at, explain_refusal(counted, core_types_mixed));
            group.per_core_type = !list_->core_types.empty();
            ++group.hardware_members;
        }
        group.members.push_back(at);
    }

    std::shared_ptr<const event_list> list_;
    std::vector<shared_reason> reasons_; // null for an event that is still in
};

PMC_DETAIL_END
