// The memory of one translator: the translated code, the variables that it uses, and the records
// that describe it. Addresses are reserved at once, and memory is added as it is needed.
#pragma once

#include <pmc/detail/software/address_map.hpp>
#include <pmc/detail/software/landmarks.hpp>
#include <pmc/detail/software/model/trace.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// Code is translated once for the program, and again where it is left out: see landmarks.hpp.
enum context : u8 { in_program, left_out, context_count };

enum class counters : u8 {
    for_each_block, // which tell where the instructions ran
    running_totals, // which are quick to read
};

/// The translation of straight-line code that ends in a branch.
struct block {
    u64 address;
    u64 end;     // what its call pushes, if it ends in one
    u64 runs;    // the translated code adds to it
    u64 charged; // steady-instructions for the bytes of its `rep` instructions
    u32 code;    // an offset in the cache
    u32 next_in_bucket;
    u8 instructions;
    u8 last_size; // of its last instruction
    context runs_in;
};

/// Why translated code calls the translator.
enum class exit_kind : u8 {
    direct_branch,   // whose target has no translation yet
    indirect_branch, // the same
    changed_code,
    once, // see function_kind::runs_once_for_flag
    system_call,
    system_call_done,
    sets_trap_flag,
    unmodelled, // the model could not tell what the next instruction touches
    drain,      // one of the model's logs is full
    read_model, // a scope is about to read the running totals
    pause,
    nest,
    dismissed,
    enter,
};

/// For any but marker::probe.
PMC_DETAIL_BARE exit_kind exit_for(marker which) noexcept {
    if (which == marker::pause) return exit_kind::pause;
    return which == marker::nest ? exit_kind::nest : exit_kind::read_model;
}

struct block_exit {
    u64 target;     // in the program
    u32 branch_end; // of the branch that leads here, as an offset in the cache
    exit_kind kind;
    context runs_in;
    bool is_jump; // the branch is unconditional
};

/// Which of the program's instructions the code from here on stands for.
struct origin {
    u64 address;
    u32 code;
    u16 spilled;  // the registers that are borrowed meanwhile, for swap_spilled()
    bool is_copy; // so the address advances with the code
};

struct cache_variables {
    /// For each context, where an indirect branch goes first, by the low bits of its target. Each
    /// table is aligned to its size.
    static constexpr size_t table_entries = 8192;
    u64 branch_tables[context_count][table_entries];
    alignas(64) u8 vector_registers[35 * 256]; // SVE's longest
    u64 spills[32];                            // by register number
    u64 next;                                  // where to go on leaving the translator
    u64 program_next; // the program's address after a system call, or on entering
    left_out_call call;
    u64 instructions[context_count]; // for counters::running_totals
    software_counts totals;          // of all that the counters of the blocks do not hold
    u32 exit;                        // the one that was taken
    u64 repeats[2];                  // for working out the charge of a `rep` instruction
    trace_cursors trace;
    // These three serve the translator of another thread than the check's own.
    thread_link* link;
    u64 is_dismissed;    // the check has ended, and the thread is to leave
    u64 parent_way_back; // for the thread that starts this one
};

template <class Item>
struct cache_array {
    Item* items;
    u32 size;
    u32 capacity;
    u64 mapped_bytes; // as far as it has memory
};

/// It starts out as zeroed memory.
class code_cache {
public:
    /// That many take 50 MiB of addresses, of which 16 MiB are code.
    static constexpr u32 usual_blocks = 1 << 17;
    static constexpr u32 stub_size = 16;
    static constexpr u64 gates_size = 4096;

    /// The most that one block may add.
    static constexpr u32 longest_block = 64; // instructions
    static constexpr u32 exits_of_block = 16;
    static constexpr u32 origins_of_block = 3 * longest_block + 8;
    static constexpr u32 bytes_of_block = 20 << 10;

    cache_variables* variables;
    cache_array<block> blocks;
    cache_array<block_exit> exits;
    cache_array<origin> origins;
    u64 code_end;    // where the next block goes
    u64 to_writable; // the code is mapped a second time at this distance, for writing
    u64 gates;       // the start of executable memory, which is never overwritten
    u64 page_size;
    own_faults faults;

    /// `most_blocks` is a power of two, and at least 256.
    bool map(u32 most_blocks) noexcept {
        page_size = detail::page_size();
        blocks.capacity = most_blocks;
        exits.capacity = 2 * most_blocks;
        origins.capacity = 4 * most_blocks;
        stubs_size_ = u64{stub_size} * exits.capacity;
        code_size_ = u64{96} * most_blocks;
        executable_size_ = whole_pages(gates_size + stubs_size_ + code_size_);
        const u64 head = whole_pages(sizeof(cache_variables) + sizeof(u32) * buckets) + page_size;
        const u64 blocks_size = whole_pages(sizeof(block) * blocks.capacity);
        const u64 exits_size = whole_pages(sizeof(block_exit) * exits.capacity);
        const u64 origins_size = whole_pages(sizeof(origin) * origins.capacity);
        const u64 data_size = head + blocks_size + exits_size + origins_size;
        reserved_size_ = table_size + data_size + 2 * executable_size_;
        reserved_ = map_pages(0, reserved_size_, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        if (reserved_ == 0) return false;

        const u64 start = (reserved_ + table_size - 1) / table_size * table_size;
        variables = reinterpret_cast<cache_variables*>(start);
        index_ = reinterpret_cast<u32*>(start + sizeof(cache_variables));
        not_forked_ = reinterpret_cast<bool*>(start + head - page_size);
        blocks.items = reinterpret_cast<block*>(start + head);
        exits.items = reinterpret_cast<block_exit*>(start + head + blocks_size);
        origins.items = reinterpret_cast<origin*>(start + head + blocks_size + exits_size);
        gates = start + data_size;
        if (!map_code_twice()) return false;
        bare_system_call(SYS_madvise, address_of(not_forked_), page_size, wipe_on_fork);
        populate(start, head, true, faults);
        populate_code(gates, gates_size);
        *not_forked_ = true;
        code_end = code_start();
        return true;
    }

    PMC_DETAIL_BARE void unmap() const noexcept {
        if (reserved_ != 0) bare_system_call(SYS_munmap, reserved_, reserved_size_);
    }

    /// A fork child shares the code with its parent, and must not write to it.
    [[nodiscard]] PMC_DETAIL_BARE bool is_inherited() const noexcept {
        return !*not_forked_ || (process_ != 0 && process_ != bare_system_call(SYS_getpid));
    }

    /// Makes sure that one more block fits. False if the cache is full.
    PMC_DETAIL_BARE bool make_room() noexcept {
        const u64 code_needed = code_end - code_start() + bytes_of_block;
        if (code_needed > code_size_ || !make_room_in(blocks, 1) ||
            !make_room_in(exits, exits_of_block) || !make_room_in(origins, origins_of_block))
            return false;
        const u64 stubs_needed = u64{stub_size} * (exits.size + exits_of_block);
        if (const u64 more = growth(code_mapped_, code_needed, code_size_))
            populate_code(code_start() + code_mapped_ - more, more);
        if (const u64 more = growth(stubs_mapped_, stubs_needed, stubs_size_))
            populate_code(stub_of(0) + stubs_mapped_ - more, more);
        return true;
    }

    /// Forgets all translations but the first `kept_exits` exits. The blocks keep their counts.
    PMC_DETAIL_BARE void clear_code(u32 kept_exits) noexcept {
        for (u32 at = 0; at < blocks.size; ++at) bucket_of(blocks.items[at].address) = 0;
        exits.size = kept_exits;
        origins.size = 0;
        code_end = code_start();
    }

    /// It takes the place of any older block of that address and context.
    PMC_DETAIL_BARE block& add_block(u64 address, context runs_in) noexcept {
        block& added = blocks.items[blocks.size++];
        added.address = added.end = address;
        added.runs = added.charged = 0;
        added.code = offset_of(code_end);
        added.next_in_bucket = bucket_of(address);
        added.instructions = added.last_size = 0;
        added.runs_in = runs_in;
        bucket_of(address) = blocks.size;
        return added;
    }

    /// The address of the translation, or 0.
    PMC_DETAIL_BARE u64 find(u64 address, context runs_in) noexcept {
        for (u32 number = bucket_of(address); number != 0;) {
            const block& next = blocks.items[number - 1];
            if (next.address == address && next.runs_in == runs_in) return gates + next.code;
            number = next.next_in_bucket;
        }
        return 0;
    }

    PMC_DETAIL_BARE void add_origin(u64 address, unsigned spilled, bool is_copy) noexcept {
        origin& added = origins.items[origins.size++];
        added.address = address;
        added.code = offset_of(code_end);
        added.spilled = static_cast<u16>(spilled);
        added.is_copy = is_copy;
    }

    /// Null unless the address is in a block.
    [[nodiscard]] PMC_DETAIL_BARE const origin* origin_of(u64 address) const noexcept {
        if (address < code_start() || address >= code_end) return nullptr;
        u32 low = 0;
        for (u32 high = origins.size; low < high;) {
            const u32 middle = (low + high) / 2;
            if (origins.items[middle].code <= offset_of(address))
                low = middle + 1;
            else
                high = middle;
        }
        return low == 0 ? nullptr : &origins.items[low - 1];
    }

    [[nodiscard]] PMC_DETAIL_BARE u32 offset_of(u64 address) const noexcept {
        return static_cast<u32>(address - gates);
    }
    [[nodiscard]] PMC_DETAIL_BARE u64 stub_of(u32 exit) const noexcept {
        return gates + gates_size + u64{stub_size} * exit;
    }

private:
    static constexpr u64 table_size = sizeof(u64) * cache_variables::table_entries;
    static constexpr u32 buckets = 1 << 13;
    static constexpr u64 wipe_on_fork = 18;

    [[nodiscard]] PMC_DETAIL_BARE u64 whole_pages(u64 size) const noexcept {
        return (size + page_size - 1) / page_size * page_size;
    }

    [[nodiscard]] PMC_DETAIL_BARE u64 code_start() const noexcept {
        return gates + gates_size + stubs_size_;
    }

    PMC_DETAIL_BARE u32& bucket_of(u64 address) noexcept {
        return index_[(address * 0x9e3779b97f4a7c15 >> 40) % buckets];
    }

    /// No page is ever writable and executable, and none becomes executable later, which is what
    /// hardened systems forbid. Remapping 0 bytes of shared memory makes a second view of it.
    bool map_code_twice() noexcept {
        constexpr u64 to_fixed_address = 3; // MREMAP_MAYMOVE | MREMAP_FIXED
        const u64 size = to_writable = executable_size_;
        if (map_pages(gates, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED) == 0)
            return false;
        const long view =
            bare_system_call(SYS_mremap, gates, 0, size, to_fixed_address, gates + size);
        if (view == -ENOMEM) return map_file_twice(size);
        return view > 0 &&
               bare_system_call(SYS_mprotect, gates + size, size, PROT_READ | PROT_WRITE) == 0;
    }

    /// For QEMU's user mode, which refuses that. A file over `ulimit -f` would raise SIGXFSZ.
    [[nodiscard]] bool map_file_twice(u64 size) noexcept {
        constexpr u64 close_on_exec = 1;
        process_ = bare_system_call(SYS_getpid);
        rlimit longest{};
        if (::getrlimit(RLIMIT_FSIZE, &longest) != 0 || longest.rlim_cur < size) return false;
        const long opened = bare_system_call(SYS_memfd_create, address_of("pmc"), close_on_exec);
        if (opened < 0) return false;
        const auto file = static_cast<u64>(opened);
        const auto map_view = [&](u64 at, u64 access) {
            return bare_system_call(SYS_mmap, at, size, access, MAP_SHARED | MAP_FIXED, file) > 0;
        };
        const bool is_mapped = bare_system_call(SYS_ftruncate, file, size) == 0 &&
                               map_view(gates, PROT_READ | PROT_EXEC) &&
                               map_view(gates + size, PROT_READ | PROT_WRITE);
        bare_system_call(SYS_close, file);
        return is_mapped;
    }

    /// Raises `mapped` to `needed` and a little more, and returns by how much.
    PMC_DETAIL_BARE u64 growth(u64& mapped, u64 needed, u64 size) const noexcept {
        if (needed <= mapped) return 0;
        const u64 wanted = whole_pages(needed + needed / 4);
        const u64 more = (wanted < size ? wanted : size) - mapped;
        mapped += more;
        return more;
    }

    template <class Item>
    PMC_DETAIL_BARE bool make_room_in(cache_array<Item>& array, u32 count) noexcept {
        if (array.size + count > array.capacity) return false;
        if (const u64 more = growth(array.mapped_bytes, sizeof(Item) * (array.size + count),
                                    whole_pages(sizeof(Item) * array.capacity)))
            populate(address_of(array.items) + array.mapped_bytes - more, more, true, faults);
        return true;
    }

    PMC_DETAIL_BARE void populate_code(u64 start, u64 size) noexcept {
        populate(start + to_writable, size, true, faults);
        populate(start, size, false, faults);
    }

    u32* index_; // for each bucket, the number of its newest block, counted from 1
    bool* not_forked_;
    long process_; // only under QEMU's user mode, which wipes no page at a fork
    u64 reserved_;
    u64 reserved_size_;
    u64 executable_size_;
    u64 stubs_size_;
    u64 stubs_mapped_;
    u64 code_size_;
    u64 code_mapped_;
};

PMC_DETAIL_END
#endif
