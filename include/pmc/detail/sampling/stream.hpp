// One group, open on one thread, with the buffer that the kernel writes its samples to.
// Each group has a buffer of its own, so layouts never mix and a loss has one owner.
#pragma once

#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/detail/sampling/decoder.hpp>

#include <vector>

PMC_DETAIL_BEGIN

struct sample_stream {
    std::vector<size_t> members; // indexes of events, leader first
    std::vector<perf_descriptor> descriptors;
    sample_decoder decoder;
    bool one_core_type;
    bool ended = false; // the thread has
    fork_mark mark;

    sample_stream(std::vector<size_t> events, const sample_format& format)
        : members(std::move(events)), descriptors(members.size()), decoder(format),
          one_core_type(format.one_core_type) {}
    sample_stream(const sample_stream&) = delete;
    sample_stream& operator=(const sample_stream&) = delete;

    ~sample_stream() {
        // A fork child may hold the event open, which would leave it running and signalling.
        if (mark.same_process()) control(abi::request::disable);
        unmap();
        for (size_t at = descriptors.size(); at-- > 0;) descriptors[at].close();
    }

    [[nodiscard]] const perf_descriptor& leader() const noexcept { return descriptors[0]; }

    /// Only the leader is ever enabled or disabled; the members follow it.
    bool control(abi::request request, std::uintptr_t argument = 0) const noexcept {
        return leader().is_own() && kernel.control(leader().number, request, argument) == 0;
    }

    /// Returns 0 or an errno. Writable, so that the kernel never overwrites an unread record.
    int map(size_t bytes) noexcept {
        const int result = kernel.map(leader().number, page_size() + bytes, true, &page_);
        if (result != 0) return -result;
        ring_ = reinterpret_cast<const u64*>(page_) + page_size() / sizeof(u64);
        bytes_ = bytes;
        return 0;
    }

    /// A fork child has no such mapping, and may have something else at its address.
    void unmap() noexcept {
        if (page_ != nullptr && mark.same_process()) kernel.unmap(page_, page_size() + bytes_);
        page_ = nullptr;
    }

    [[nodiscard]] record_reader unread() const noexcept {
        const u64 tail = load(page_->data_tail);
        return {ring_, bytes_, tail, load_acquire(page_->data_head)};
    }

    /// Stops at the records that were there at the start, as `visit` may cause more.
    template <class Visit>
    size_t drain(Visit& visit) {
        size_t delivered = 0;
        if (!mark.same_process()) return delivered;
        for (record_reader records = unread(); !records.done() && mark.same_process();) {
            const sample* taken = decoder.decode(records.next());
            store_release(page_->data_tail, records.tail());
            if (taken == nullptr) continue;
            visit(*taken);
            ++delivered;
        }
        return delivered;
    }

    /// The bytes read: 0 for a pinned group that lost its counters, negative without a descriptor.
    long read(u64 (&words)[reading_layout::most_words]) const noexcept {
        if (!mark.same_process() || !leader().is_own()) return -EBADF;
        return kernel.read(leader().number, words, sizeof words);
    }

    /// The buffer tells of a loss only once it has room again; read() tells at once.
    [[nodiscard]] u64 lost() const noexcept {
        u64 words[reading_layout::most_words] = {};
        if (decoder.layout().has_lost) read(words);
        const u64 dropped = words[reading_layout::lost_at];
        return decoder.unreadable() + (dropped > decoder.dropped() ? dropped : decoder.dropped());
    }

    /// Includes the pauses that no drain has reached yet.
    [[nodiscard]] u64 throttled() const noexcept {
        u64 pauses = decoder.throttled();
        if (!mark.same_process()) return pauses;
        for (record_reader records = unread(); !records.done();)
            if (records.next().type == abi::record_throttle) ++pauses;
        return pauses;
    }

private:
    abi::user_page* page_ = nullptr;
    const u64* ring_ = nullptr;
    size_t bytes_ = 0;
};

using sample_streams = std::vector<std::unique_ptr<sample_stream>>;

PMC_DETAIL_END
