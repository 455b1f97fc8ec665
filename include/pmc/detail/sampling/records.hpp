// Splitting the contents of a ring buffer into records.
#pragma once

#include <pmc/detail/os/sampling_abi.hpp>

#include <cstring>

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

PMC_DETAIL_END
