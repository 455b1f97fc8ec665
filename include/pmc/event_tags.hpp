// Events as types, for pmc::group. Each is perf's name with _ for -.
#pragma once

#include <pmc/detail/events/generic_code.hpp>

PMC_DETAIL_BEGIN

template <u32 Type, u64 Config>
struct tag {
    static constexpr generic_code code{Type, Config};
};

template <u64 Config>
using hardware_tag = tag<abi::type_hardware, Config>;
template <u64 Config>
using software_tag = tag<abi::type_software, Config>;
template <u64 Cache, u64 Operation, u64 Result>
using cache_tag = tag<abi::type_cache, Cache | Operation << 8 | Result << 16>;

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

/// Time on the clock, in nanoseconds.
struct wall_time : detail::tag<detail::type_wall_clock, 0> {};

/// Time off the CPU, in nanoseconds: after the thread gave it up, and after it was taken away.
struct blocked_time : detail::tag<detail::type_off_cpu, 0> {};
struct preempted_time : detail::tag<detail::type_off_cpu, 1> {};

/// A model-specific event: raw<0x1a8> is perf's r1a8.
template <std::uint64_t Config>
struct raw : detail::tag<detail::abi::type_raw, Config> {};

// The kernel's generic hardware events. docs/events.md says what they mean on each CPU.
struct cycles : detail::hardware_tag<0> {};
struct instructions : detail::hardware_tag<1> {};
struct cache_references : detail::hardware_tag<2> {};
struct cache_misses : detail::hardware_tag<3> {};
struct branches : detail::hardware_tag<4> {};
struct branch_misses : detail::hardware_tag<5> {};
struct bus_cycles : detail::hardware_tag<6> {};
struct stalled_cycles_frontend : detail::hardware_tag<7> {};
struct stalled_cycles_backend : detail::hardware_tag<8> {};
struct ref_cycles : detail::hardware_tag<9> {};
using cpu_cycles = cycles;
using branch_instructions = branches;

// The kernel's software events, which need no PMU.
struct cpu_clock : detail::software_tag<0> {};
struct task_clock : detail::software_tag<1> {};
struct page_faults : detail::software_tag<2> {};
struct context_switches : detail::software_tag<3> {};
struct cpu_migrations : detail::software_tag<4> {};
struct minor_faults : detail::software_tag<5> {};
struct major_faults : detail::software_tag<6> {};
struct alignment_faults : detail::software_tag<7> {};
struct emulation_faults : detail::software_tag<8> {};
struct cgroup_switches : detail::software_tag<11> {};
using faults = page_faults;
using cs = context_switches;
using migrations = cpu_migrations;

// The kernel's generic cache events. Each CPU has only some of them.
struct L1_dcache_loads : detail::cache_tag<0, 0, 0> {};
struct L1_dcache_load_misses : detail::cache_tag<0, 0, 1> {};
struct L1_dcache_stores : detail::cache_tag<0, 1, 0> {};
struct L1_dcache_store_misses : detail::cache_tag<0, 1, 1> {};
struct L1_dcache_prefetches : detail::cache_tag<0, 2, 0> {};
struct L1_dcache_prefetch_misses : detail::cache_tag<0, 2, 1> {};
struct L1_icache_loads : detail::cache_tag<1, 0, 0> {};
struct L1_icache_load_misses : detail::cache_tag<1, 0, 1> {};
struct L1_icache_prefetches : detail::cache_tag<1, 2, 0> {};
struct L1_icache_prefetch_misses : detail::cache_tag<1, 2, 1> {};
struct LLC_loads : detail::cache_tag<2, 0, 0> {};
struct LLC_load_misses : detail::cache_tag<2, 0, 1> {};
struct LLC_stores : detail::cache_tag<2, 1, 0> {};
struct LLC_store_misses : detail::cache_tag<2, 1, 1> {};
struct LLC_prefetches : detail::cache_tag<2, 2, 0> {};
struct LLC_prefetch_misses : detail::cache_tag<2, 2, 1> {};
struct dTLB_loads : detail::cache_tag<3, 0, 0> {};
struct dTLB_load_misses : detail::cache_tag<3, 0, 1> {};
struct dTLB_stores : detail::cache_tag<3, 1, 0> {};
struct dTLB_store_misses : detail::cache_tag<3, 1, 1> {};
struct dTLB_prefetches : detail::cache_tag<3, 2, 0> {};
struct dTLB_prefetch_misses : detail::cache_tag<3, 2, 1> {};
struct iTLB_loads : detail::cache_tag<4, 0, 0> {};
struct iTLB_load_misses : detail::cache_tag<4, 0, 1> {};
struct branch_loads : detail::cache_tag<5, 0, 0> {};
struct branch_load_misses : detail::cache_tag<5, 0, 1> {};
struct node_loads : detail::cache_tag<6, 0, 0> {};
struct node_load_misses : detail::cache_tag<6, 0, 1> {};
struct node_stores : detail::cache_tag<6, 1, 0> {};
struct node_store_misses : detail::cache_tag<6, 1, 1> {};
struct node_prefetches : detail::cache_tag<6, 2, 0> {};
struct node_prefetch_misses : detail::cache_tag<6, 2, 1> {};

PMC_DETAIL_API_END
