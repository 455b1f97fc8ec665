// One call against what it cost when it was recorded.
//
//     PMC_BASELINE=costs.txt PMC_BASELINE_UPDATE=1 ./check_baseline    records
//     PMC_BASELINE=costs.txt ./check_baseline                          passes
//     PMC_BASELINE=costs.txt ./check_baseline 1030                     fails: 3% more work
#include <pmc/check.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

static unsigned checksum(const std::string& text) {
    unsigned sum = 0;
    for (const char letter : text) sum = sum * 31 + static_cast<unsigned char>(letter);
    return sum;
}

int main(int count, char** arguments) {
    const std::string text(count > 1 ? std::strtoul(arguments[1], nullptr, 10) : 1000, 'x');

    // pmc keeps what the callable returns, so the optimiser cannot drop the work.
    const pmc::verdict verdict = pmc::check_baseline("checksum", "instructions +2%, page-faults +1",
                                                     [&] { return checksum(text); });
    std::puts(verdict.message().c_str());
    return verdict || verdict.skipped() ? 0 : 1;
}
