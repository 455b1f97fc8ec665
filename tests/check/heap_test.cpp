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
    const auto leak = [](std::size_t size) {
        return reinterpret_cast<std::uintptr_t>(new char[size]); // NOLINT
    };
    const std::uintptr_t first = leak(1); // the heap's own address is random
    std::uintptr_t digest = 0;
    for (std::size_t size = 8; size < 5000; size += 8) digest = 31 * digest + leak(size) - first;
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
    const std::uintptr_t digest = heap_after_checks();
    CHECK(digest != 0);
    std::ofstream{std::getenv("PMC_BASELINE") + std::string{".heap"}} << digest;
}

TEST_CASE("new processes leave the heap alike too, whatever their addresses and settings") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto heap_of_new_process = [&] {
        REQUIRE(helpers::wait_for(helpers::start_child([] {
                    return execl("/proc/self/exe", "check", "--no-skip", "--minimal",
                                 "--test-case=in a new process", nullptr);
                })) == 0);
        return helpers::read_file(scratch.path + ".heap");
    };
    const std::string recorded = helpers::recording(heap_of_new_process);
    for (int round = 0; round < 10; ++round) CHECK(heap_of_new_process() == recorded);
    for (const auto& [name, value] : {std::pair{"PMC_BASELINE_UPDATE", "new"},
                                      {"PMC_BASELINE_UPDATE", "prune"},
                                      {"PMC_UNMEASURED", "skip"},
                                      {"PMC_SOME_OTHER_PROGRAMS_VARIABLE", "1"}}) {
        const helpers::variable setting{name, value};
        const std::string variable = name;
        CHECK_MESSAGE(heap_of_new_process() == recorded, variable);
    }
}

TEST_CASE("looking for misspelt variables allocates nothing if there are none") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    for (std::string_view names = pmc::detail::variable_names; !names.empty();) {
        const std::string name = "PMC_" + std::string{pmc::detail::take_until(names, ' ')};
        const helpers::variable setting{name.c_str(), ""};
        const pmc::verdict found =
            pmc::check("allocations <= 0", pmc::detail::explain_misspelt_variables);
        CHECK_MESSAGE(found.outcome() == pmc::outcome::pass, name);
    }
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
