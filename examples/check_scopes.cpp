// A whole program's scopes against what they cost when they were recorded. Page faults can be
// gated anywhere; with a PMU, add "instructions +2%".
//
//     PMC_BASELINE=costs.txt PMC_BASELINE_UPDATE=1 ./check_scopes    records
//     PMC_BASELINE=costs.txt ./check_scopes                          passes
//     PMC_BASELINE=costs.txt ./check_scopes 96                       fails: half as much again
#include <pmc/check.hpp>
#include <pmc/pmc.hpp>

#include <cstdio>
#include <cstdlib>
#include <vector>

static std::vector<char> load(std::size_t mebibytes) {
    PMC_FUNCTION();
    std::vector<char> data(mebibytes << 20, 1);
    return data;
}

static long add_up(const std::vector<char>& data) {
    PMC_FUNCTION();
    long sum = 0;
    for (std::size_t at = 0; at < data.size(); at += 64) sum += data[at];
    return sum;
}

int main(int count, char** arguments) {
    const std::size_t mebibytes = count > 1 ? std::strtoul(arguments[1], nullptr, 10) : 64;
    for (int request = 0; request < 3; ++request) {
        PMC_SCOPE("request");
        pmc::keep(add_up(load(mebibytes)));
    }

    const pmc::verdict verdict = pmc::check_scopes("page-faults +10% +5");
    std::puts(verdict.message().c_str());
    return verdict || verdict.skipped() ? 0 : 3;
}
