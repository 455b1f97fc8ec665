// Counting in software as measure() and the checks use it.
#include "counters/child.hpp"
#include "software/stepping.hpp"

#include <pmc/check.hpp>

#if defined(__x86_64__)
#include <ucontext.h>

#include <cstring>
#include <set>
#include <thread>

namespace software_measure_test {

using namespace stepping;

/// `allocations` has the call counted in software even beside a PMU.
template <class Work>
pmc::count count_of(const std::string& event, Work work, const pmc::measure_options& options = {}) {
    return pmc::measure(event + ",allocations", work, options)[event];
}

/// In a process that cannot map the translator's memory, and therefore single-steps.
template <class Test>
bool holds_without_translation(const Test& test) {
    return helpers::wait_for(helpers::start_child([&] {
               const helpers::variable in_software{"PMC_READ", "step"};
               return helpers::filter_calls({SYS_mremap}, SECCOMP_RET_ERRNO | EPERM,
                                            SECCOMP_RET_ALLOW) &&
                              !make_counter<translated_call>().is_possible() && test()
                          ? 0
                          : 1;
           })) == 0;
}

bool mentions(const pmc::verdict& found, const char* part) {
    return found.outcome() == pmc::outcome::fail && found.message().find(part) != std::string::npos;
}

TEST_CASE("only a step limit that is set cuts a translated run") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto loop = [] { support::known_loop(10'000'000); };
    const pmc::count whole = count_of("instructions", loop);
    CHECK(whole.source() == pmc::source::step);
    CHECK(whole.value().value_or(0) - 20'000'000 < 20);
    pmc::measure_options options;
    options.step_limit = 5'000'000;
    CHECK_MENTIONS(count_of("instructions", loop, options).reason(), "limit of 5000000");
    CHECK_MENTIONS(count_of("allocations", loop, options).reason(), "limit of 5000000");
    options.step_limit = 0;
    CHECK_MENTIONS(count_of("allocations", loop, options).reason(), "step_limit is 0");
}

TEST_CASE("single-stepping stands in, and stops soon after a budget or a baseline is exceeded") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto short_loop = [] { support::known_loop(1000); };
    const auto long_loop = [] { support::known_loop(100'000'000); };
    const auto translated = count_of("instructions", short_loop).value();
    const helpers::scratch_baseline scratch;
    CHECK(holds_without_translation(
        [&] { return count_of("instructions", short_loop).value() == translated; }));
    CHECK(holds_without_translation([&] {
        return mentions(pmc::check("instructions <= 1k", long_loop), "measured at least 21001");
    }));
    CHECK(holds_without_translation([&] {
        helpers::recording(
            [&] { return pmc::check_baseline("loop", "instructions +2%", short_loop); });
        return mentions(pmc::check_baseline("loop", "instructions +2%", long_loop),
                        "measured at least 22");
    }));
}

TEST_CASE("single-stepping gives none of the events that it does not know, and says why") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(holds_without_translation([] {
        const pmc::counts found = pmc::measure("allocations,peak-heap,system-calls", [] {});
        return found["allocations"].value() == 0 && !found["peak-heap"].value() &&
               found["system-calls"].reason().find("has to single-step") != std::string::npos;
    }));
}

TEST_CASE("a fiber counts the same wherever its stack lies") {
    SKIP_UNLESS(!helpers::sanitized);
    static ucontext_t home;
    static ucontext_t fiber;
    constexpr std::size_t size = 64 << 10;
    const auto count_on = [](void* stack) {
        return count_of("steady-instructions",
                        [stack] {
                            getcontext(&fiber);
                            fiber.uc_stack = {stack, 0, size};
                            fiber.uc_link = &home;
                            makecontext(
                                &fiber, [] { support::known_loop(1000); }, 0);
                            swapcontext(&home, &fiber);
                        })
            .value();
    };
    alignas(16) char in_callers_frame[size];
    std::vector<char> on_heap(size);
    const auto below = count_on(on_heap.data());
    CHECK(below > 2000);
    CHECK(count_on(in_callers_frame) == below);
    std::thread{[&] { CHECK(count_on(in_callers_frame) == below); }}.join();
}

TEST_CASE("the translator's own page faults are not counted") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto many_blocks = [] { asm volatile(".rept 5000; jmp 1f; 1: nop; .endr"); };
    const auto takes_no_faults = [&] {
        const pmc::counts found = pmc::measure("allocations,page-faults,minor-faults", many_blocks);
        return found["allocations"].value() == 0 && found["page-faults"].value() == 0 &&
               found["minor-faults"].value() == 0;
    };
    CHECK(takes_no_faults());
    // With rusage in place of perf, and on a kernel that cannot populate pages when asked.
    for (const unsigned refused : {unsigned{SYS_perf_event_open}, unsigned{SYS_madvise}})
        CHECK(helpers::wait_for(helpers::start_child([&] {
                  helpers::filter_calls({refused}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
                  takes_no_faults(); // a fork child has to touch its heap anew
                  return takes_no_faults() ? 0 : 1;
              })) == 0);
}

TEST_CASE("each way of asking for memory is one allocation") {
    struct alignas(128) wide {
        char bytes[128];
    };
    const auto used = [](auto* memory) {
        pmc::keep(memory);
        return memory;
    };
    CHECK(count_of("allocations", [] {}).value() == 0);
    CHECK(count_of("Allocations:u", [&] { std::free(used(std::malloc(9))); }).value() == 1);
    CHECK(count_of("allocations", [&] {
              std::free(used(std::realloc(used(std::calloc(9, 9)), 900'000)));
              std::free(used(std::aligned_alloc(64, 64)));
              std::free(used(strdup("text")));
              delete used(new int);
              delete[] used(new (std::nothrow) int[9]);
              delete used(new wide);
          }).value() == 7);
    CHECK_MENTIONS(count_of("allocations:k", [] {}).reason(), "user mode only");
}

TEST_CASE("steady instructions depend neither on the heap nor on lazy binding") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto allocate = [] {
        void* blocks[8];
        for (std::size_t at = 0; at < 8; ++at) pmc::keep(blocks[at] = std::calloc(40, at * at + 1));
        for (void* block : blocks) std::free(block);
        return getsid(0); // which nothing else calls
    };
    std::set<std::uint64_t> whole;
    std::set<std::uint64_t> steady;
    std::vector<std::string> litter;
    for (std::size_t turn = 0; turn < 20; ++turn) {
        const pmc::counts found = pmc::measure("instructions,steady-instructions", allocate);
        whole.insert(found["instructions"].value().value_or(0));
        steady.insert(found["steady-instructions"].value().value_or(0));
        litter.emplace_back(turn * 97, 'x');
    }
    CHECK(whole.size() > 1);
    CHECK(steady.size() == 1);
    CHECK(*steady.begin() > 50);
    CHECK(*steady.begin() < *whole.begin() / 2);
}

TEST_CASE("string code counts the same wherever the stack lies") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto compare = [] {
        char first[100] = "a text of some length, which the library compares in wide steps";
        char second[100];
        pmc::keep(first);
        std::memcpy(second, first, sizeof first);
        pmc::keep(second);
        return std::strcmp(first, second) == 0 ? std::strlen(first) : 0;
    };
    compare();
    std::set<std::uint64_t> seen;
    for (int turn = 0; turn < 64; ++turn) {
        pmc::keep(alloca(64));
        seen.insert(count_of("instructions", compare).value().value_or(0));
    }
    CHECK(seen.size() == 1);
    CHECK(*seen.begin() > 20);
}

[[gnu::noinline]] void allocate_five_times() {
    for (int turn = 0; turn < 5; ++turn) {
        const auto number = std::make_unique<int>(turn);
        pmc::keep(number.get());
    }
}

TEST_CASE("allocations are charged to the function that calls operator new") {
    const pmc::verdict found = pmc::check("allocations <= 4", allocate_five_times);
    CHECK(found.outcome() == pmc::outcome::fail);
#if defined(__OPTIMIZE__)
    CHECK_MENTIONS(found.message(), " 5  software_measure_test::allocate_five_times()");
#endif
    CHECK_OMITS(found.message(), "operator new");
}

} // namespace software_measure_test
#endif
