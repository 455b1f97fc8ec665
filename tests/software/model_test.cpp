// The model's events, on work whose misses are known.
#include "counters/child.hpp"
#include "software/stepping.hpp"

#include <pmc/check.hpp>
#include <pmc/pmc.hpp>

#if defined(__x86_64__)
#include <sys/resource.h>

#include <atomic>
#include <map>
#include <numeric>
#include <random>
#include <thread>

namespace model_test {

using namespace stepping;
using pmc::detail::cycle_part;
using std::size_t;
using std::uint64_t;

constexpr size_t line = 64;
constexpr size_t kib = 1024;
constexpr int read_and_write = PROT_READ | PROT_WRITE;

template <class Work>
uint64_t count(const char* event, const Work& work) {
    const pmc::count found = pmc::measure(event, work)[event];
    REQUIRE_MESSAGE(found.value(), found.reason());
    return found.value().value_or(0);
}

template <class Work>
pmc::detail::software_result result_of(Work work) {
    pmc::detail::software_counter counter{pmc::detail::model_events};
    counter.prepare(0);
    counter.run(bind(work));
    return counter.finish();
}

template <class Work>
uint64_t part_of(cycle_part part, const Work& work) {
    return result_of(work).parts.of[static_cast<size_t>(part)];
}

/// The callable's own variables may take a few lines.
void check_about(uint64_t found, uint64_t expected) {
    CHECK(found + 3 >= expected);
    CHECK(found <= expected + 3);
}

[[gnu::noinline]] void read_lines(const volatile unsigned char* start, size_t bytes, int passes) {
    for (int pass = 0; pass < passes; ++pass)
        for (size_t at = 0; at < bytes; at += line) (void)start[at];
}

TEST_CASE("each line misses once if the level holds them all, and otherwise in every pass") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{16 * kib * kib, read_and_write};
    for (const size_t size : {4U, 32U, 64U, 8192U, 16'384U}) {
        const auto work = [start = memory.start, size] { read_lines(start, size * kib, 3); };
        const size_t lines = size * kib / line;
        const uint64_t in_l1 = count("simulated-l1-misses", work);
        const uint64_t expected = size <= 32 ? lines : 3 * lines;
        CHECK(in_l1 + 3 >= expected);
        CHECK(in_l1 <= expected + 3 + expected / 100); // the unoptimised loop's own line
        CHECK(count("simulated-llc-misses", work) / 16 == (size <= 8192 ? lines : 3 * lines) / 16);
    }
}

alignas(line) unsigned char static_lines[100 * line];
alignas(line) thread_local unsigned char thread_lines[100 * line];

TEST_CASE("static data and thread-locals are seen, by whichever way they are reached") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto read_by_name = [] {
        asm volatile(".set .Lat, 0; .rept 100; cmpb $0, .Lat + %0; .set .Lat, .Lat + 64; .endr"
                     :
                     : "m"(static_lines[1])
                     : "cc");
        const auto offset =
            reinterpret_cast<uint64_t>(thread_lines) - pmc::detail::read_thread_register();
        for (size_t at = 0; at < sizeof thread_lines; at += line)
            asm volatile("cmpb $0, %%fs:(%0)" : : "r"(offset + at) : "cc");
    };
    check_about(count("simulated-l1-misses", read_by_name), 200);
    check_about(count("simulated-l1-misses",
                      [=] {
                          read_by_name();
                          read_lines(static_lines, sizeof static_lines, 1);
                          read_lines(thread_lines, sizeof thread_lines, 1);
                      }),
                200);
}

TEST_CASE_TEMPLATE("rep is charged by its bytes, and is one instruction", Counter, stepper,
                   translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    using pmc::detail::bytes_for_instruction;
    const pages memory{64 * kib, read_and_write};
    memory.start[40 * kib + 799] = 1;
    const auto counts_for = [start = memory.start](size_t turns) {
        return counts_of<Counter>([=] {
                   unsigned char* from = start;
                   unsigned char* to = start + 16 * kib;
                   size_t left = turns;
                   asm volatile("rep movsq" : "+S"(from), "+D"(to), "+c"(left) : : "memory");
                   to = start + 40 * kib;
                   left = 0 - turns; // it stops at the 1, or has no turn
                   asm volatile("repne scasb" : "+D"(to), "+c"(left) : "a"(1) : "memory", "cc");
               })
            .counts;
    };
    const auto none = counts_for(0);
    const auto some = counts_for(1000);
    CHECK(some[software_event::instructions] == none[software_event::instructions]);
    CHECK(some[software_event::steady_instructions] - none[software_event::steady_instructions] ==
          (2 * 8000 + 800) / bytes_for_instruction);
}

TEST_CASE("the lines of rep are seen, in either direction") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{256 * kib, read_and_write};
    check_about(
        count("simulated-llc-misses",
              [start = memory.start] {
                  unsigned char* from = start;
                  unsigned char* to = start + 128 * kib;
                  size_t left = 1000 * line;
                  asm volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(left) : : "memory");
                  to = start + 1500 * line - 8;
                  left = 700 * line / 8;
                  asm volatile("std; rep stosq; cld" : "+D"(to), "+c"(left) : "a"(0) : "memory");
              }),
        2500);
}

[[gnu::noinline]] void choose(const std::vector<unsigned char>& choices) {
    for (const unsigned char choice : choices)
        if (choice != 0) asm volatile("nop");
}

template <int Number>
void target() {
    asm volatile("" : : "r"(Number));
}

[[gnu::noinline]] void dispatch(const std::vector<unsigned char>& choices) {
    static void (*const volatile targets[])() = {target<0>, target<1>, target<2>, target<3>};
    for (const unsigned char choice : choices) targets[choice]();
}

TEST_CASE("a random branch misses as often as chance says, and a pattern is learned") {
    SKIP_UNLESS(!helpers::sanitized);
    std::vector<unsigned char> choices(40'000);
    const auto percent_missed = [&](const auto& run, const auto& next) {
        std::generate(choices.begin(), choices.end(), next);
        return count("simulated-branch-misses", [&] { run(choices); }) * 100 / choices.size();
    };
    std::mt19937 random{1};
    unsigned turn = 0;
    CHECK(percent_missed(choose, [&] { return random() % 2; }) - 48 <= 3);
    CHECK(percent_missed(choose, [&] { return random() % 10 == 0; }) - 10 <= 4);
    CHECK(percent_missed(choose, [&] { return ++turn % 13 < 5; }) == 0);
    CHECK(percent_missed(dispatch, [&] { return random() % 4; }) - 73 <= 3);
    CHECK(percent_missed(dispatch, [&] { return ++turn % 7 % 4; }) == 0);
}

TEST_CASE("lines in a random order cost more than in a row, unless they are prefetched") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{16 * kib * kib, read_and_write};
    std::vector<size_t> order(16 * kib * kib / line);
    std::iota(order.begin(), order.end(), 0U);
    const auto cost = [&](bool prefetches) {
        return part_of(cycle_part::llc_misses, [&] {
            for (const size_t at : order) {
                if (prefetches) __builtin_prefetch(memory.start + at * line);
                read_lines(memory.start + at * line, 1, 1);
            }
        });
    };
    const uint64_t in_a_row = cost(false);
    std::shuffle(order.begin(), order.end(), std::mt19937{1});
    CHECK(cost(false) > 5 * in_a_row);
    CHECK(cost(true) <= in_a_row);
}

uint64_t price_of(pmc::detail::model_counts::kind kind) {
    for (const auto& each : pmc::detail::model_prices)
        if (each.of == kind) return each.hundredths;
    return 0;
}

TEST_CASE("each locked instruction and each division is priced") {
    SKIP_UNLESS(!helpers::sanitized);
    const auto work = [] {
        static std::atomic<int> shared;
        volatile int whole = 7;
        volatile double real = 7;
        for (int turn = 0; turn < 100; ++turn) {
            shared.fetch_add(1, std::memory_order_relaxed);
            pmc::keep(shared.exchange(2));
            std::atomic_thread_fence(std::memory_order_seq_cst);
            pmc::keep(turn / whole);
            pmc::keep(turn / real);
        }
    };
    using pmc::detail::model_counts;
    CHECK(part_of(cycle_part::locked_instructions, work) ==
          3 * price_of(model_counts::locked_instructions));
    CHECK(part_of(cycle_part::divisions, work) == 2 * price_of(model_counts::divisions));
}

[[gnu::noinline]] size_t fill_map() {
    std::minstd_rand random{1};
    std::map<uint64_t, std::string> made;
    for (int turn = 0; turn < 4000; ++turn) made[random() % 3000].assign(random() % 100, 'x');
    return made.size();
}

TEST_CASE("the parts and the places add up to the totals") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{300 * line, read_and_write};
    const pmc::detail::software_result found = result_of([&] {
        read_lines(memory.start, 300 * line, 1);
        pmc::keep(fill_map());
    });
    pmc::detail::software_counts sum{};
    uint64_t in_function = 0;
    for (const pmc::detail::code_count& place : found.by_address) {
        sum += place.counts;
        if (place.address - reinterpret_cast<uint64_t>(&read_lines) < 128)
            in_function += place.counts[software_event::simulated_llc_misses];
    }
    for (const software_event event :
         {software_event::estimated_cycles, software_event::simulated_l1_misses,
          software_event::simulated_llc_misses, software_event::simulated_branch_misses})
        CHECK(sum[event] == found.counts[event]);
    CHECK(found.parts.total() == found.counts[software_event::estimated_cycles]);
    check_about(in_function, 300);
}

TEST_CASE("the call's own blocks cost the same wherever the allocator puts them") {
    SKIP_UNLESS(!helpers::sanitized);
    const uint64_t at_first = count("estimated-cycles", fill_map);
    std::mt19937 random{1};
    std::vector<std::string> clutter(30'000);
    for (std::string& each : clutter) each.resize(random() % 200);
    std::shuffle(clutter.begin(), clutter.end(), random);
    clutter.resize(clutter.size() / 2);
    CHECK(static_cast<double>(count("estimated-cycles", fill_map)) ==
          doctest::Approx(static_cast<double>(at_first)).epsilon(0.001));
}

TEST_CASE("the bytes of string routines and of calloc are seen") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{256 * kib, read_and_write};
    std::memset(memory.start + 200 * kib, 'a', 300 * line - 1);
    const auto misses = [start = memory.start](size_t lines) {
        return count("simulated-llc-misses", [=] {
            std::memcpy(start, start + 100 * kib, lines * line);
            pmc::keep(
                std::strlen(reinterpret_cast<char*>(start + 200 * kib + (300 - lines) * line)));
            void* zeros = std::calloc(lines, line);
            pmc::keep(zeros);
            std::free(zeros);
        });
    };
    check_about(misses(300) - misses(100), 4 * size_t{200});
}

TEST_CASE("each thread has a model of its own, which starts cold") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{10'000 * line, read_and_write};
    const auto misses = [start = memory.start](size_t lines) {
        return count("simulated-llc-misses", [=] {
            read_lines(start, lines * line, 1);
            for (int turn = 0; turn < 3; ++turn)
                std::thread{read_lines, start, lines * line, 1}.join();
        });
    };
    misses(1); // the C library keeps a stack from now on
    CHECK(static_cast<double>(misses(10'000) - misses(5000)) ==
          doctest::Approx(4 * 5000).epsilon(0.005));
}

TEST_CASE("the model runs only if one of its events is wanted") {
    const translated_call call{pmc::detail::translated_events & ~pmc::detail::model_events, {}};
    REQUIRE(call.is_possible());
    CHECK(call.code()->simulation == nullptr);
}

TEST_CASE("the model's memory is not among the call's page faults") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages memory{64 * kib * kib, read_and_write};
    const auto work = [&] { read_lines(memory.start, 64 * kib * kib, 1); };
    work();
    const pmc::counts found = pmc::measure("estimated-cycles, page-faults", work);
    CHECK(found["page-faults"].value().value_or(100) < 10);
}

TEST_CASE("a model that runs out of memory gives no count, and the call goes on") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(helpers::passes_in_child([] {
        const pages memory{64 * kib * kib, read_and_write};
        const pmc::counts found = pmc::measure("estimated-cycles, instructions", [&] {
            rlimit limit{};
            getrlimit(RLIMIT_AS, &limit);
            const rlimit none{0, limit.rlim_max};
            setrlimit(RLIMIT_AS, &none);
            read_lines(memory.start, 64 * kib * kib, 1);
            setrlimit(RLIMIT_AS, &limit);
        });
        EXPECT(!found["estimated-cycles"].value());
        EXPECT(std::string{found["estimated-cycles"].reason()}.find("out of memory") !=
               std::string::npos);
        EXPECT(found["instructions"].value() > kib * kib);
    }));
}

TEST_CASE("scopes have the model's events") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(helpers::passes_in_child([] {
        pmc::options wanted;
        wanted.events = "steady-instructions,estimated-cycles,simulated-llc-misses";
        wanted.read = "step";
        pmc::configure(wanted);
        const pages memory{10'000 * line, read_and_write};
        for (size_t turn = 0; turn < 10; ++turn) {
            PMC_SCOPE("lines");
            read_lines(memory.start + turn * 1000 * line, 1000 * line, 2);
        }
        for (int turn = 0; turn < 1000; ++turn) {
            PMC_SCOPE("nops");
            asm volatile(".rept 1000; nop; .endr");
        }
        const pmc::profile seen = pmc::snapshot();
        const auto total = [&](const char* scope, const char* event) {
            return static_cast<double>(seen.at({scope}).total[event].value().value_or(0));
        };
        EXPECT(total("lines", "simulated-llc-misses") == doctest::Approx(10'000).epsilon(0.01));
        EXPECT(pmc::render(seen, pmc::format::table)
                   .find("not from this machine's counters: estimated-cycles") !=
               std::string::npos);
        const auto of_instruction = static_cast<double>(pmc::detail::event_prices[0].hundredths);
        EXPECT(total("nops", "estimated-cycles") ==
               doctest::Approx(10'000 * of_instruction).epsilon(0.02));
    }));
}

} // namespace model_test
#endif
