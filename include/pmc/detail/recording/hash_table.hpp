// A hash set of pointers that calls no allocator, since a signal handler may add to it.
#pragma once

#include <pmc/detail/recording/arena.hpp>

PMC_DETAIL_BEGIN

/// An element is known by its member `hash`.
template <class Element>
class hash_table {
public:
    hash_table() noexcept = default;
    hash_table(const hash_table&) = delete;
    hash_table& operator=(const hash_table&) = delete;
    ~hash_table() { release(cells_, mask_ + 1); }

    [[nodiscard]] PMC_DETAIL_INLINE Element* find(u64 hash) const noexcept { return cell(hash); }
    [[nodiscard]] size_t size() const noexcept { return size_; }

    /// False if there is no memory.
    bool insert(Element& added) noexcept {
        if (2 * size_ > mask_ && !grow()) return false;
        cell(added.hash) = &added;
        ++size_;
        return true;
    }

private:
    static constexpr size_t first_capacity = 64;

    /// The cell that has this hash, or the empty one where it belongs.
    [[nodiscard]] PMC_DETAIL_INLINE Element*& cell(u64 hash) const noexcept {
        u64 at = hash & mask_;
        while (cells_[at] != nullptr && PMC_DETAIL_UNLIKELY(cells_[at]->hash != hash))
            at = (at + 1) & mask_;
        return cells_[at];
    }

    bool grow() noexcept {
        Element** const old = cells_;
        const size_t capacity = mask_ + 1;
        void* memory = map_unforked_memory(4 * capacity * sizeof(void*));
        if (memory == nullptr) return false;
        cells_ = static_cast<Element**>(memory);
        mask_ = 4 * capacity - 1;
        for (size_t at = 0; at < capacity; ++at)
            if (old[at] != nullptr) cell(old[at]->hash) = old[at];
        release(old, capacity);
        return true;
    }

    void release(Element** cells, size_t capacity) noexcept {
        if (cells != first_cells_) unmap_memory(cells, capacity * sizeof(void*));
    }

    Element** cells_ = first_cells_;
    size_t mask_ = first_capacity - 1;
    size_t size_ = 0;
    Element* first_cells_[first_capacity] = {};
};

PMC_DETAIL_END
