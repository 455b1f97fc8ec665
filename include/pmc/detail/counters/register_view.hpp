// What a reader needs in order to follow a bank's registers by itself, until a user page changes.
#pragma once

#include <pmc/detail/counters/bank.hpp>

PMC_DETAIL_BEGIN

struct counter_register {
    const abi::user_page* page;
    u64 number; // for read_register()
    u64 unused; // its bits above the counter's width
    u64 base;   // the count, less the sign-extended register
};

/// Describes each register, group by group, as of the bank's last settled sample. They hold while
/// their pages' locks add up to `locks`. False if some group is not being read from its pages.
inline bool view_registers(const counter_bank& bank, counter_register* out, u32& locks) noexcept {
    locks = 0;
    for (size_t at = 0; at < bank.group_count(); ++at) {
        const group_reader& group = bank.group_at(at);
        if (!group.was_read_by_page()) return false;
        locks += static_cast<u32>(group.anchor_locks());
        // On a hybrid CPU, the other parts stand still for as long as the live one's pages do.
        const size_t live = group.live_part();
        const size_t size = group.part_size();
        for (size_t member = 0; member < size; ++member) {
            const abi::user_page& page = *group.pages()[live + member];
            const u64 number = u64{load(page.index)} - 1;
            if (!group.may_read(number)) return false;
            u64 base = 0;
            for (size_t twin = member; twin < group.size(); twin += size) {
                base += load(group.pages()[twin]->offset);
                if (twin != live + member) locks -= load(group.pages()[twin]->lock);
            }
            *out++ = {&page, number, group.unused()[live + member], base};
        }
    }
    return true;
}

/// A bit for each group that was on the PMU at the last sample.
PMC_DETAIL_INLINE u64 groups_on(const counter_bank& bank) noexcept {
    u64 on = 0;
    for (size_t at = bank.group_count(); at-- > 0;)
        on = on * 2 + static_cast<u64>(bank.group_at(at).is_on());
    return on;
}

PMC_DETAIL_END
