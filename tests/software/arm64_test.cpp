// What only the arm64 translator has to get right.
#include "software/stepping.hpp"

#if defined(__aarch64__)
#include <atomic>
#include <csetjmp>
#include <map>
#include <numeric>
#include <random>

namespace arm64_test {

using namespace stepping;
using std::uint64_t;

template <class Work>
uint64_t count_of(const char* event, Work work) {
    const pmc::count found = pmc::measure(event, work)[event];
    REQUIRE_MESSAGE(found.value().has_value(), found.reason());
    return found.raw();
}

template <class Work>
void check_against_pmu(const std::string& name, Work work) {
    CAPTURE(name);
    pmc::measure_options options;
    options.warm_up = 2;
    options.repeats = 2;
    const pmc::count truth = pmc::measure("instructions", work, options)["instructions"];
    const pmc::count found =
        pmc::measure("instructions,allocations", work, options)["instructions"];
    check_equals_pmu(found, truth);
}

TEST_CASE("library code counts as the PMU counts it") {
    SKIP_UNLESS(support::has_exact_pmu());
    check_against_pmu("sort", [] {
        static unsigned numbers[500];
        for (unsigned at = 0; at < 500; ++at) numbers[at] = at * 2654435761U;
        std::sort(numbers, numbers + 500);
    });
    check_against_pmu("strings", [] {
        static char text[4000];
        std::memset(text, 0, pmc::detail::as_loaded(sizeof text));
        std::snprintf(text, sizeof text, "%g %300s", 3.25, "and more");
        pmc::keep(std::strlen(text));
    });
    check_against_pmu("atomics", [] {
        static std::atomic<long> shared;
        shared = 0;
        for (long turn = 0, seen = 0; turn < 30; ++turn)
            shared.compare_exchange_strong(seen, shared++);
    });
    check_against_pmu("a jump and a system call", [] {
        static sigjmp_buf landing;
        if (sigsetjmp(landing, 1) == 0) siglongjmp(landing, 1);
    });
    support::exercised("step");
}

/// Both ways out of the comparison have a store, as in a compare-and-swap of 16 bytes.
extern "C" void swap_if_equal(uint64_t* shared, uint64_t expected, uint64_t failures);
asm(".pushsection .text; .balign 4; .globl swap_if_equal; swap_if_equal:\n"
    "1: ldaxr x3, [x0]; cbz x2, 2f\n"
    "sub x2, x2, #1; mvn x4, x3; str x4, [x0]; stlxr w5, x3, [x0]; cbnz w5, 1b; ret\n"
    "2: cmp x3, x1; b.eq 3f; cbz x3, 4f; stlxr w5, x3, [x0]; cbnz w5, 1b; ret\n"
    "3: adr x4, 3b; stlxr w5, x4, [x0]; cbnz w5, 1b\n"
    "4: ret; .popsection");

/// Of the paths from `at`: how many end in an exclusive store before any access of the translator.
int clean_paths_to_store(uint64_t at) { // NOLINT(misc-no-recursion)
    using namespace pmc::detail::a64;
    const instruction next{at, pmc::detail::value_at<std::uint32_t>(at)};
    const flow kind = flow_of(next);
    const memory_operand access{next, 0};
    if (next.stores_exclusive()) return 1;
    if (kind > flow::conditional || (access.size != 0 && access.base != x0)) return 0;
    return clean_paths_to_store(next.end()) +
           (kind == flow::conditional ? clean_paths_to_store(next.target()) : 0);
}

TEST_CASE("nothing of the translator's comes between an exclusive load and its stores") {
    uint64_t shared = 1;
    auto work = [&] { swap_if_equal(&shared, 1, 0); };
    auto counter = make_counter<translated_call>();
    counter.run(bind(work));
    REQUIRE(counter.result().end == step_end::finished);
    CHECK(shared > 1);
    const auto original = reinterpret_cast<uint64_t>(&swap_if_equal);
    const pmc::detail::code_cache& cache = counter.code()->cache;
    const auto* const translated =
        std::find_if(cache.blocks.items, cache.blocks.items + cache.blocks.size,
                     [&](const auto& each) { return each.address == original; });
    uint64_t load = cache.gates + translated->code;
    while (std::memcmp(reinterpret_cast<void*>(load), reinterpret_cast<void*>(original), 4) != 0)
        load += 4;
    CHECK(clean_paths_to_store(original) == 3);
    CHECK(clean_paths_to_store(load) == 3);
}

TEST_CASE("a store that fails moves no steady count") {
    const auto counts_with = [](uint64_t failures) {
        static uint64_t shared;
        shared = 1;
        return pmc::measure("instructions,steady-instructions,estimated-cycles",
                            [failures] { swap_if_equal(&shared, 0, failures); });
    };
    const pmc::counts at_once = counts_with(0);
    const pmc::counts retried = counts_with(50);
    CHECK(at_once["steady-instructions"].raw() > 0);
    CHECK(retried["steady-instructions"].raw() == at_once["steady-instructions"].raw());
    CHECK(retried["estimated-cycles"].raw() == at_once["estimated-cycles"].raw());
    SKIP_UNLESS(support::has_exact_pmu()); // a real core need not fail after its own store
    CHECK(retried["instructions"].raw() >= at_once["instructions"].raw() + 50 * 7);
}

extern "C" bool __aarch64_have_lse_atomics; // NOLINT: libgcc's choice for its outline atomics

TEST_CASE("outline atomics cost the same with LSE and without") {
    SKIP_UNLESS(__aarch64_have_lse_atomics);
    const auto work = [] {
        static std::atomic<long> wide;
        static std::atomic<char> narrow;
        wide = narrow = 0;
        for (long turn = 0, seen = 0; turn < 100; ++turn) {
            char expected = static_cast<char>(turn % 2);
            wide.compare_exchange_strong(seen, wide++ | wide.fetch_or(1) | wide.exchange(turn));
            narrow.compare_exchange_strong(expected, 0);
        }
    };
    const char* const events = "instructions,steady-instructions,estimated-cycles";
    const pmc::counts with = pmc::measure(events, work);
    __aarch64_have_lse_atomics = false;
    const pmc::counts without = pmc::measure(events, work);
    __aarch64_have_lse_atomics = true;
    CHECK(without["instructions"].raw() > with["instructions"].raw() + 1000);
    CHECK(without["steady-instructions"].raw() == with["steady-instructions"].raw());
    CHECK(without["estimated-cycles"].raw() + 1 - with["estimated-cycles"].raw() <= 2);
    CHECK(with["estimated-cycles"].raw() > 500 * 19);
}

TEST_CASE("dc zva costs the bytes that it zeroes") {
    alignas(2048) static char bytes[64 << 10];
    const uint64_t size = uint64_t{1} << pmc::detail::zeroed_block_bits();
    const auto zero = [size] {
        for (uint64_t at = 1; at < sizeof bytes; at += size)
            asm volatile("dc zva, %0" : : "r"(bytes + at) : "memory");
    };
    CHECK(count_of("steady-instructions", zero) - instructions_of<translated_call>(zero) ==
          sizeof bytes / 16);
    CHECK(count_of("simulated-l1-misses", zero) - sizeof bytes / 64 < 4);
}

TEST_CASE("the model sees the address of each kind of access") {
    constexpr uint64_t lines = 1000;
    alignas(256) static char table[256 * (lines + 4)];
    const auto misses_of = [](auto access) {
        return count_of("simulated-l1-misses",
                        [&] {
                            for (uint64_t line = 0; line < lines; ++line)
                                access(table + 256 * line, line);
                        }) /
               lines;
    };
#define MISSES_OF(code)                                                                            \
    misses_of([](char* at, uint64_t line) {                                                        \
        asm volatile(".arch_extension sve; mov x16, %0; mov x17, %1;" code                         \
                     :                                                                             \
                     : "r"(at), "r"(line), "r"(table)                                              \
                     : "x16", "x17", "v0", "v1", "v2", "v3", "memory");                            \
    })
    CHECK(MISSES_OF("ldr x17, [x16, #56]") == 1);
    CHECK(MISSES_OF("ldur x17, [x16, #60]") == 2);
    CHECK(MISSES_OF("ldr x17, [x16], #60") == 1);
    CHECK(MISSES_OF("stp q0, q1, [x16, #48]") == 2);
    CHECK(MISSES_OF("lsl x17, x17, #5; ldr x16, [%2, w17, sxtw #3]; ldr x16, [%0]") == 1);
    CHECK(MISSES_OF("add x16, x16, #8; ld4 {v0.2d-v3.2d}, [x16]") == 2);
    CHECK(MISSES_OF("ldr x16, [sp]") == 0);
    SKIP_UNLESS((getauxval(AT_HWCAP) & HWCAP_SVE) != 0);
    const uint64_t vector = pmc::detail::scalable_vector_size();
    CHECK(MISSES_OF("ptrue p0.b; ld1b z0.b, p0/z, [x16, #1, mul vl]") == (vector + 63) / 64);
#undef MISSES_OF
    const auto gather = [] {
        asm volatile(".arch_extension sve; ptrue p0.d; mov z0.d, #0; ld1d z0.d, p0/z, [%0, z0.d]"
                     :
                     : "r"(table)
                     : "v0");
    };
    CHECK_MENTIONS(pmc::measure("estimated-cycles", gather)["estimated-cycles"].reason(), "gather");
    CHECK(count_of("steady-instructions", gather) < 10);
}

TEST_CASE("the model sees each kind of branch") {
    std::vector<uint64_t> coins(2000);
    std::minstd_rand random{1};
    for (uint64_t& coin : coins) coin = random() >> 8 & 1;
    const auto check = [&](auto branch) {
        std::vector<uint64_t> tossed = coins;
        const auto toss = [&] { std::for_each(tossed.begin(), tossed.end(), branch); };
        CHECK(count_of("simulated-branch-misses", toss) > 700);
        std::sort(tossed.begin(), tossed.end());
        CHECK(count_of("simulated-branch-misses", toss) < 40);
    };
    check([](uint64_t coin) { asm volatile("cmp %0, 0; b.eq 1f; nop; 1:" ::"r"(coin) : "cc"); });
    check([](uint64_t coin) {
        asm volatile("mov x17, %0; cbz x17, 1f; nop; 1:" ::"r"(coin) : "x17");
    });
    check([](uint64_t coin) { asm volatile("tbnz %0, 0, 1f; nop; 1:" ::"r"(coin)); });
    check([](uint64_t coin) {
        asm volatile("adr x9, 1f; add x9, x9, %0, lsl 2; br x9; 1: hint 36; hint 36" ::"r"(coin)
                     : "x9");
    });
}

TEST_CASE("the program's code is counted again after a throw from code that is left out") {
    const auto after_failing = [](std::size_t size) {
        return count_of("steady-instructions", [size] {
            try {
                static const int never = size == 0 ? 0 : throw 1;
                pmc::keep(never);
            } catch (int) {
                support::known_loop(size);
            }
        });
    };
    // __cxa_free_exception has 4 more instructions for a block that lies above its reserve.
    CHECK(after_failing(1001) - after_failing(1) - 1996 <= 8);
}

// Stores x16 and x17 at x0.
extern "C" void store_borrowed(void* at);
extern "C" const char faulting_store[];
asm(".pushsection .text; .balign 4; store_borrowed: mov x16, #5; mov x17, #6\n"
    ".globl faulting_store; faulting_store: stp x16, x17, [x0]; ret; .popsection");

TEST_CASE("a fault's handler sees and changes the program's own address and registers") {
    static mcontext_t seen;
    const pages data{1, PROT_READ};
    const handling faults{SIGSEGV, [](int, siginfo_t* info, void* context) {
                              mcontext_t& registers =
                                  static_cast<ucontext_t*>(context)->uc_mcontext;
                              seen = registers;
                              registers.regs[17] += 10;
                              mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
                          }};
    CHECK(end_of([&] { store_borrowed(data.start); }) == step_end::finished);
    CHECK(seen.pc == reinterpret_cast<uint64_t>(faulting_store));
    CHECK(seen.regs[16] == 5);
    CHECK(data.start[8] == 16);
}

TEST_CASE("what cannot be translated runs as it is, and gives no count") {
    static uint64_t field;
    CHECK(end_of([] {
              asm volatile(".pushsection .data; .balign 32; 3: .quad 0, 1f, 4, 2f; .popsection\n"
                           "adrp x9, 3b; add x9, x9, :lo12:3b; str x9, [%0]; 1: nop; 2:"
                           :
                           : "r"(&field)
                           : "x9", "memory");
          }) == step_end::restartable_sequence);
    CHECK(field != 0);
    CHECK(end_of([] { asm volatile("hint #39; nop"); }) == step_end::unknown_code); // pacm
    CHECK(end_of([] { // the store is too far from its load
              asm volatile("ldxr x9, [%0]; .rept 20; nop; .endr; stxr w10, x9, [%0]"
                           :
                           : "r"(&field)
                           : "x9", "x10", "memory");
          }) == step_end::unknown_code);
}

} // namespace arm64_test
#endif
