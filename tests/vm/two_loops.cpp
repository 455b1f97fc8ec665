// One scope that calls two loops of known length, the second of which can be made longer.
//   usage: two_loops TIMES
#include "support/loads.hpp"

#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <cstdlib>

extern "C" [[gnu::noinline]] void fixed_loop() { support::known_loop(250'000); }
extern "C" [[gnu::noinline]] void growing_loop(std::uint64_t times) {
    support::known_loop(50'000 * times);
}

int main(int count, char** arguments) {
    if (count != 2) return 2;
    const std::uint64_t times = std::strtoull(arguments[1], nullptr, 10);
    for (int call = 0; call < 100; ++call) {
        PMC_SCOPE("work");
        fixed_loop();
        growing_loop(times);
    }
}
