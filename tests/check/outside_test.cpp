// Stepping beside other tools: Valgrind, and the dynamic linker.
#include "check/helpers.hpp"

#include <pmc/check.hpp>

#if defined(__x86_64__)
#include <dlfcn.h>
#endif

#include <algorithm>
#include <climits>
#include <vector>

extern "C" [[gnu::noinline]] void sort_for_callgrind(std::vector<int>* numbers) {
    std::sort(numbers->begin(), numbers->end());
}

namespace outside_test {

/// The first run binds memmove, which callgrind would count otherwise.
pmc::count count_second_sort() {
    std::vector<int> numbers(1000);
    const auto shuffle = [&] {
        unsigned state = 1;
        for (int& number : numbers) number = static_cast<int>(state = state * 1664525 + 1013904223);
    };
    shuffle();
    std::sort(numbers.begin(), numbers.end());
    shuffle();
    return pmc::measure("instructions", [&] { sort_for_callgrind(&numbers); })["instructions"];
}

TEST_CASE("under valgrind" * doctest::skip()) { // run by the next test
    CHECK_MENTIONS(count_second_sort().reason(), "raised no traps");
}

TEST_CASE("a stepped sort is within 0.1% of callgrind, under which stepping refuses") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    SKIP_UNLESS(std::system("command -v valgrind > /dev/null") == 0);
    const helpers::scratch_baseline scratch;
    char program[PATH_MAX] = {};
    REQUIRE(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    const std::string output = "--callgrind-out-file=" + scratch.path;
    CHECK(helpers::wait_for(helpers::start_child([&] {
              return execlp("valgrind", "valgrind", "--quiet", "--tool=callgrind", output.c_str(),
                            "--toggle-collect=sort_for_callgrind", program, "--no-skip",
                            "--minimal", "--test-case=under valgrind", nullptr);
          })) == 0);

    const std::string profile = scratch.text();
    const std::size_t totals = profile.rfind("totals: ");
    REQUIRE(totals != std::string::npos);
    const double theirs = std::strtod(profile.c_str() + totals + 8, nullptr);
    const auto ours = static_cast<double>(count_second_sort().value().value_or(0));
    CHECK(theirs > 10'000);
    CHECK(std::abs(ours - theirs) <= theirs / 1000);
}

TEST_CASE("a failure points at lazy binding, and a warm-up leaves it out") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    // Nothing else calls this function, and each child binds it anew.
    const auto check_first_call = [](unsigned warm_up) {
        return helpers::wait_for(helpers::start_child([=] {
            pmc::measure_options options;
            options.warm_up = warm_up;
            const pmc::verdict found = pmc::check(
                "instructions < 100", [] { return getpgrp(); }, options);
            if (!found && found.message().find("dynamic linker") == std::string::npos) return 3;
            return found ? 0 : found.message().find("-Wl,-z,now") != std::string::npos ? 1 : 2;
        }));
    };
    CHECK(check_first_call(1) == 0);
    const int without_warm_up = check_first_call(0);
    const bool binds_lazily = without_warm_up != 0;
    SKIP_UNLESS(binds_lazily);
    CHECK(without_warm_up == 1);
}

#if defined(__x86_64__) // elsewhere the tests are linked statically
TEST_CASE(
    "the dynamic linker is not blamed for what it cannot explain, nor -z now advised in vain") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const auto long_after_binding = [] {
        support::known_loop(50'000);
        return getsid(0);
    };
    CHECK_OMITS(pmc::check("instructions < 100", long_after_binding).message(), "dynamic linker");

    // This runs in the dynamic linker however the program is bound.
    const auto look_up = [] { return dlsym(RTLD_DEFAULT, "getpid"); };
    pmc::keep(look_up());
    const auto cost = pmc::measure("instructions", look_up)["instructions"].raw();
    const pmc::verdict found = pmc::check("instructions <= " + std::to_string(cost - 100), look_up);
    CHECK_MENTIONS(found.message(), "dynamic linker");
    CHECK_OMITS(found.message(), "-z,now");
}

#endif

} // namespace outside_test
