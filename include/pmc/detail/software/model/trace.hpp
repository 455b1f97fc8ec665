// The two logs through which translated code tells the model what the program does. Accesses and
// branches have a log each, so that neither loop of the drain has to tell them apart.
#pragma once

#include <pmc/detail/base/integers.hpp>

PMC_DETAIL_BEGIN

/// A record's label has the number of its site, which model::site_at() gives, above this many bits
/// that say what it is.
inline constexpr unsigned label_bits = 8;

struct __attribute__((packed, aligned(4), may_alias)) access_record {
    /// Up to `widest`, it is the size of a load or store.
    enum kind : u8 {
        widest = 64,
        prefetch,
        locked,   // it has no address; the access has a record of its own
        division, // nor has this
        span,     // all from this address to the next record's, which may be lower
        gather,   // a gather_record
    };

    u64 address;
    u32 label;
};

/// One access for each lane, at the head's address plus a scaled index.
struct __attribute__((packed, aligned(4), may_alias)) gather_record {
    access_record head;
    u32 lanes; // a bit for each that takes part
    u8 lane_count;
    u8 index_size; // 4 or 8
    u8 scale;
    u8 element_size;
    u8 indices[64];
};

struct __attribute__((packed, aligned(4), may_alias)) branch_record {
    enum kind : u8 { not_taken, taken, indirect };

    u32 label;
    u64 target; // only an indirect branch's record has this part
};

/// Where the next record of each log goes. A log is due to be drained once its cursor has crossed a
/// multiple of `boundary`, which shows in one byte of the cursor. `slack` more bytes fit.
struct trace_cursors {
    static constexpr u64 boundary = 64 << 10;
    static constexpr u64 access_bytes = 24 << 10;
    static constexpr u64 branch_bytes = 8 << 10;
    static constexpr u64 slack = 32 << 10;

    u64 accesses;
    u64 branches;
};

PMC_DETAIL_END
