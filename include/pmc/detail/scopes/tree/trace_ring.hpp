// The latest calls of all threads, for the trace. Nobody waits to write or to read them.
#pragma once

#include <pmc/detail/os/thread_context.hpp>
#include <pmc/detail/scopes/tree/arena.hpp>

PMC_DETAIL_BEGIN

inline constexpr u64 max_trace_calls = 200'000;

/// A count for each event follows it.
struct alignas(8) trace_record {
    struct call_fields {
        u64 start;
        u64 duration;
        u64 task; // its number, for a stretch
        u64 tag;
    };
    struct thread_fields {
        char name[sizeof(thread_name)];
        u64 last_number; // a snapshot takes the thread's later calls from its log
    };

    u64 number; // from 1; trace_ring::busy while it is written
    u64 path;   // its hash; 0 if the record names a thread
    int thread_id;
    bool has_tag;
    union {
        call_fields call;
        thread_fields thread;
    };

    u64* counts() noexcept { return reinterpret_cast<u64*>(this + 1); }
};

class trace_ring {
public:
    static constexpr u64 busy = largest_u64;

    u64 last = 0;  // the number of the latest record
    u64 names = 0; // how many records have named a thread
    // These two are as of the last time that counts were forgotten.
    u64 last_forgotten = 0;
    u64 forgotten_at = 0;

    trace_ring() noexcept = default;
    trace_ring(const trace_ring&) = delete;
    trace_ring& operator=(const trace_ring&) = delete;
    ~trace_ring() {
        if (memory_ != nullptr) unmap_memory(memory_, max_trace_calls * record_bytes_);
    }

    /// False if there is no memory. It takes pages only as it fills.
    bool set_up(size_t events) noexcept {
        record_bytes_ = sizeof(trace_record) + events * sizeof(u64);
        memory_ = static_cast<char*>(map_memory(max_trace_calls * record_bytes_));
        return memory_ != nullptr;
    }

    /// Threads may go on writing to it.
    void release_pages() noexcept {
        const errno_guard keep_errno;
        if (memory_ != nullptr) ::madvise(memory_, max_trace_calls * record_bytes_, MADV_DONTNEED);
    }

    void forget(u64 now) noexcept {
        store(last_forgotten, load(last));
        store(names, 0);
        store(forgotten_at, now);
    }

    [[nodiscard]] size_t record_bytes() const noexcept { return record_bytes_; }
    [[nodiscard]] trace_record& at(u64 number) const noexcept {
        return *reinterpret_cast<trace_record*>(memory_ + number % max_trace_calls * record_bytes_);
    }

    /// Has `fill` write the next record, unless a thread that is a whole turn behind is still at
    /// it.
    template <class Fill>
    void add(u64 path, int thread_id, const Fill& fill) noexcept {
        const u64 number = atomic_add(last, 1);
        trace_record& record = at(number);
        if (exchange(record.number, busy) == busy) return;
        order_stores();
        record.path = path;
        record.thread_id = thread_id;
        fill(record);
        store_release(record.number, number);
    }

    /// A thread is often named after its first call, so its name comes after its calls.
    void name_thread(int id, const thread_name& name, u64 last_number) noexcept {
        atomic_add(names, 1);
        add(0, id, [&](trace_record& record) {
            std::memcpy(record.thread.name, name.text, sizeof name.text);
            record.thread.last_number = last_number;
        });
    }

private:
    char* memory_ = nullptr;
    size_t record_bytes_ = 0;
};

PMC_DETAIL_END
