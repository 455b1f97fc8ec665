// The memory that checks work in: strings and containers that do not come from malloc, and state
// that lasts from one check to the next.
//
// How many instructions malloc takes depends on all that was allocated and freed before. Recording
// a baseline and comparing with it do different work, so on the program's heap they would give
// later checks different counts. Whatever differs between the two uses this memory.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/threads.hpp>

#include <cstdlib>
#include <forward_list>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

PMC_DETAIL_BEGIN

/// Hands out blocks whose sizes are powers of two, and unmaps its pages when the last is returned.
class scratch_heap {
public:
    void* allocate(size_t size) {
        if (size > largest_block) return take_pages(size);
        const size_t kind = size_class(size);
        link* block = free_[kind];
        if (block != nullptr)
            free_[kind] = block->next;
        else
            block = carve(smallest_block << kind);
        ++blocks_in_use_;
        return block;
    }

    void deallocate(void* block, size_t size) noexcept {
        if (size > largest_block) return release_pages(block, size);
        link*& list = free_[size_class(size)];
        list = new (block) link{list};
        if (--blocks_in_use_ != 0) return;
        while (chunks_ != nullptr) release_pages(std::exchange(chunks_, chunks_->next), chunk_size);
        *this = {};
    }

private:
    struct link {
        link* next;
    };
    static constexpr size_t size_classes = 12;
    static constexpr size_t smallest_block = 16;
    static constexpr size_t largest_block = smallest_block << (size_classes - 1);
    static constexpr size_t chunk_size = size_t{512} << 10;

    static size_t size_class(size_t size) noexcept {
        size_t kind = 0;
        while (smallest_block << kind < size) ++kind;
        return kind;
    }

    link* carve(size_t size) {
        if (chunks_ == nullptr || used_ + size > chunk_size) {
            chunks_ = new (take_pages(chunk_size)) link{chunks_};
            used_ = smallest_block;
        }
        return new (reinterpret_cast<char*>(chunks_) + std::exchange(used_, used_ + size)) link{};
    }

#if PMC_DETAIL_HAS_PERF()
    static void* take_pages(size_t size) {
        if (void* pages = map_memory(size)) return pages;
        fail_for_lack_of_memory();
        std::abort(); // as operator new does without exceptions
    }
    static void release_pages(void* pages, size_t size) noexcept { unmap_memory(pages, size); }
#else
    static void* take_pages(size_t size) { return ::operator new(size); }
    static void release_pages(void* pages, size_t) noexcept { ::operator delete(pages); }
#endif

    link* free_[size_classes] = {};
    link* chunks_ = nullptr;
    size_t used_ = 0; // of the newest chunk
    size_t blocks_in_use_ = 0;
};

inline thread_local scratch_heap this_threads_scratch;

/// Unless it is given a heap, what it allocates must be freed by the same thread.
template <class Value>
struct scratch_allocator {
    using value_type = Value;

    scratch_allocator() noexcept = default;
    scratch_allocator(scratch_heap& own) noexcept : heap(&own) {}
    template <class Other>
    scratch_allocator(const scratch_allocator<Other>& other) noexcept : heap(other.heap) {}

    Value* allocate(size_t count) {
        return static_cast<Value*>(heap->allocate(count * value_size));
    }
    void deallocate(Value* values, size_t count) noexcept {
        heap->deallocate(values, count * value_size);
    }
    bool operator==(const scratch_allocator& other) const noexcept { return heap == other.heap; }
    bool operator!=(const scratch_allocator& other) const noexcept { return heap != other.heap; }

    scratch_heap* heap = &this_threads_scratch;

private:
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the values may be pointers
    static constexpr size_t value_size = sizeof(Value);
};

using scratch_string = std::basic_string<char, std::char_traits<char>, scratch_allocator<char>>;

inline scratch_string scratch_concat(std::initializer_list<piece> pieces) {
    return concat<scratch_string>(pieces);
}

template <class Value>
using scratch_vector = std::vector<Value, scratch_allocator<Value>>;

/// Values by name, in a heap of their own, so that any thread may use them.
template <class Value>
class scratch_map {
public:
    scratch_map() = default;
    scratch_map(const scratch_map&) = delete;
    scratch_map& operator=(const scratch_map&) = delete;

    /// A copy that lasts as long as the map.
    std::string_view keep(std::string_view text) { return texts_.emplace_front(text, heap_); }

    /// Null if there is none.
    [[nodiscard]] Value* find(std::string_view name) const {
        const auto found = index_.find(name);
        return found == index_.end() ? nullptr : static_cast<Value*>(found->second);
    }

    /// Adds a value if there is none. `name` must last as long as the map.
    Value& operator[](std::string_view name) {
        void*& value = index_.try_emplace(index_.end(), name)->second; // quick for sorted names
        if (value == nullptr) value = &values_.emplace_front();
        return *static_cast<Value*>(value);
    }

    /// References to the value stay valid.
    void erase(std::string_view name) { index_.erase(name); }

    /// In the order of their names.
    [[nodiscard]] scratch_vector<const Value*> starting_with(std::string_view prefix) const {
        scratch_vector<const Value*> found;
        for (auto at = index_.lower_bound(prefix);
             at != index_.end() && at->first.substr(0, prefix.size()) == prefix; ++at)
            found.push_back(static_cast<Value*>(at->second));
        return found;
    }

private:
    // A map of private types would export symbols: see containers.hpp.
    using index_allocator = scratch_allocator<std::pair<const std::string_view, void*>>;

    scratch_heap heap_;
    std::forward_list<scratch_string, scratch_allocator<scratch_string>> texts_{
        scratch_allocator<scratch_string>{heap_}};
    std::forward_list<Value, scratch_allocator<Value>> values_{scratch_allocator<Value>{heap_}};
    std::map<std::string_view, void*, std::less<>, index_allocator> index_{index_allocator{heap_}};
};

/// Sole access to the process's one State. That is never destroyed, since checks may run in static
/// destructors. A fork child gets a new one, since another thread may have held the parent's.
template <class State>
class locked_state {
public:
    State* operator->() const noexcept { return &own_.state; }

private:
    struct guarded {
        guarded* parents; // only so that leak checkers find it
        int process = current_process_id();
        std::mutex lock{};
        State state{};
    };

    static guarded& of_this_process() {
        static guarded* newest = nullptr;
        guarded* found = load_acquire(newest);
        if (found != nullptr && found->process == current_process_id()) return *found;
        auto* made = new guarded{found};
        if (!replace_if(newest, found, made)) delete made;
        return *load_acquire(newest);
    }

    guarded& own_ = of_this_process();
    std::lock_guard<std::mutex> locked_{own_.lock};
};

PMC_DETAIL_END
