// Says where in the program a translated call's counts arose.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/software/translations.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// Where a direct branch leads, or one through a pointer at a fixed address. Otherwise 0. The code
/// may have been unloaded since it ran.
inline u64 destination_of(u64 branch, bool through_pointer_only) noexcept {
    instruction code{};
    if (!is_readable(branch) || !is_readable(branch + 8) ||
        !decoder::decode(branch, longest_instruction, code))
        return 0;
    const flow kind = flow_of(code);
    if (kind == flow::jump || kind == flow::call) return through_pointer_only ? 0 : target_of(code);
    const bool through_pointer =
        kind == flow::indirect_jump || (kind == flow::indirect_call && !through_pointer_only);
    return through_pointer && code.is_rip_relative() && is_readable(code.rip_relative_target())
               ? value_at<u64>(code.rip_relative_target())
               : 0;
}

/// The function that a PLT entry stands for, or 0 if this is none.
inline u64 behind_plt_entry(u64 address) noexcept {
    if (!is_readable(address)) return 0;
    return destination_of(value_at<u32>(address) == endbr64 ? address + 4 : address, true);
}

/// Whether the block ends by calling malloc, operator new or their kin, and is no part of those.
inline bool asks_for_memory(const block& caller, const allocator_entries& allocator) noexcept {
    const u64 called = destination_of(caller.end - caller.last_size, false);
    if (called == 0) return false;
    const u64 behind = behind_plt_entry(called);
    bool asks = false;
    for (size_t at = 0; at < allocator.count; ++at) {
        const allocator_function& function = allocator.functions[at];
        if (caller.address - function.start < function.size) return false;
        if (function.kind != entry_kind::frees)
            asks = asks || function.start == called || function.start == behind;
    }
    return asks && behind_plt_entry(caller.address) == 0;
}

/// Empty if not every block's count was kept. An allocation through a pointer to a function, as
/// zlib and SQLite may make it, is charged to no block.
inline hidden_vector<code_count> counts_by_address(const translations& code,
                                                   const allocator_entries& allocator) {
    hidden_vector<code_count> counts;
    if (!code.has_all_blocks()) return counts;
    counts.reserve(code.cache.blocks.size);
    for (u32 at = 0; at < code.cache.blocks.size; ++at) {
        const block& each = code.cache.blocks.items[at];
        const u64 instructions = each.runs * each.instructions;
        if (instructions == 0) continue;
        const bool is_steady = each.runs_in == in_program;
        const bool allocates =
            is_steady && allocator.count != 0 && asks_for_memory(each, allocator);
        counts.push_back(
            {each.address, instructions, is_steady ? instructions : 0, allocates ? each.runs : 0});
    }
    return counts;
}

PMC_DETAIL_END
#endif
