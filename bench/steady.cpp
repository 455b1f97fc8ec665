// Checks of unchanged code, for bench/run to repeat in varying surroundings.
//
// usage: steady SEED ALLOWANCES     runs twelve checks that allocate, in an order that SEED gives
//        steady SEED                runs one check of string code on the stack, at +0%
#include "check/steady_loads.hpp"

#include <cstdio>
#include <cstdlib>

int main(int count, char** arguments) {
    if (count < 2) return 2;
    const auto seed = static_cast<unsigned>(std::strtoul(arguments[1], nullptr, 10));
    const std::string failures = count > 2 ? steady_loads::check_allocating(seed, arguments[2])
                                           : steady_loads::check_strings(seed);
    std::fputs(failures.c_str(), stdout);
    return failures.empty() ? 0 : 1;
}
