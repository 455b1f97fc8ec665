// What the program asks of the allocator, the string routines and the kernel, and first uses.
#include "software/stepping.hpp"

#include <pmc/check.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <malloc.h>
#include <sched.h>

#include <cwchar>
#include <future>
#include <map>
#include <mutex>
#include <random>

namespace library_calls_test {

using namespace stepping;
using pmc::detail::find_known_functions;
using std::uint64_t;

/// A value that the optimiser knows nothing about.
template <class Value>
Value unknown(Value value) {
    asm volatile("" : "+r"(value));
    return value;
}

template <class Work>
uint64_t count_of(const char* event, Work work) {
    const pmc::count found = pmc::measure(event, work)[event];
    REQUIRE_MESSAGE(found.value().has_value(), found.reason());
    return found.raw();
}

template <class Counter = translated_call, class Work>
uint64_t steady_of(Work work) {
    return counts_of<Counter>(work, find_known_functions())
        .counts[software_event::steady_instructions];
}

/// An event's counts by the start of the function that they arose in.
template <class Work>
std::map<uint64_t, uint64_t> by_function(software_event which, Work work) {
    auto counter = make_counter<translated_call>(find_known_functions());
    counter.run(bind(work));
    pmc::detail::symbolizer names{pmc::detail::loaded_modules()};
    const auto modules = pmc::detail::loaded_modules();
    std::map<uint64_t, uint64_t> found;
    uint64_t sum = 0;
    for (const pmc::detail::code_count& place : counts_by_address(*counter.code())) {
        sum += place.counts[which];
        for (const auto& module : modules)
            if (module.holds(place.address) && place.counts[which] != 0)
                found[names.start_of(place.address, module)] += place.counts[which];
    }
    CHECK(sum == counter.result().counts[which]);
    return found;
}

template <class Function>
uint64_t start_of(Function* function) {
    return reinterpret_cast<uint64_t>(function);
}

TEST_CASE("allocated-bytes are those that were asked for, and peak-heap the most held at once") {
    const auto work = [] {
        void* aligned = nullptr;
        void* const first = unknown(std::malloc(1000));
        void* const second = unknown(std::calloc(30, 100));
        std::free(first);
        void* const grown = unknown(reallocarray(second, 50, 100));
        if (posix_memalign(&aligned, 64, 200) != 0) std::abort();
        std::free(unknown(aligned));
        std::free(grown);
        delete[] unknown(new (std::nothrow) char[5100]);
        std::free(unknown(std::aligned_alloc(64, 128)));
    };
    CHECK(count_of("allocations", work) == 6);
    CHECK(count_of("allocated-bytes", work) == 1000 + 3000 + 5000 + 200 + 5100 + 128);
    CHECK(count_of("peak-heap", work) == 5200);
}

TEST_CASE("peak-heap holds a leak, and neither older blocks nor refused ones") {
    SKIP_UNLESS(!helpers::sanitized);
    void* const older = std::malloc(9000);
    void* leaked = nullptr;
    CHECK(count_of("peak-heap", [&] {
              std::free(older);
              leaked = std::malloc(700);
              pmc::keep(std::malloc(unknown(~std::size_t{0} / 2)));
              void* const moved = std::realloc(leaked, unknown(~std::size_t{0} / 2));
              if (moved != nullptr) std::abort();
              std::free(unknown(std::malloc(50)));
          }) == 750);
    std::free(leaked);
}

TEST_CASE("peak-heap follows random allocations, and the tables take no page faults of the call") {
    SKIP_UNLESS(!helpers::sanitized);
    std::vector<std::pair<void*, uint64_t>> blocks(20'000);
    uint64_t peak = 0;
    const auto churn = [&] {
        std::minstd_rand random{1};
        uint64_t held = 0;
        for (int turn = 0; turn < 100'000; ++turn) {
            auto& [block, size] = blocks[random() % blocks.size()];
            held -= size;
            size = random() % 3 == 0 ? 0 : random() % 200 + 1;
            block = std::realloc(block, size); // NOLINT: it frees the block if the size is 0
            peak = std::max(peak, held += size);
        }
        for (auto& [block, size] : blocks) std::free(std::exchange(block, nullptr)), size = 0;
    };
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    pmc::measure_options warm;
    warm.warm_up = 2;
    const pmc::counts found = pmc::measure("peak-heap,page-faults", churn, warm);
    CHECK(found["peak-heap"].value() == peak);
    CHECK(found["page-faults"].value().value_or(1000) < 100); // the tables take 400 pages
}

void* (*volatile allocate)(std::size_t) = std::malloc;

[[gnu::noinline]] void* make_node() { return unknown(allocate(32)); }
[[gnu::noinline]] char* make_key() { return unknown(new (std::nothrow) char[500]); }

TEST_CASE("allocations name their callers, through pointers and operator new") {
    const auto work = [] {
        void* nodes[3];
        for (int turn = 0; turn < 2; ++turn) delete[] make_key();
        for (void*& node : nodes) node = make_node();
        char* const key = make_key();
        for (void* node : nodes) std::free(node);
        std::free(make_node());
        delete[] key;
    };
    const auto expect = [](uint64_t of_nodes, uint64_t of_keys) {
        return std::map<uint64_t, uint64_t>{{start_of(make_node), of_nodes},
                                            {start_of(make_key), of_keys}};
    };
    CHECK(by_function(software_event::allocations, work) == expect(4, 3));
    CHECK(by_function(software_event::allocated_bytes, work) == expect(128, 1500));
    CHECK(by_function(software_event::peak_heap, work) == expect(96, 500));
}

[[gnu::noinline]] void ask_for_process_id() { pmc::detail::bare_system_call(SYS_getpid); }

TEST_CASE("system-calls leaves out the allocator's, and those for waiting") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto work = [] {
        for (int turn = 0; turn < 7; ++turn) ask_for_process_id();
        sched_yield();
        int word = 0;
        syscall(SYS_futex, &word, 1, 1);
        std::free(unknown(std::malloc(200 << 20))); // which maps and unmaps
    };
    CHECK(count_of("system-calls", work) == 7);
    CHECK(by_function(software_event::system_calls, work) ==
          std::map<uint64_t, uint64_t>{{start_of(ask_for_process_id), 7}});
}

/// Calls a routine with the same instructions whatever it is.
template <class Counter, class Routine, class Second, class Third = std::size_t>
uint64_t cost_of(Routine* routine, const void* first, Second second, Third third = 0) {
    using any_routine = uint64_t (*)(uint64_t, uint64_t, uint64_t);
    // NOLINTNEXTLINE: the second and third are pointers or numbers
    const uint64_t words[] = {start_of(routine), start_of(first), (uint64_t)second,
                              (uint64_t)third};
    return steady_of<Counter>(
        [&] { pmc::keep(reinterpret_cast<any_routine>(words[0])(words[1], words[2], words[3])); });
}

TEST_CASE_TEMPLATE("a string routine costs the bytes that it had to touch", Counter, EACH_COUNTER) {
    SKIP_UNLESS(!helpers::sanitized);
    using finder = const char*(const char*, int);
    using searcher = const char*(const char*, const char*);
    using scanner = const void*(const void*, int, std::size_t);
    // In `text`, the 160th character is an x, and the 320th ends it.
    std::string text(319, 'a');
    text[159] = 'x';
    const std::string plain(319, 'a');
    const std::string upper = std::string(159, 'A') + 'X' + std::string(159, 'A');
    const std::wstring wide(79, L'a');
    std::vector<char> room(4000);
    const char* const t = text.c_str();
    char* const to = room.data();
    const uint64_t least = cost_of<Counter>(memset, to, 0, 0);
    const auto bytes = [&](auto* routine, const void* first, auto second, std::size_t third = 0) {
        return (cost_of<Counter>(routine, first, second, third) - least) * 16;
    };
    CHECK(bytes(memcpy, to, t, 320) == 640);
    CHECK(bytes(memmove, to + 1, to, 1600) == 3200);
    CHECK(bytes(wmemset, to, 0, 400) == 1600);
    CHECK(bytes(memcmp, t, plain.c_str(), 319) == 320);
    CHECK(bytes(memcmp, t, t, 240) == 480);
    CHECK(bytes(strcmp, t, plain.c_str()) == 320);
    CHECK(bytes(strncmp, t, plain.c_str(), 80) == 160);
    CHECK(bytes(strcasecmp, t, upper.c_str()) == 640);
    CHECK(bytes(strlen, t, 0) == 320);
    CHECK(bytes(wcslen, wide.c_str(), 0) == 320);
    CHECK(bytes(strnlen, t, 32) == 32);
    CHECK(bytes(strcspn, t, "xyz") == 160);
    CHECK(bytes(static_cast<finder*>(strchr), t, 'x') == 160);
    CHECK(bytes(static_cast<finder*>(strchr), t, 'y') == 320);
    CHECK(bytes(static_cast<finder*>(strrchr), t, 'x') == 320);
    CHECK(bytes(static_cast<searcher*>(strstr), t, "xa") == 160);
    CHECK(bytes(static_cast<const void* (*)(const void*, int)>(rawmemchr), t, 'x') == 160);
    CHECK(bytes(static_cast<scanner*>(memchr), t, 'y', 48) == 48);
    CHECK(bytes(static_cast<scanner*>(memrchr), t, 'x', 191) == 32);
    CHECK(bytes(strncpy, to, t, 1000) == 1312);
    CHECK(bytes(strcpy, to, t) == 640);
    CHECK(bytes(strncat, to, t, 160) == 640);
}

TEST_CASE("calloc costs the bytes that it zeroes") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto zeroed = [](std::size_t size) {
        return steady_of([size] { std::free(unknown(std::calloc(size, 1))); });
    };
    CHECK(zeroed(1'600'000) - zeroed(1) == 100'000);
}

int initialised = 0;

[[gnu::noinline]] int initialise() {
    support::known_loop(2000);
    std::free(unknown(std::malloc(10)));
    return ++initialised;
}

template <class Counter, int Which>
[[gnu::noinline]] int use_static() {
    static const int value = Which == 0 ? initialise() : use_static<Counter, 0>() + initialise();
    support::known_loop(100);
    return value;
}

TEST_CASE_TEMPLATE("first uses are left out, and what follows them is not", Counter, EACH_COUNTER) {
    SKIP_UNLESS(!helpers::sanitized);
    const auto first_and_later = [](auto work, uint64_t slack) {
        const int before = initialised;
        const step_result first = counts_of<Counter>(work, find_known_functions());
        const uint64_t later = steady_of<Counter>(work);
        CHECK(initialised > before);
        CHECK(first.counts[software_event::instructions] > 4000);
        CHECK(first.counts[software_event::allocations] == 0);
        CHECK(first.counts[software_event::steady_instructions] - later <= slack);
        CHECK(later > 200);
    };
    first_and_later([] { pmc::keep(use_static<Counter, 1>()); }, 12);
    static std::once_flag once;
    first_and_later(
        [] {
            std::call_once(once, initialise);
            support::known_loop(100);
        },
        0);
}

TEST_CASE_TEMPLATE("what runs under an object's own flag is no first use", Counter, EACH_COUNTER) {
    SKIP_UNLESS(!helpers::sanitized);
    const auto steady_with = [](uint64_t turns) {
        const auto work = [turns] { support::known_loop(turns); };
        const auto on_stack = [&] {
            std::once_flag once;
            std::call_once(once, work);
        };
        return std::pair{steady_of<Counter>(on_stack),
                         steady_of<Counter>([&] { std::packaged_task<void()>{work}(); })};
    };
    const auto few = steady_with(100);
    const auto many = steady_with(1100);
    CHECK(many.first - few.first == 2000);
    CHECK(many.second - few.second == 2000);
}

TEST_CASE("a wait that lasts its full time is a system call") {
    std::promise<void> never;
    const std::future<void> result = never.get_future();
    const auto wait = [&] { return result.wait_for(std::chrono::milliseconds{20}); };
    CHECK(count_of("system-calls", wait) == 1);
}

TEST_CASE("counting goes on after an initialiser has thrown") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto fail = []() -> int { throw unknown(1); };
    CHECK(count_of("allocations", [&] {
              try {
                  static const int never = fail();
                  pmc::keep(never);
              } catch (int) {
                  std::free(unknown(std::malloc(10)));
              }
          }) == 1);
}

[[gnu::noinline]] void report() { pmc::keep(initialise()); }

TEST_CASE("functions that the counter is told to ignore are left out") {
    SKIP_UNLESS(!helpers::sanitized);
    const std::vector<uint64_t> ignored{start_of(report)};
    pmc::detail::software_counter counter{set_of(software_event::allocations), &ignored};
    auto work = [] { report(), std::free(unknown(std::malloc(10))); };
    counter.prepare(1'000'000);
    counter.run(bind(work));
    CHECK(counter.finish().counts[software_event::allocations] == 1);
}

} // namespace library_calls_test
#endif
