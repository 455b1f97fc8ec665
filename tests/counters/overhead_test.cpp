// What reading a group costs, where instruction counts are exact.
#include "helpers.hpp"

#if defined(__OPTIMIZE__) && !defined(__clang__)
namespace overhead_test {
using namespace helpers;

using pair = pmc::group<pmc::instructions, pmc::cycles>;

[[gnu::noinline]] void do_nothing(const pair& group) { asm volatile("" : : "r"(&group)); }

[[gnu::noinline]] void read_twice(const pair& group) {
    const auto start = group.read();
    const auto end = group.read();
    asm volatile("" : : "r"(&start), "r"(&end) : "memory");
}

[[gnu::noinline]] void fetch_both_values(const pair& group) {
    const auto start = group.read();
    const auto counts = group.read() - start;
    const u64 instructions = counts.get<pmc::instructions>().value().value_or(0);
    const u64 cycles = counts.get<pmc::cycles>().value().value_or(0);
    asm volatile("" : : "r"(instructions), "r"(cycles));
}

[[gnu::noinline]] u64 instructions_in(void (*work)(const pair&)) {
    const pair outer;
    const pair inner;
    return least_of_five([&] {
        return exact_value(counts_over(outer, [&] { work(inner); }).get<pmc::instructions>());
    });
}

TEST_CASE("two reads of a group and both their values take at most 200 instructions") {
    SKIP_UNLESS(support::has_emulated_pmu() && has_user_page());
    const u64 nothing = instructions_in(do_nothing);
    const u64 reads = instructions_in(read_twice) - nothing;
    const u64 values = instructions_in(fetch_both_values) - nothing;
    MESSAGE("two reads: ", reads, " instructions; with both values: ", values);
    CHECK(reads > 40);
    // 150 cannot hold in the compiled form. Each read checks that its thread owns the group, and
    // position-independent code reaches a thread-local variable through a call. Only the
    // initial-exec model would save that call, and it can make dlopen() fail in a user's program.
    CHECK(reads <= (PMC_DETAIL_HEADER_ONLY() ? 150 : 165));
    CHECK(values > reads);
    CHECK(values <= 200);
}

} // namespace overhead_test
#endif
