// The default gate: one call against what it cost when it was recorded.
//
//     PMC_BASELINE=costs.txt PMC_BASELINE_UPDATE=1 ./check_baseline    records
//     PMC_BASELINE=costs.txt ./check_baseline                          passes
//     PMC_BASELINE=costs.txt ./check_baseline --regress                fails, on cache misses
#include <pmc/check.hpp>

#include <cstdio>
#include <string_view>
#include <vector>

constexpr std::size_t side = 2000;

/// The regression is to walk the image by columns.
[[gnu::noinline]] static long brightness(const int* pixels, std::size_t outer_step,
                                         std::size_t inner_step) {
    long sum = 0;
    for (std::size_t outer = 0; outer < side; ++outer)
        for (std::size_t inner = 0; inner < side; ++inner)
            sum += pixels[outer * outer_step + inner * inner_step];
    return sum;
}

int main(int count, char** arguments) {
    const bool regress = count > 1 && std::string_view{arguments[1]} == "--regress";
    const std::size_t outer_step = regress ? 1 : side;
    const std::size_t inner_step = regress ? side : 1;
    const std::vector<int> image(side * side, 1);

    // pmc keeps what the callable returns, so the optimiser cannot drop the work.
    const pmc::verdict verdict = pmc::check_baseline(
        "image", [&] { return brightness(image.data(), outer_step, inner_step); });
    std::puts(verdict.message().c_str());
    return verdict || verdict.skipped() ? 0 : 1;
}
