// Memory for the translator's tables, whose page faults must not be taken for the program's, and a
// hash table in such memory.
#pragma once

#include <pmc/detail/software/bare_code.hpp>
#include <pmc/detail/software/step_source.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <sys/mman.h>
#include <sys/resource.h>

PMC_DETAIL_BEGIN

/// 0 if refused.
PMC_DETAIL_BARE u64 map_pages(u64 at, u64 size, u64 access, u64 flags) noexcept {
    const long mapped = bare_system_call(SYS_mmap, at, size, access,
                                         flags | MAP_ANONYMOUS | MAP_NORESERVE, largest_u64);
    return mapped < 0 ? 0 : static_cast<u64>(mapped);
}

PMC_DETAIL_BARE u64 faults_so_far() noexcept {
    constexpr u64 of_this_thread = 1;
    rusage usage; // NOLINT: zeroing it may call memset
    usage.ru_minflt = 0;
    bare_system_call(SYS_getrusage, of_this_thread, address_of(&usage));
    return static_cast<u64>(usage.ru_minflt);
}

/// Takes the first faults of fresh pages now, where they can be told from the program's.
PMC_DETAIL_BARE void populate(u64 start, u64 size, bool writable, own_faults& faults) noexcept {
    constexpr u64 populate_read = 22; // Linux 5.14
    constexpr u64 populate_write = 23;
    constexpr u64 page = 4096; // or less than one
    const u64 before = faults_so_far();
    const bool by_hand =
        bare_system_call(SYS_madvise, start, size, writable ? populate_write : populate_read) != 0;
    for (u64 at = start; by_hand && at < start + size; at += page) {
        auto* const first_byte = reinterpret_cast<volatile u8*>(at);
        if (writable)
            *first_byte = 0;
        else
            (void)*first_byte;
    }
    const u64 taken = faults_so_far() - before;
    faults.all += taken;
    if (by_hand) faults.in_user_mode += taken;
}

/// From addresses other than 0 to values that consist of u64. It starts out as zeroed memory.
template <class Value>
class address_map {
public:
    struct entry {
        u64 address; // 0 if the entry is free, and then the value is zeros
        Value value;
    };

    [[nodiscard]] const entry* begin() const noexcept { return entries_; }
    [[nodiscard]] const entry* end() const noexcept { return entries_ + capacity_; }

    /// Null if it is not there.
    [[nodiscard]] PMC_DETAIL_BARE entry* find(u64 address) const noexcept {
        entry* const found = capacity_ == 0 ? nullptr : place_of(address);
        return found != nullptr && found->address != 0 ? found : nullptr;
    }

    /// Null if memory ran out.
    PMC_DETAIL_BARE Value* find_or_add(u64 address, own_faults& faults) noexcept {
        if (size_ >= capacity_ / 8 * 5 && !grow(faults)) return nullptr;
        entry* const found = place_of(address);
        if (found->address == 0) ++size_;
        found->address = address;
        return &found->value;
    }

    /// Closes the gap with the entries that had to pass over it.
    PMC_DETAIL_BARE void erase(entry* found) noexcept {
        const u64 mask = capacity_ - 1;
        auto gap = static_cast<u64>(found - entries_);
        for (u64 at = (gap + 1) & mask; entries_[at].address != 0; at = (at + 1) & mask) {
            if (((at - home_of(entries_[at].address)) & mask) < ((at - gap) & mask)) continue;
            move(entries_[at], entries_[gap]);
            gap = at;
        }
        entry gone; // NOLINT: it is only written
        move(entries_[gap], gone);
        --size_;
    }

    PMC_DETAIL_BARE void unmap() const noexcept {
        if (capacity_ != 0)
            bare_system_call(SYS_munmap, address_of(entries_), capacity_ * sizeof(entry));
    }

private:
    [[nodiscard]] PMC_DETAIL_BARE u64 home_of(u64 address) const noexcept {
        return address * 0x9e3779b97f4a7c15 >> 32 & (capacity_ - 1);
    }

    [[nodiscard]] PMC_DETAIL_BARE entry* place_of(u64 address) const noexcept {
        u64 at = home_of(address);
        while (entries_[at].address != address && entries_[at].address != 0)
            at = (at + 1) & (capacity_ - 1);
        return &entries_[at];
    }

    /// Leaves zeros behind. An assignment might call memcpy.
    PMC_DETAIL_BARE static void move(entry& from, entry& to) noexcept {
        for (size_t at = 0; at < sizeof(entry) / sizeof(u64); ++at) {
            volatile u64& word = reinterpret_cast<u64*>(&from)[at];
            reinterpret_cast<volatile u64*>(&to)[at] = word;
            word = 0;
        }
    }

    PMC_DETAIL_BARE bool grow(own_faults& faults) noexcept {
        const u64 capacity = capacity_ == 0 ? 32 : 2 * capacity_;
        const u64 memory =
            map_pages(0, capacity * sizeof(entry), PROT_READ | PROT_WRITE, MAP_PRIVATE);
        if (memory == 0) return false;
        populate(memory, capacity * sizeof(entry), true, faults);
        address_map old;
        old.entries_ = entries_;
        old.capacity_ = capacity_;
        entries_ = reinterpret_cast<entry*>(memory);
        capacity_ = capacity;
        for (entry* each = old.entries_; each != old.entries_ + old.capacity_; ++each)
            if (each->address != 0) move(*each, *place_of(each->address));
        old.unmap();
        return true;
    }

    entry* entries_;
    u64 capacity_; // 0, or a power of two
    u64 size_;
};

PMC_DETAIL_END
#endif
