// A program of three steps, of which one can be made dearer.
//   usage: planted_change [PERCENT]
#include <pmc/pmc.hpp>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

int main(int count, char** arguments) {
    const long rounds = 100 + (count > 1 ? std::strtol(arguments[1], nullptr, 10) : 0);
    std::minstd_rand random{std::random_device{}()};
    std::vector<std::uint_fast32_t> numbers(500);
    for (int request = 0; request < 500; ++request) {
        PMC_SCOPE("request");
        std::generate(numbers.begin(), numbers.end(), std::ref(random));
        {
            PMC_SCOPE("sort");
            std::sort(numbers.begin(), numbers.end());
        }
        {
            PMC_SCOPE("hash");
            std::uint64_t hash = 0;
            for (long round = 0; round < rounds; ++round)
                for (const std::uint64_t number : numbers) hash = (hash ^ number) * 1099511628211U;
            pmc::keep(hash);
        }
        PMC_SCOPE("print");
        std::string text;
        for (const std::uint64_t number : numbers) text += std::to_string(number);
        pmc::keep(text);
    }
}
