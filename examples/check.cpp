// A budget for one call, without a test framework. On x86-64 it needs no PMU and no privilege.
#include <pmc/check.hpp>

#include <algorithm>
#include <cstdio>
#include <vector>

int main() {
    std::vector<unsigned> numbers(100);

    // Every run sorts the same shuffled numbers, and the shuffling is not counted.
    pmc::measure_options options;
    options.warm_up = 1;
    options.set_up = [&] {
        unsigned state = 1;
        for (unsigned& number : numbers) number = state = state * 1664525 + 1013904223;
    };
    const auto sort = [&] { std::sort(numbers.begin(), numbers.end()); };

    const pmc::count instructions = pmc::measure("instructions", sort, options)["instructions"];
    if (const auto value = instructions.value())
        std::printf("sorting takes %llu instructions\n", static_cast<unsigned long long>(*value));
    else
        std::printf("no count: %s\n", instructions.reason().c_str());

    // Wide enough for an unoptimised build.
    const pmc::verdict verdict =
        pmc::check("instructions <= 150k, page-faults == 0", sort, options);
    std::puts(verdict.message().c_str());
    return verdict || verdict.skipped() ? 0 : 1;
}
