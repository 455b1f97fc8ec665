// The ring buffer that the kernel writes an event's records to.
#pragma once

#include <pmc/detail/os/threads.hpp>
#include <pmc/detail/sampling/records.hpp>

PMC_DETAIL_BEGIN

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

PMC_DETAIL_END
