// Short-lived strings and containers that do not come from malloc.
//
// How many instructions malloc takes depends on all that was allocated and freed before. Recording
// a baseline and comparing with it do different work, so on the program's heap they would give
// later checks different counts. Whatever differs between the two uses this memory.
#pragma once

#include <pmc/detail/base/host_safety.hpp>
#include <pmc/detail/base/text.hpp>
#include <pmc/detail/os/threads.hpp>

#include <cstdlib>
#include <utility>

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

/// What it allocates must be freed by the same thread.
template <class Value>
struct scratch_allocator {
    using value_type = Value;

    scratch_allocator() noexcept = default;
    template <class Other>
    scratch_allocator(const scratch_allocator<Other>&) noexcept {}

    Value* allocate(size_t count) {
        return static_cast<Value*>(this_threads_scratch.allocate(count * value_size));
    }
    void deallocate(Value* values, size_t count) noexcept {
        this_threads_scratch.deallocate(values, count * value_size);
    }
    bool operator==(const scratch_allocator&) const noexcept { return true; }
    bool operator!=(const scratch_allocator&) const noexcept { return false; }

private:
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the values may be pointers
    static constexpr size_t value_size = sizeof(Value);
};

using scratch_string = std::basic_string<char, std::char_traits<char>, scratch_allocator<char>>;

inline scratch_string scratch_concat(std::initializer_list<piece> pieces) {
    return concat<scratch_string>(pieces);
}

PMC_DETAIL_END
