// Recording a baseline and comparing with it must leave the heap alike.
#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/check/scratch.hpp>

#include <sys/mman.h>

#include <array>
#include <random>
#include <vector>

namespace heap_test {

std::size_t make_words(std::size_t test) {
    std::vector<std::string> words;
    for (std::size_t at = 0; at < 4 + test * 7 % 23; ++at)
        words.emplace_back(20 + at * (8 + test * 37 % 150), 'x');
    return words.size();
}

/// Where malloc puts blocks of many sizes after the checks, or 0 if one of them did not pass.
std::uintptr_t heap_after_checks() {
    for (std::size_t test = 0; test < 6; ++test)
        if (!pmc::check_baseline("words " + std::to_string(test), "instructions +0%",
                                 [=] { return make_words(test); }))
            return 0;
    std::uintptr_t digest = 0;
    for (std::size_t size = 8; size < 5000; size += 8)
        digest = 31 * digest + reinterpret_cast<std::uintptr_t>(new char[size]); // NOLINT: a leak
    return digest;
}

TEST_CASE("checks that allocate pass +0% against a recording that started from the same heap") {
    SKIP_UNLESS(helpers::counts_exactly() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    static char update[] = "PMC_BASELINE_UPDATE=0";
    putenv(update);
    auto* digests = static_cast<std::uintptr_t*>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    (void)pmc::check("instructions < 1M", [] { return make_words(1); }); // binds what it calls

    // The first run makes the file, the second compares, and the third records over it.
    for (int run = 0; run < 3; ++run) {
        update[sizeof update - 2] = run == 1 ? '0' : '1';
        helpers::wait_for(helpers::start_child([&] {
            digests[run] = heap_after_checks();
            return 0;
        }));
    }
    CHECK(digests[0] != 0);
    CHECK(digests[1] == digests[0]);
    CHECK(digests[2] == digests[0]);
    munmap(digests, 4096);
    unsetenv("PMC_BASELINE_UPDATE");
}

TEST_CASE("in a new process" * doctest::skip()) { // run by the next test
    CHECK(heap_after_checks() != 0);
}

TEST_CASE("they pass in new processes too, wherever the libraries are loaded") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto run = [] {
        return helpers::wait_for(helpers::start_child([] {
            return execl("/proc/self/exe", "check", "--no-skip", "--minimal",
                         "--test-case=in a new process", nullptr);
        }));
    };
    REQUIRE(helpers::recording(run) == 0);
    for (int round = 0; round < 10; ++round) CHECK(run() == 0);
}

TEST_CASE("scratch strings of any size keep their text") {
    std::minstd_rand random{1};
    std::array<pmc::detail::scratch_string, 40> scratch;
    std::array<std::string, 40> expected;
    for (int turn = 0; turn < 2000; ++turn) {
        const std::size_t at = random() % scratch.size();
        const std::size_t size = random() % (std::size_t{1} << random() % 18);
        REQUIRE((std::string_view{scratch[at]} == expected[at]));
        const auto letter = static_cast<char>('a' + turn % 26);
        pmc::detail::scratch_string(size, letter).swap(scratch[at]);
        expected[at].assign(size, letter);
    }
}

} // namespace heap_test
