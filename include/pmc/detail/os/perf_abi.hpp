// The perf_event ABI. It is spelt out here so that the build machine's kernel headers, however
// old, decide nothing.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN
namespace abi {

inline constexpr u32 type_hardware = 0;
inline constexpr u32 type_software = 1;
inline constexpr u32 type_tracepoint = 2;
inline constexpr u32 type_cache = 3;
inline constexpr u32 type_raw = 4;
inline constexpr u32 type_breakpoint = 5;

inline constexpr u64 hardware_cycles = 0;
inline constexpr u64 hardware_instructions = 1;

inline constexpr u64 software_task_clock = 1;
inline constexpr u64 software_page_faults = 2;
inline constexpr u64 software_context_switches = 3;
inline constexpr u64 software_cpu_migrations = 4;
inline constexpr u64 software_major_faults = 6;
inline constexpr u64 software_dummy = 9;

inline constexpr u64 format_time_enabled = 1;
inline constexpr u64 format_time_running = 2;
inline constexpr u64 format_id = 4;
inline constexpr u64 format_group = 8;
inline constexpr u64 format_lost = 16;

/// The mask of a one-bit field in the kernel's 64-bit sets of bit fields.
constexpr u64 field(unsigned position) noexcept {
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return u64{1} << (63 - position);
#else
    return u64{1} << position;
#endif
}

inline constexpr u64 disabled = field(0);
inline constexpr u64 inherit = field(1);
inline constexpr u64 pinned = field(2);
inline constexpr u64 exclusive = field(3);
inline constexpr u64 exclude_user = field(4);
inline constexpr u64 exclude_kernel = field(5);
inline constexpr u64 exclude_hv = field(6);
inline constexpr u64 exclude_idle = field(7);
inline constexpr u64 use_frequency = field(10);
inline constexpr u64 enable_on_exec = field(12);
inline constexpr u64 watermark = field(14);
inline constexpr u64 sample_id_all = field(18);
inline constexpr u64 exclude_host = field(19);
inline constexpr u64 exclude_guest = field(20);
inline constexpr u64 use_clockid = field(25);
inline constexpr u64 context_switch = field(26);

/// The two-bit precise_ip field, for a level from 0 to 3.
constexpr u64 precise_ip(unsigned level) noexcept {
    return (field(15) < field(16) ? field(15) : field(16)) * level;
}

/// perf_event_attr. An older kernel accepts it as long as the fields it lacks are zero.
struct attributes {
    u32 type = 0;
    u32 size = 136;
    u64 config = 0;
    u64 sample_period = 0; // or the frequency
    u64 sample_type = 0;
    u64 read_format = 0;
    u64 flags = 0;
    u32 wakeup = 0; // events, or bytes with `watermark`
    u32 breakpoint_type = 0;
    u64 config1 = 0; // or the breakpoint's address
    u64 config2 = 0; // or the breakpoint's length
    u64 branch_sample_type = 0;
    u64 sample_regs_user = 0;
    u32 sample_stack_user = 0;
    std::int32_t clockid = 0;
    u64 sample_regs_intr = 0;
    u32 aux_watermark = 0;
    u16 sample_max_stack = 0;
    u16 unused[9] = {};
    u64 config3 = 0;
};
static_assert(sizeof(attributes) == 136);

inline constexpr u64 cap_user_rdpmc = field(2);
inline constexpr u64 cap_user_time = field(3);
inline constexpr u64 cap_user_time_short = field(5);

/// perf_event_mmap_page.
struct user_page {
    u32 version;
    u32 compat_version;
    u32 lock;
    u32 index;
    u64 offset;
    u64 time_enabled;
    u64 time_running;
    u64 capabilities;
    u16 pmc_width;
    u16 time_shift;
    u32 time_mult;
    u64 time_offset;
    u64 time_zero;
    u32 size;
    u32 reserved;
    u64 time_cycles;
    u64 time_mask;
    u8 padding[928];
    u64 data_head;
    u64 data_tail;
    u64 data_offset;
    u64 data_size;
};
static_assert(offsetof(user_page, data_head) == 1024);

/// The ioctls that pmc uses; their numbers differ between architectures.
enum class request : u8 { enable, disable, refresh, set_output, get_id, set_period };

// Bits of sample_type, in the order in which their fields stand in a sample.
inline constexpr u64 sample_ip = 1;
inline constexpr u64 sample_thread = 2;
inline constexpr u64 sample_time = 4;
inline constexpr u64 sample_stream_id = 1 << 9;
inline constexpr u64 sample_read = 16;
inline constexpr u64 sample_call_chain = 32;
inline constexpr u64 sample_branch_stack = 1 << 11;
inline constexpr u64 sample_user_registers = 1 << 12;
inline constexpr u64 sample_user_stack = 1 << 13;

// Bits of branch_sample_type.
inline constexpr u64 branch_user = 1;
inline constexpr u64 branch_any = 8;
inline constexpr u64 branch_counters = 1 << 19;

// More flags of perf_event_attr.
inline constexpr u64 report_mappings = field(8) | field(23); // mmap and mmap2
inline constexpr u64 report_threads = field(13);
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
inline constexpr u32 record_switch = 14;

// Bits of a switch record's `misc`.
inline constexpr u16 switch_out = 1 << 13;
inline constexpr u16 switch_preempted = 1 << 14; // since Linux 4.17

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
