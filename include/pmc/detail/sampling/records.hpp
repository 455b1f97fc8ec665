// The ring buffer that the kernel writes records to, and where in a sample each field is.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/events/event.hpp>
#include <pmc/detail/os/threads.hpp>

#include <cstring>
#include <vector>

PMC_DETAIL_BEGIN

/// A record, read where it lies. Records are made of whole words, so a word never wraps.
struct ring_record {
    const u64* ring = nullptr;
    size_t mask = 0;  // the ring's length in words, less one
    u64 start = 0;    // of the header, in words
    size_t words = 0; // with the header
    u32 type = 0;

    u64 operator[](size_t word) const noexcept { return ring[(start + word) & mask]; }

    template <class Fields>
    [[nodiscard]] Fields fields_at(size_t word) const noexcept {
        static_assert(sizeof(Fields) == sizeof(u64));
        const u64 value = (*this)[word];
        Fields fields;
        std::memcpy(&fields, &value, sizeof fields);
        return fields;
    }
};

/// The type given to bytes that are no record. No kernel uses it.
inline constexpr u32 record_damaged = ~u32{0};

/// Walks from `tail` to `head`, byte positions that only grow, in a ring of a power of two bytes.
class record_reader {
public:
    record_reader(const u64* ring, size_t bytes, u64 tail, u64 head) noexcept
        : ring_(ring), bytes_(bytes), tail_(tail), head_(head) {}

    [[nodiscard]] bool done() const noexcept { return tail_ == head_; }
    [[nodiscard]] u64 tail() const noexcept { return tail_; }
    [[nodiscard]] u64 head() const noexcept { return head_; }

    /// Leaves out the records from an earlier head on.
    void stop_at(u64 head) noexcept { head_ = head - tail_ <= head_ - tail_ ? head : tail_; }

    /// Whether the kernel could still add a record of this size, after the one that tells of a
    /// loss.
    [[nodiscard]] bool has_room_for(size_t record_bytes) const noexcept {
        constexpr size_t lost_record_bytes = 24;
        return head_ - tail_ + record_bytes + lost_record_bytes < bytes_;
    }

    /// Nothing marks where a record starts, so an impossible size takes all the rest with it.
    ring_record next() noexcept {
        ring_record record{ring_, bytes_ / 8 - 1, tail_ / 8, 0, record_damaged};
        const u64 left = head_ - tail_;
        const auto header = record.fields_at<abi::record_header>(0);
        if (header.size == 0 || header.size % 8 != 0 || header.size > left || left > bytes_) {
            tail_ = head_;
            return record;
        }
        record.words = header.size / 8U;
        record.type = header.type;
        tail_ += header.size;
        return record;
    }

private:
    const u64* ring_;
    size_t bytes_;
    u64 tail_;
    u64 head_;
};

/// The mapping keeps its event alive, even after the descriptor is closed. A fork child has no such
/// mapping, and may have something else at its address, so there the buffer is empty.
class sample_buffer {
public:
    sample_buffer() noexcept = default;
    sample_buffer(const sample_buffer&) = delete;
    sample_buffer& operator=(const sample_buffer&) = delete;
    ~sample_buffer() { unmap(); }

    /// Returns 0 or an errno. Writable, so that the kernel never overwrites an unread record.
    int map(int descriptor, size_t bytes) noexcept {
        const int result = kernel.map(descriptor, page_size() + bytes, true, &page_);
        if (result != 0) return -result;
        ring_ = reinterpret_cast<const u64*>(page_) + page_size() / sizeof(u64);
        bytes_ = bytes;
        return 0;
    }

    void unmap() noexcept {
        if (is_mapped()) kernel.unmap(page_, page_size() + bytes_);
        page_ = nullptr;
    }

    [[nodiscard]] bool is_mapped() const noexcept {
        return page_ != nullptr && mark_.same_process();
    }

    /// Only for a mapped buffer.
    [[nodiscard]] const abi::user_page& page() const noexcept { return *page_; }

    /// The records that have not been released.
    [[nodiscard]] record_reader unread() const noexcept {
        if (!is_mapped()) return {nullptr, 0, 0, 0};
        const u64 tail = load(page_->data_tail);
        return {ring_, bytes_, tail, load_acquire(page_->data_head)};
    }

    /// Gives the room of the records that `reader` has passed back to the kernel.
    void release(const record_reader& reader) noexcept {
        if (is_mapped()) store_release(page_->data_tail, reader.tail());
    }

private:
    fork_mark mark_;
    abi::user_page* page_ = nullptr;
    const u64* ring_ = nullptr;
    size_t bytes_ = 0;
};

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
