// The addresses that translated code logs, against the lines that the CPU really writes.
#include "software/stepping.hpp"

#if defined(__x86_64__)
#include <random>

namespace trace_test {

using namespace stepping;
using std::size_t;
using std::uint64_t;

constexpr size_t line = 64;
constexpr size_t data_size = 256 << 10;

enum class feature : std::uint8_t { any, avx2, avx512 };

struct store_opcode {
    feature needs;
    unsigned escape; // 0, or the first byte of VEX or EVEX
    unsigned prefix; // a byte, or what VEX has in its place
    unsigned map;
    unsigned opcode;
    bool wide;
};

// Each stores register 0, or a part of it, or sets the bits that it has.
constexpr store_opcode stores[] = {
    {feature::any, 0, 0, 0, 0x88, false},       {feature::any, 0, 0x66, 0, 0x89, false},
    {feature::any, 0, 0, 0, 0x09, false},       {feature::any, 0, 0, 0, 0x89, true},
    {feature::any, 0, 0, 1, 0x11, false},       {feature::any, 0, 0xf3, 1, 0x11, false},
    {feature::any, 0, 0x66, 1, 0xd6, false},    {feature::avx2, 0xc4, 2, 1, 0x7f, false},
    {feature::avx2, 0xc4, 3, 1, 0x11, false},   {feature::avx512, 0x62, 2, 1, 0x7f, true},
    {feature::avx512, 0x62, 3, 1, 0x11, true},  {feature::avx512, 0x62, 2, 2, 0x32, false},
    {feature::avx512, 0x62, 2, 2, 0x35, false}, {feature::avx512, 0x62, 1, 2, 0x8b, false},
};

bool has(feature needed) {
    if (needed == feature::avx512) return __builtin_cpu_supports("avx512vl");
    return needed == feature::any || __builtin_cpu_supports("avx2");
}

/// A function of random stores of ones, each through its own kind of operand.
class random_stores {
public:
    std::vector<unsigned char> code;

    random_stores(unsigned seed, uint64_t data) : random_(seed), data_(data) {
        bytes({0x53, 0x55, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57}); // push
        set(0, ~uint64_t{0});
        bytes({0x66, 0x0f, 0x76, 0xc0});                                       // pcmpeqd xmm0
        if (has(feature::avx2)) bytes({0xc5, 0xfd, 0x76, 0xc0});               // ymm0
        if (has(feature::avx512)) bytes({0x62, 0xf2, 0x7d, 0x48, 0x58, 0xc0}); // to all of zmm0
        for (int count = 0; count < 12; ++count) {
            const store_opcode& kind = stores[below(std::size(stores))];
            if (has(kind.needs)) add_store(kind);
        }
        if (has(feature::avx2)) bytes({0xc5, 0xf8, 0x77});                         // vzeroupper
        bytes({0x41, 0x5f, 0x41, 0x5e, 0x41, 0x5d, 0x41, 0x5c, 0x5d, 0x5b, 0xc3}); // pop; ret
    }

private:
    unsigned below(size_t bound) { return static_cast<unsigned>(random_() % bound); }
    void bytes(std::initializer_list<unsigned> all) {
        for (const unsigned each : all) code.push_back(static_cast<unsigned char>(each));
    }
    void number(uint64_t value, unsigned size) {
        for (unsigned at = 0; at < size; ++at) bytes({static_cast<unsigned>(value >> 8 * at)});
    }
    void set(unsigned reg, uint64_t value) {
        bytes({0x48 | reg >> 3, 0xb8 | (reg & 7)});
        number(value, 8);
    }
    unsigned any_register() { return below(2) == 0 ? 1 + below(3) : 5 + below(11); }

    void add_store(const store_opcode& kind) {
        const unsigned mode = below(3);
        const unsigned base = any_register();
        unsigned index = below(2) == 0 ? any_register() : 4;
        if (index == base) index = 4;
        const unsigned scale = below(4);
        const bool has_base = mode != 0 || (base & 7) != 5;
        const bool is_short = below(4) == 0; // the data lies below 4 GiB
        const bool is_of_thread = !is_short && has_base && below(4) == 0;
        const uint64_t start = data_ + data_size / 4 + below(data_size / 2);
        const uint64_t garbage = is_short ? uint64_t{random_()} << 32 : 0;
        set(base, start + garbage - (is_of_thread ? pmc::detail::read_thread_register() : 0));
        if (index != 4) set(index, below(1000) + garbage);
        if (is_short) bytes({0x67});
        if (is_of_thread) bytes({0x64});

        const unsigned high = (index >> 3) << 1 | base >> 3;
        const unsigned wide = kind.wide ? 1 : 0;
        if (kind.escape == 0) {
            if (kind.prefix != 0) bytes({kind.prefix});
            bytes({0x40 | wide << 3 | high});
            if (kind.map == 1) bytes({0x0f});
        } else if (kind.escape == 0xc4) {
            bytes({0xc4, ~high << 5 | kind.map, wide << 7 | 0x78 | below(2) << 2 | kind.prefix});
        } else {
            // A compressing store is taken for one of its first element, so this one stores no
            // more.
            const bool compresses = kind.opcode == 0x8b;
            if (compresses)
                code.insert(code.end() - is_short - is_of_thread, // kxnorw, kshiftrw k1
                            {0xc5, 0xf4, 0x46, 0xc9, 0xc4, 0xe3, 0xf9, 0x30, 0xc9, 15});
            bytes({0x62, ~high << 5 | 0x10 | kind.map, wide << 7 | 0x7c | kind.prefix,
                   below(3) << 5 | 8 | (compresses ? 1 : 0)});
        }
        const bool has_sib = index != 4 || (base & 7) == 4 || !has_base;
        bytes({kind.opcode, mode << 6 | (has_sib ? 4 : base & 7)});
        if (has_sib) bytes({scale << 6 | (index & 7) << 3 | (base & 7)});
        if (!has_base) number(start, 4);
        if (mode == 1) number(below(256), 1);
        if (mode == 2) number(uint64_t{below(20'000)} - 10'000, 4);
    }

    std::mt19937 random_;
    uint64_t data_;
};

/// What is not under test takes the same number of lines each time.
template <class Work>
[[gnu::noinline]] uint64_t l1_misses_of(const Work& work) {
    alignas(line) Work aligned = work;
    auto counter = make_counter<translated_call>();
    counter.run(bind(aligned));
    return counter.code()->simulation->total().of[pmc::detail::model_counts::l1_misses];
}

/// The model has seen just the lines that `write` changes if it misses as often as there are such
/// lines, and reading them afterwards adds no miss.
void check_lines(unsigned char* data, void (*write)()) {
    std::memset(data, 0, data_size);
    write();
    struct {
        alignas(line) const volatile unsigned char* lines[40];
    } changed{};
    size_t count = 0;
    for (size_t at = 0; at < data_size; at += line)
        if (std::any_of(data + at, data + at + line, [](int byte) { return byte != 0; }))
            changed.lines[count++] = data + at;
    const auto misses = [&](void (*first)(), size_t reads) {
        alignas(line) static const unsigned char unchanged = 0;
        auto lines = changed;
        std::fill(lines.lines + reads, std::end(lines.lines), &unchanged);
        return l1_misses_of([&lines, first] {
            first();
            for (const volatile unsigned char* each : lines.lines) (void)*each;
        });
    };
    const uint64_t expected = misses([] {}, 0) + count;
    CHECK(count > 0);
    CHECK(misses(write, 0) == expected);
    CHECK(misses(write, count) == expected);
}

TEST_CASE("stores through every kind of operand are logged with their address and size") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages data{data_size, PROT_READ | PROT_WRITE, 0x3000'0000};
    SKIP_UNLESS(reinterpret_cast<uint64_t>(data.start) == 0x3000'0000);
    for (unsigned seed = 1; seed <= 200; ++seed) {
        CAPTURE(seed);
        const random_stores program{seed, 0x3000'0000};
        const pages code{4096, PROT_READ | PROT_WRITE};
        std::memcpy(code.start, program.code.data(), program.code.size());
        REQUIRE(mprotect(code.start, 4096, PROT_READ | PROT_EXEC) == 0);
        check_lines(data.start, reinterpret_cast<void (*)()>(code.start));
    }
}

alignas(line) unsigned char gathered[data_size];

// Lane n of the indices is 100 times n - 3.
[[gnu::target("avx512vl")]] void scatter() {
    asm volatile("vpternlogd $255, %%zmm0, %%zmm0, %%zmm0\n"
                 "vpbroadcastd %k1, %%zmm1\n"
                 "mov $-300, %%eax\n"
                 ".rept 16\n"
                 "vpbroadcastd %%eax, %%zmm2; valignd $1, %%zmm1, %%zmm2, %%zmm1; add $100, %%eax\n"
                 ".endr\n"
                 "vmovdqa32 %%zmm1, %%zmm25; vpmovsxdq %%ymm1, %%zmm9\n"
                 "kmovw %k1, %%k2; vpscatterdd %%zmm0, 256(%0, %%zmm25, 4) %{%%k2%}\n"
                 "kmovw %k1, %%k3; vpscatterqq %%ymm0, 40000(%0, %%ymm9, 8) %{%%k3%}\n"
                 "kmovw %k1, %%k1; vpscatterdq %%zmm0, -8(%0, %%ymm1, 1) %{%%k1%}\n"
                 "vzeroupper"
                 :
                 : "r"(gathered + data_size / 2), "r"(0xb6d5)
                 : "rax", "xmm0", "xmm1", "xmm2", "xmm9", "xmm25", "k1", "k2", "k3", "cc",
                   "memory");
}

TEST_CASE("a scatter is logged lane by lane") {
    SKIP_UNLESS(!helpers::sanitized && has(feature::avx512));
    check_lines(gathered, scatter);
}

TEST_CASE("a gather is logged lane by lane") {
    SKIP_UNLESS(!helpers::sanitized && has(feature::avx2));
    struct alignas(line) {
        int indices[8] = {-300, 0, 100, 200, 300, 400, 500, 600};
        int mask[8] = {};
    } lanes;
    const auto misses = [&](bool then_reads) {
        return l1_misses_of([&lanes, then_reads] {
            asm volatile("vmovdqu (%1), %%ymm9; vmovdqu 32(%1), %%ymm10\n"
                         "vpgatherdd %%ymm10, 64(%0, %%ymm9, 4), %%ymm0\n"
                         "vmovdqu (%1), %%ymm1; vmovdqu 32(%1), %%ymm2\n"
                         "vpgatherdq %%ymm2, 40000(%0, %%xmm1, 8), %%ymm0\n"
                         "vzeroupper; test %2, %2; jz 1f\n"
                         "cmpb $0, -1136(%0); cmpb $0, 864(%0); cmpb $0, 2464(%0)\n"
                         "cmpb $0, 40000(%0); cmpb $0, 41600(%0); 1:"
                         :
                         : "r"(gathered + data_size / 2), "r"(&lanes), "q"(then_reads)
                         : "xmm0", "xmm1", "xmm2", "xmm9", "xmm10", "cc", "memory");
        });
    };
    const uint64_t with_no_lane = misses(false);
    lanes.mask[0] = lanes.mask[3] = lanes.mask[7] = -1;
    CHECK(misses(false) == with_no_lane + 5);
    CHECK(misses(true) == with_no_lane + 5);
}

TEST_CASE("AMD's extrq and insertq are counted") {
    SKIP_UNLESS(!helpers::sanitized && __builtin_cpu_supports("sse4a"));
    CHECK(instructions_of<translated_call>([] {
              asm volatile("extrq $4, $8, %%xmm0; extrq %%xmm1, %%xmm0\n"
                           "insertq $4, $8, %%xmm1, %%xmm0; insertq %%xmm1, %%xmm0"
                           :
                           :
                           : "xmm0");
          }) == 4);
}

} // namespace trace_test
#endif
