// What the samples of a group hold, and where in a record each field is.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/sampling_abi.hpp>

#include <vector>

PMC_DETAIL_BEGIN

/// The words of a group's reading, in a sample and from read(): the number of members, the two
/// times, then each member's value and, from Linux 6.0, the number of records it lost.
struct reading_layout {
    size_t members = 0;
    bool has_lost = false;

    static constexpr size_t enabled_at = 1;
    static constexpr size_t running_at = 2;
    static constexpr size_t lost_at = 4; // the leader's
    static constexpr size_t most_words = 3 + 2 * max_events;

    [[nodiscard]] size_t value_at(size_t member) const noexcept {
        return 3 + member * (has_lost ? 2 : 1);
    }
    [[nodiscard]] size_t words() const noexcept { return value_at(members); }
};

/// Intel's and AMD's deepest branch stacks have 32 entries, and Arm's 64.
inline constexpr size_t most_branches = 64;
inline constexpr size_t default_chain_depth = 127;

struct sample_format {
    counts blank;                  // says why each event outside the group has no count
    std::vector<size_t> positions; // where in `blank` each member goes, leader first
    bool has_lost = false;
    /// The group runs on one CPU or core type, and is pinned there. The time for which it was
    /// enabled but not running was then spent elsewhere, and must not be scaled for.
    bool on_some_cpus = false;
    bool inherited = false; // the samples of many threads share the buffer
    size_t chain_depth = 0; // 0 without call chains
    bool has_branches = false;
    std::vector<u64> counter_masks; // each member's bits in a branch's counters; empty without any

    static constexpr size_t ip_at = 1;
    static constexpr size_t ids_at = 2;
    static constexpr size_t time_at = 3;
    static constexpr size_t stream_id_at = 4; // only if inherited

    [[nodiscard]] size_t reading_at() const noexcept { return inherited ? 5 : 4; }
    [[nodiscard]] reading_layout reading() const noexcept { return {positions.size(), has_lost}; }

    /// No PERF_SAMPLE_PERIOD: with it, a software event ignores its period and samples every event.
    [[nodiscard]] u64 sample_type() const noexcept {
        return abi::sample_ip | abi::sample_thread | abi::sample_time | abi::sample_read |
               (inherited ? abi::sample_stream_id : 0) |
               (chain_depth != 0 ? abi::sample_call_chain : 0) |
               (has_branches ? abi::sample_branch_stack : 0);
    }

    [[nodiscard]] size_t longest_sample_bytes() const noexcept {
        const size_t chain = chain_depth != 0 ? chain_depth + 2 : 0; // its length, and a marker
        const size_t branches = has_branches ? 1 + 4 * most_branches : 0;
        return (reading_at() + reading().words() + chain + branches) * sizeof(u64);
    }
};

PMC_DETAIL_END
