// Seeded arm64 programs give the same registers, flags and memory whether native or translated, and
// the count that the emulated PMU gives.
#include "software/stepping.hpp"

#if defined(__aarch64__)
#include <random>

namespace arm64_program_test {

using namespace stepping;
using std::uint32_t;
using std::uint64_t;

struct program_state {
    uint64_t registers[28];
    uint64_t flags;
    uint64_t unused[3];
    uint64_t memory[64];
    unsigned char vectors[35 * 256]; // with SVE, the predicates take the place of the first three
};

/// A function of a program_state, which it keeps in x28. Its loops count in x27.
class random_program {
public:
    std::vector<uint32_t> code;

    random_program(unsigned seed, bool has_breakpoint) : random_(seed) {
        for (uint32_t at = 19; at < 30; at += 2) put(0xa9bf03e0 | (at + 1) << 10 | at);
        for (uint32_t at = 8; at < 16; at += 2) put(0x6dbf03e0 | (at + 1) << 10 | at);
        put(0xaa0003fc); // mov x28, x0
        move_vectors(false);
        put(0xf9407380), put(0xd51b4200); // the flags
        for (uint32_t at = 0; at < 28; ++at) put(0xf9400380 | at << 10 | at);
        for (int piece = 0; piece < 60; ++piece) {
            if (has_breakpoint && piece == 30) put(0xd4200000);
            add_piece();
        }
        for (uint32_t at = 0; at < 28; ++at) put(0xf9000380 | at << 10 | at);
        put(0xd53b4200), put(0xf9007380);
        move_vectors(true);
        for (uint32_t at = 16; (at -= 2) >= 8;) put(0x6cc103e0 | (at + 1) << 10 | at);
        for (uint32_t at = 31; (at -= 2) >= 19;) put(0xa8c103e0 | (at + 1) << 10 | at);
        put(0xd65f03c0);
    }

private:
    void put(uint32_t word) { code.push_back(word); }
    uint32_t below(uint32_t limit) { return static_cast<uint32_t>(random_() % limit); }
    [[nodiscard]] uint32_t since(std::size_t start) const {
        return static_cast<uint32_t>(code.size() - start);
    }

    /// The translator borrows x16 and x17, so they come often.
    uint32_t any() { return below(3) == 0 ? 16 + below(2) : below(27); }
    uint32_t any_but(uint32_t one, uint32_t other = 31) {
        for (;;)
            if (const uint32_t found = any(); found != one && found != other) return found;
    }

    void move_vectors(bool stores) {
        put(0x91000380 | offsetof(program_state, vectors) << 10); // add x0, x28
        const bool has_sve = (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
        const uint32_t scalable = stores ? 0xe5800000 : 0x85800000;
        for (uint32_t at = 0; at < 32; ++at)
            put(has_sve ? scalable | 0x4000 | (at + 3) / 8 << 16 | (at + 3) % 8 << 10 | at
                        : (stores ? 0x3d800000 : 0x3dc00000) | at << 10 | at);
        for (uint32_t at = 0; has_sve && at < 16; ++at)
            put(scalable | at / 8 << 16 | at % 8 << 10 | at);
    }

    uint32_t point_into_memory() {
        const uint32_t base = any();
        put(0x91000380 | (uint32_t{offsetof(program_state, memory)} + 16 * below(16)) << 10 | base);
        return base;
    }

    void add_plain() {
        // add, subs, eor, ands, csel, mul, udiv, adcs
        static constexpr uint32_t operations[] = {0x8b000000, 0xeb000000, 0xca000000, 0x6a000000,
                                                  0x9a80b000, 0x9b007c00, 0x9ac00800, 0xba000000};
        for (uint32_t left = 1 + below(3); left > 0; --left)
            put(operations[below(8)] | any() << 16 | any() << 5 | any());
        if (below(4) == 0) put(0x4ee08400 | below(32) << 16 | below(32) << 5 | below(32));
    }

    void add_access() {
        const uint32_t base = point_into_memory();
        const uint32_t value = any_but(base);
        const uint32_t direction = below(2) << 22;
        switch (below(4)) {
        case 0: return put(0xf9000000 | direction | below(8) << 10 | base << 5 | value);
        case 1: return put(0xf8008400 | direction | base << 5 | value); // which moves the base on
        case 2: return put(0xa9008000 | direction | any_but(value) << 10 | base << 5 | value);
        default:
            put(0x92400800 | value << 5 | value); // and #7
            return put(0xf8207800 | direction | value << 16 | base << 5 | any());
        }
    }

    void add_conditional() {
        const uint32_t kinds[] = {0x54000000 | below(16), 0x34000000 | below(2) << 24 | any(),
                                  0x36000000 | below(2) << 31 | below(64) << 19 | any()};
        const std::size_t start = code.size();
        put(kinds[below(3)]);
        add_plain();
        code[start] |= since(start) << 5;
    }

    void add_loop() {
        put(0xd280001b | (1 + below(5)) << 5);
        const std::size_t start = code.size();
        add_conditional();
        add_access();
        put(0xd100077b);
        put(0xb500001b | (0 - since(start)) % 0x80000 << 5);
    }

    void add_call() {
        const bool can_sign = (getauxval(AT_HWCAP) & HWCAP_PACA) != 0;
        const bool signs = can_sign && below(2) == 0;
        const uint32_t key = below(2);
        const std::size_t start = code.size();
        put(0x14000000);
        put(0xd50324df); // bti jc
        if (signs) put(0xd503233f | key << 6);
        add_plain();
        put(signs ? 0xd65f0bff | key << 10 : 0xd65f03c0);
        code[start] |= since(start);
        if (below(2) == 0) return put(0x94000000 | (1 - since(start)) % 0x4000000);
        const uint32_t target = below(4) == 0 ? 30 : any();
        put(0x10000000 | (1 - since(start)) % 0x80000 << 5 | target);
        if (!signs) return put(0xd63f0000 | target << 5);
        const uint32_t modifier = any_but(target);
        put(0xdac10000 | key << 10 | modifier << 5 | target);
        put(0xd73f0800 | key << 10 | target << 5 | modifier);
    }

    void add_exclusive_pair() {
        const uint32_t base = point_into_memory();
        const uint32_t value = any_but(base);
        const uint32_t status = any_but(base, value);
        const std::size_t start = code.size();
        put(0xc85ffc00 | base << 5 | value);
        if (below(2) == 0) put(0x36000080 | value); // gives up on an even value
        put(0x91000400 | value << 5 | value);
        put(0xc800fc00 | status << 16 | base << 5 | value);
        put(0x35000000 | (0 - since(start)) % 0x80000 << 5 | status);
    }

    void add_piece() {
        static constexpr uint32_t literal_loads[] = {0x18000000, 0x58000000, 0x98000000, 0xd8000000,
                                                     0x1c000000, 0x5c000000, 0x9c000000};
        const uint32_t some = any();
        switch (below(10)) {
        case 0: return add_access();
        case 1: return add_conditional();
        case 2: return add_loop();
        case 3: return add_call();
        case 4: return add_exclusive_pair();
        case 5: return put(0x10000000 | below(8) << 29 | below(0x80000) << 5 | some); // adr, adrp
        case 6: return put(literal_loads[below(7)] | below(8) << 5 | some);
        case 7: return put(0x10000040 | some), put(0xd61f0000 | some << 5), put(0xd50324df);
        default: return add_plain();
        }
    }

    std::mt19937 random_;
};

void check_program(unsigned seed) {
    constexpr std::size_t half = 64 << 10;
    const bool has_breakpoint = seed % 3 == 0;
    const random_program program{seed, has_breakpoint};
    // At a low address the code is out of the cache's reach.
    const pages memory{2 * half, PROT_READ | PROT_WRITE, seed % 2 == 0 ? 0x2000'0000U : 0};
    unsigned char* const code = memory.start + half;
    std::memcpy(code, program.code.data(), 4 * program.code.size());
    const int guarded = (getauxval(AT_HWCAP2) & HWCAP2_BTI) != 0 ? PROT_BTI : 0;
    REQUIRE(mprotect(code, half, PROT_READ | PROT_EXEC | guarded) == 0);
    const trusted_code as_module{seed % 4 < 2 ? code : nullptr};

    std::vector<uint64_t> initial(sizeof(program_state) / 8);
    std::mt19937_64 random{seed};
    for (uint64_t& value : initial) value = random() >> random() % 2 * (random() % 64);
    const auto work = [&] { // `ret` enters it without a landing pad
        asm volatile("mov x0, %0; adr x30, 1f; ret %1; 1:"
                     :
                     : "r"(memory.start), "r"(code)
                     : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
                       "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x30", "cc", "memory");
    };
    const auto outcome = [&](const auto& execute) {
        std::memcpy(memory.start, initial.data(), sizeof(program_state));
        execute();
        return std::string(reinterpret_cast<char*>(memory.start), sizeof(program_state));
    };

    const std::string native = outcome(work);
    const step_end expected = has_breakpoint ? step_end::foreign_trap : step_end::finished;
    const auto translated = [&] {
        translated_call counter{seed % 5 < 2 ? pmc::detail::translated_events : 0, {}};
        counter.run(bind(work));
        CHECK(counter.result().end == expected);
    };
    CHECK((native == outcome(translated)));
    if (has_breakpoint || seed > 12 || !support::has_exact_pmu()) return;
    pmc::measure_options afresh;
    afresh.repeats = 2; // a timer's interrupt may fail an exclusive store
    afresh.set_up = [&] { outcome([] {}); };
    check_equals_pmu(pmc::measure("instructions,allocations", work, afresh)["instructions"],
                     pmc::measure("instructions", work, afresh)["instructions"]);
}

TEST_CASE("random arm64 programs run and count alike") {
    const handling traps{SIGTRAP, pass_breakpoint};
    for (unsigned seed = 1; seed <= 60; ++seed) {
        CAPTURE(seed);
        check_program(seed);
    }
}

} // namespace arm64_program_test
#endif
