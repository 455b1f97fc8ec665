// Memory for recording, and a hash table in it. It comes from mmap, so that a scope can run in a
// signal handler or inside the program's allocator.
#pragma once

#include <pmc/detail/os/threads.hpp>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

PMC_DETAIL_BEGIN

/// A fork child has no use for it. Were it shared, the parent's scopes would take a fault on each
/// page after every fork.
inline void* map_unforked_memory(size_t size) noexcept {
    const errno_guard keep_errno;
    void* memory = map_memory(size);
    if (memory != nullptr) ::madvise(memory, size, MADV_DONTFORK);
    return memory;
}

/// Keeps a few small, unforked mappings of one use. New mappings and their page faults would be
/// most of what a new thread costs.
class spare_mappings {
public:
    /// Zeroed if it is new, and otherwise as it was left. Null if there is no memory.
    PMC_DETAIL_NOINLINE void* take(size_t size) noexcept {
        for (std::uintptr_t& cell : cells_)
            if (const std::uintptr_t spare = load(cell);
                spare % unit == units_in(size) && replace_if(cell, spare, 0))
                return reinterpret_cast<void*>(spare - spare % unit);
        return map_unforked_memory(size);
    }

    PMC_DETAIL_NOINLINE void leave(void* memory, size_t size) noexcept {
        constexpr size_t largest = size_t{256} << 10;
        const auto spare = reinterpret_cast<std::uintptr_t>(memory) + units_in(size);
        for (std::uintptr_t& cell : cells_)
            if (size <= largest && load(cell) == 0 && replace_if(cell, 0, spare)) return;
        unmap_memory(memory, size);
    }

private:
    static constexpr size_t unit = 4096;
    static constexpr size_t units_in(size_t bytes) noexcept { return (bytes + unit - 1) / unit; }

    std::uintptr_t cells_[8] = {}; // each an address, with the size in its low bits
};

/// A fork child must forget them.
inline struct all_spare_mappings {
    spare_mappings chunks; // left zeroed
    spare_mappings recorders;
    spare_mappings trees;
    spare_mappings stacks;
} spares;

/// One object in a mapping of its own, or null.
template <class Object>
Object* make_mapped(void* (*map)(size_t) = map_memory) noexcept {
    void* memory = map(sizeof(Object));
    return memory == nullptr ? nullptr : new (memory) Object;
}

template <class Object>
void destroy_mapped(Object* object) noexcept {
    object->~Object();
    unmap_memory(object, sizeof(Object));
}

/// The same two with a spare mapping, so the object must not count on zeroed memory.
template <class Object>
Object* make_mapped(spare_mappings& from) noexcept {
    void* memory = from.take(sizeof(Object));
    return memory == nullptr ? nullptr : new (memory) Object;
}

template <class Object>
void destroy_mapped(Object* object, spare_mappings& to) noexcept {
    object->~Object();
    to.leave(object, sizeof(Object));
}

/// Without exceptions, an allocation that fails ends the program. So work that pmc does unasked
/// first looks whether this much memory is to be had.
inline bool may_allocate(size_t bytes) noexcept {
    if (PMC_DETAIL_HAS_EXCEPTIONS()) return true;
    bytes += size_t{2} << 20; // malloc takes memory from the kernel in large steps
    void* memory = map_memory(bytes);
    if (memory != nullptr) unmap_memory(memory, bytes);
    return memory != nullptr;
}

struct alignas(16) arena_chunk {
    arena_chunk* older;
    size_t size;
    size_t used;
};

inline constexpr size_t smallest_chunk = size_t{64} << 10;

/// Keeps the next allocation aligned for vectors.
constexpr size_t aligned_size(size_t bytes) noexcept { return (bytes + 15) / 16 * 16; }

/// For one thread at a time. Its memory goes back all at once.
class arena {
public:
    arena() noexcept = default;
    arena(const arena&) = delete;
    arena& operator=(const arena&) = delete;
    ~arena() {
        while (arena_chunk* done = newest_) {
            newest_ = done->older;
            if (done->size != smallest_chunk)
                unmap_memory(done, done->size);
            else
                spares.chunks.leave(std::memset(done, 0, done->used), smallest_chunk);
        }
    }

    /// Zeroed, or null.
    void* allocate(size_t bytes) noexcept {
        bytes = aligned_size(bytes);
        if (newest_ == nullptr || bytes > newest_->size - newest_->used) {
            const size_t doubled = newest_ == nullptr ? smallest_chunk : 2 * newest_->size;
            const size_t size =
                std::max(bytes + sizeof(arena_chunk), std::min(doubled, 16 * smallest_chunk));
            void* memory = spares.chunks.take(size);
            if (memory == nullptr) return nullptr;
            newest_ = new (memory) arena_chunk{newest_, size, sizeof(arena_chunk)};
        }
        newest_->used += bytes;
        return reinterpret_cast<char*>(newest_) + newest_->used - bytes;
    }

private:
    arena_chunk* newest_ = nullptr;
};

/// Zeroed memory that is never freed, or null. For any thread, without a lock.
inline void* allocate_for_good(size_t bytes) noexcept {
    static arena_chunk* newest = nullptr;
    bytes = aligned_size(bytes);
    for (;;) {
        arena_chunk* chunk = load_acquire(newest);
        if (chunk != nullptr)
            if (const size_t end = atomic_add(chunk->used, bytes); end <= chunk->size)
                return reinterpret_cast<char*>(chunk) + end - bytes;
        const size_t size = std::max(bytes + sizeof(arena_chunk), smallest_chunk);
        void* memory = map_memory(size);
        if (memory == nullptr) return nullptr;
        if (!replace_if(newest, chunk, new (memory) arena_chunk{chunk, size, sizeof(arena_chunk)}))
            unmap_memory(memory, size);
    }
}

/// A hash set of pointers. An element is known by its member `hash`.
template <class Element>
class hash_table {
public:
    /// Good until the next insert().
    struct view {
        Element** cells;
        size_t mask;

        /// The cell that has this hash, or the empty one where it belongs.
        [[nodiscard]] PMC_DETAIL_INLINE Element*& cell(u64 hash) const noexcept {
            u64 at = hash & mask;
            while (cells[at] != nullptr && PMC_DETAIL_UNLIKELY(cells[at]->hash != hash))
                at = (at + 1) & mask;
            return cells[at];
        }
        [[nodiscard]] PMC_DETAIL_INLINE Element* find(u64 hash) const noexcept {
            return cell(hash);
        }
    };

    hash_table() noexcept = default;
    hash_table(const hash_table&) = delete;
    hash_table& operator=(const hash_table&) = delete;
    ~hash_table() { release(now_); }

    [[nodiscard]] view elements() const noexcept { return now_; }
    [[nodiscard]] PMC_DETAIL_INLINE Element* find(u64 hash) const noexcept {
        return now_.find(hash);
    }
    [[nodiscard]] size_t size() const noexcept { return size_; }

    /// False if there is no memory.
    bool insert(Element& added) noexcept {
        if (2 * size_ > now_.mask && !grow()) return false;
        now_.cell(added.hash) = &added;
        ++size_;
        return true;
    }

private:
    static constexpr size_t first_capacity = 64;

    bool grow() noexcept {
        const size_t capacity = now_.mask + 1;
        void* memory = map_unforked_memory(4 * capacity * sizeof(void*));
        if (memory == nullptr) return false;
        const view old = std::exchange(now_, {static_cast<Element**>(memory), 4 * capacity - 1});
        for (size_t at = 0; at < capacity; ++at)
            if (old.cells[at] != nullptr) now_.cell(old.cells[at]->hash) = old.cells[at];
        release(old);
        return true;
    }

    void release(view table) noexcept {
        if (table.cells != first_cells_)
            unmap_memory(table.cells, (table.mask + 1) * sizeof(void*));
    }

    view now_{first_cells_, first_capacity - 1};
    size_t size_ = 0;
    Element* first_cells_[first_capacity] = {};
};

PMC_DETAIL_END
