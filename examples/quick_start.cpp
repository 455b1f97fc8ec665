#include <pmc/pmc.hpp>

#include <algorithm>
#include <vector>

int main() {
    for (unsigned round = 1; round <= 20; ++round) {
        PMC_SCOPE("round");
        std::vector<unsigned> numbers(50'000);
        for (unsigned at = 0; at < numbers.size(); ++at) numbers[at] = at * round * 2654435761U;
        PMC_SCOPE("sort");
        std::sort(numbers.begin(), numbers.end());
    }
}
