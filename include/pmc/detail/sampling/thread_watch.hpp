// Learning which code a thread loads and whether it starts other threads, also while sampling is
// off.
#pragma once

#include <pmc/detail/sampling/buffer.hpp>
#include <pmc/detail/symbols/mappings.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

/// False for any record but a PERF_RECORD_MMAP2.
inline bool read_mapping(const ring_record& record, code_mapping& mapping) noexcept {
    constexpr size_t path_at = 9;
    if (record.type != abi::record_mapping || record.words <= path_at) return false;
    mapping = {record[2], record[2] + record[3], record[4], record[6], calendar_nanoseconds(), {}};
    for (size_t at = 0; path_at + at < record.words && at < sizeof mapping.path / 8; ++at) {
        const u64 letters = record[path_at + at];
        std::memcpy(mapping.path + at * 8, &letters, 8);
    }
    mapping.path[sizeof mapping.path - 1] = '\0';
    return true;
}

/// It has a buffer of its own, where a record that is lost cannot pass for a sample. It keeps no
/// descriptor. If the kernel refuses it, it sees nothing.
class thread_watch {
public:
    explicit thread_watch(int thread) noexcept {
        abi::attributes attributes;
        attributes.type = abi::type_software;
        attributes.config = abi::software_dummy;
        attributes.flags =
            abi::exclude_kernel | abi::exclude_hv | abi::report_mappings | abi::report_tasks;
        const int opened = kernel.open(attributes, thread, -1, -1);
        if (opened < 0) return;
        buffer_.map(opened, std::max<size_t>(page_size(), 16 << 10));
        kernel.close(opened);
    }

    /// Calls `visit(const code_mapping&)` for each mapping since the last call, oldest first.
    template <class Visit>
    void drain(const Visit& visit) {
        code_mapping mapping{};
        record_reader records = buffer_.unread();
        may_have_forked_ = may_have_forked(); // which reads at least as far as `records`
        for (; !records.done(); buffer_.release(records))
            if (read_mapping(records.next(), mapping)) visit(mapping);
    }

    /// Whether the thread has started a thread or a process, or did so much that it may have.
    [[nodiscard]] bool may_have_forked() const noexcept {
        record_reader records = buffer_.unread();
        bool found =
            may_have_forked_ || (!records.done() && !records.has_room_for(sizeof(code_mapping)));
        while (!found && !records.done()) found = records.next().type == abi::record_fork;
        return found;
    }

private:
    sample_buffer buffer_;
    bool may_have_forked_ = false;
};

PMC_DETAIL_END
