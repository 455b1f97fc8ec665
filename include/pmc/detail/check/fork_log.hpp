// The kernel's record of each thread and process that the calling thread starts.
#pragma once

#include <pmc/detail/os/descriptor.hpp>
#include <pmc/detail/os/threads.hpp>

#include <algorithm>

PMC_DETAIL_BEGIN

class fork_log {
public:
    struct starts {
        bool thread = false;
        bool process = false;
    };

    fork_log() noexcept = default;
    fork_log(const fork_log&) = delete;
    fork_log& operator=(const fork_log&) = delete;
    ~fork_log() {
        if (is_open()) kernel.unmap(page_, 2 * page_size());
    }

    /// It stays closed where perf_event is refused.
    void open() noexcept {
        abi::attributes attributes;
        attributes.type = abi::type_software;
        attributes.config = abi::software_dummy;
        attributes.flags = abi::exclude_kernel | abi::exclude_hv | report_forks;
        const int descriptor = kernel.open(attributes, 0, -1, -1);
        if (descriptor < 0) return;
        // Read-only, so the kernel overwrites old records. The mapping keeps the event alive.
        kernel.map(descriptor, 2 * page_size(), false, &page_);
        kernel.close(descriptor);
        owner_ = current_process_id();
    }

    /// False in the child of a fork, which does not inherit the mapping.
    [[nodiscard]] bool is_open() const noexcept {
        return page_ != nullptr && owner_ == current_process_id();
    }

    /// What was started since the last call.
    starts take() noexcept {
        starts found;
        if (!is_open()) return found;
        const auto* records =
            reinterpret_cast<const record*>(reinterpret_cast<const char*>(page_) + page_size());
        const u64 capacity = page_size() / sizeof(record);
        const u64 written = load_acquire(page_->data_head) / sizeof(record);
        for (taken_ = std::max(taken_, saturating_subtract(written, capacity)); taken_ < written;) {
            const record& started = records[taken_++ % capacity];
            (started.process == started.parent_process ? found.thread : found.process) = true;
        }
        return found;
    }

private:
    static constexpr u64 report_forks = abi::field(13); // perf_event_attr::task

    /// PERF_RECORD_FORK, the only kind that this event gets while its thread lives.
    struct record {
        u64 header;
        u32 process;
        u32 parent_process;
        u32 thread;
        u32 parent_thread;
        u64 time;
    };

    abi::user_page* page_ = nullptr;
    int owner_ = 0;
    u64 taken_ = 0;
};

PMC_DETAIL_END
