// The part of the perf_event ABI that only sampling needs.
#pragma once

#include <pmc/detail/os/perf_abi.hpp>

PMC_DETAIL_BEGIN
namespace abi {

// Bits of sample_type, in the order in which their fields stand in a sample.
inline constexpr u64 sample_ip = 1;
inline constexpr u64 sample_thread = 2;
inline constexpr u64 sample_time = 4;
inline constexpr u64 sample_stream_id = 1 << 9;
inline constexpr u64 sample_read = 16;
inline constexpr u64 sample_call_chain = 32;
inline constexpr u64 sample_branch_stack = 1 << 11;

// Bits of branch_sample_type.
inline constexpr u64 branch_user = 1;
inline constexpr u64 branch_any = 8;
inline constexpr u64 branch_counters = 1 << 19;

// More flags of perf_event_attr.
inline constexpr u64 report_mappings = field(8) | field(23); // mmap and mmap2
inline constexpr u64 report_tasks = field(13);
inline constexpr u64 exclude_callchain_kernel = field(21);

inline constexpr std::int32_t clock_monotonic = 1;

/// A call chain's words from here up mark a change of context, and are not addresses.
inline constexpr u64 lowest_context_marker = ~u64{0} - 4094;

inline constexpr u32 record_lost = 2;
inline constexpr u32 record_throttle = 5;
inline constexpr u32 record_unthrottle = 6;
inline constexpr u32 record_fork = 7;
inline constexpr u32 record_sample = 9;
inline constexpr u32 record_mapping = 10; // PERF_RECORD_MMAP2

/// perf_event_header.
struct record_header {
    u32 type;
    u16 misc;
    u16 size; // in bytes, with the header; a multiple of 8
};

/// The last word of a perf_branch_entry. The compiler lays bit fields out as it did the kernel's.
struct branch_flags {
    u64 mispredicted : 1;
    u64 predicted : 1;
    u64 in_transaction : 1;
    u64 abort : 1;
    u64 cycles : 16; // 0 if the CPU does not count them
    u64 rest : 44;
};

} // namespace abi
PMC_DETAIL_END
