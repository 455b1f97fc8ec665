// The counters behind a pmc::group. A read is straight-line code if the user pages serve them all.
#pragma once

#include <pmc/detail/counters/open_set.hpp>
#include <pmc/detail/events/arrangement.hpp>

PMC_DETAIL_BEGIN

class fixed_set : public exported::group_handle {
public:
    fixed_set(const generic_code* codes, size_t size)
        : group_handle{read_without_pages}, set_(list_of_generic(codes, size), {}), size_(size),
          clock_(set_.reader().bank.clock()) {
        status_.source = source::user_page;
        // The time tells this set from an earlier one at the same address.
        status_.group =
            static_cast<u32>(reinterpret_cast<std::uintptr_t>(this) ^ clock_.now() << 8) | 2U |
            all_by_page;
        const group_reader* group = set_.reader().bank.group_of(0);
        if (group == nullptr || !group->is_mapped() || group->parts() != 1 || group->size() != size)
            return;
        for (size_t at = 0; at < size; ++at) {
            if (group->column(at) != at) return;
            members_[at] = {group->pages()[at], group->unused()[at]};
        }
        owner_.claim();
        read = size == 1   ? read_pages<1>
               : size == 2 ? read_pages<2>
               : size == 3 ? read_pages<3>
               : size == 4 ? read_pages<4>
                           : read_pages<any_size>;
    }

private:
    /// Each count's `as_end` goes to `ends`, which is `out` in the first pass of a read. In the
    /// passes after catch_up() it is scratch_, so that slow work stays out of the interval that
    /// ends.
    template <size_t Size>
    PMC_DETAIL_NOINLINE static void read_pages(group_handle& handle, point* out,
                                               point* ends) noexcept {
        auto& self = static_cast<fixed_set&>(handle);
        if (PMC_DETAIL_UNLIKELY(!self.owner_.is_caller())) return self.read_any_source(out, ends);
        // Local copies stay in registers across the fences.
        const size_t size = self.size_;
        const abi::user_page* pages[Size == any_size ? max_events : Size];
        u64 unused[Size == any_size ? max_events : Size];
        for_each_index<Size>(size, [&](size_t at) PMC_DETAIL_LAMBDA {
            pages[at] = self.members_[at].page;
            unused[at] = self.members_[at].unused_bits;
        });
        const auto keep = [&](size_t at, u64 value)
                              PMC_DETAIL_LAMBDA { out[at].as_start = ends[at].as_end = value; };
        const u32 locks = sum_of_locks<Size>(pages, size);
        u64 ticks = 0;
        if (PMC_DETAIL_UNLIKELY(!read_members<Size>(pages, size, unused, self.clock_, ticks, keep)))
            return self.read_any_source(out, ends);
        const group_times base = self.base_;
        out[0].status = self.status_;
        out[0].times = {base.running + self.clock_.nanoseconds(ticks), base.gap};
        // Locks only grow, so if they are as they were at the last catch-up, they were throughout.
        if (PMC_DETAIL_UNLIKELY(sum_of_locks<Size>(pages, size) != self.anchor_locks_))
            return self.catch_up(out, ends, locks);
    }

    static void read_without_pages(group_handle& handle, point* out, point* ends) noexcept {
        static_cast<fixed_set&>(handle).read_any_source(out, ends);
    }

    PMC_DETAIL_NOINLINE void read_any_source(point* out, point* ends) const noexcept {
        point all[max_events + 1]; // wall-time is always in the list
        set_.read(all);
        for (size_t at = 0; at < size_; ++at) {
            if (ends != out) all[at].as_end = out[at].as_end;
            out[at] = all[at];
        }
        out[0].status.group = status_.group - all_by_page;
    }

    /// Gets fresh times after a page has changed, and reads again. It ends in a tail call, so that
    /// the way from the last reading back to the caller is as long as usual.
    PMC_DETAIL_NOINLINE void catch_up(point* out, const point* ends, u32 locks) noexcept {
        point_reader& reader = set_.reader();
        const group_reader& group = *reader.bank.group_of(0);
        const bool is_torn =
            is_being_written(group.pages(), size_) || sum_of_locks(group.pages(), size_) != locks;
        catch_ups_ = ends == out ? 1 : catch_ups_ + 1;
        if (ends == out && is_torn) {
            reader.read_after_failed_try(scratch_);
            for (size_t at = 0; at < size_; ++at) out[at].as_end = scratch_[at].as_end;
        } else {
            set_.read(scratch_);
        }
        if (scratch_[0].status.source != source::user_page || catch_ups_ == max_catch_ups)
            return read_any_source(out, scratch_);
        anchor_locks_ = group.anchor_locks();
        base_ = group.times_less_clock();
        return read(*this, out, scratch_);
    }

    open_set set_;
    size_t size_;
    thread_mark owner_;
    wall_clock clock_;
    u64 anchor_locks_ = largest_u64; // the locks under which base_ holds
    unsigned catch_ups_ = 0;         // in this read
    group_times base_{};
    point_status status_{};
    struct {
        const abi::user_page* page;
        u64 unused_bits;
    } members_[max_events] = {};
    point scratch_[max_events + 1] = {};
};

PMC_DETAIL_END
