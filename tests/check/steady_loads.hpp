// Unchanged code, checked against its baseline in surroundings that a seed varies. Each function
// returns the messages of the checks that did not pass.
#pragma once

#include <pmc/check.hpp>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

namespace steady_loads {

inline std::size_t allocate(std::size_t test) {
    const std::size_t size = 4 + test * 7 % 23;
    std::vector<std::string> words;
    for (std::size_t at = 0; at < size; ++at)
        words.emplace_back(20 + at * (8 + test * 37 % 150), static_cast<char>('a' + at));
    if (test % 3 == 0) return words.size();
    std::map<std::string, std::size_t> sorted;
    std::unordered_map<std::string, std::size_t> hashed;
    for (const std::string& word : words) ++(test % 3 == 1 ? sorted[word] : hashed[word]);
    return sorted.size() + hashed.size();
}

/// Leaves holes in the heap.
class heap_clutter {
public:
    void stir(std::minstd_rand& random) {
        for (int change = 0; change < 100; ++change) {
            const std::size_t at = random() % blocks_.size();
            std::string(random() % 2000, ' ').swap(blocks_[at]);
        }
    }

private:
    std::vector<std::string> blocks_{200};
};

/// Runs twelve checks in a shuffled order. Without allowances, they are of the default gate.
inline std::string check_allocating(unsigned seed, std::string_view allowances) {
    if (allowances.empty()) allowances = pmc::detail::default_allowances;
    std::minstd_rand random{seed + 1};
    std::vector<std::size_t> order(12);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), random);
    heap_clutter clutter;
    std::string failures;
    for (const std::size_t test : order) {
        clutter.stir(random);
        const pmc::verdict found = pmc::check_baseline("allocating " + std::to_string(test),
                                                       allowances, [=] { return allocate(test); });
        if (!found) failures += found.message() + '\n';
    }
    return failures;
}

/// The C library's string routines take longer near the end of a page.
inline std::size_t use_strings_on_the_stack() {
    char from[700];
    char to[700];
    std::size_t sum = 0;
    for (std::size_t size = 5; size < sizeof from; size += 53) {
        std::memset(from, 'a', size);
        from[size] = '\0';
        pmc::keep(from);
        std::memcpy(to, from, std::strlen(from) + 1);
        pmc::keep(to);
        sum += std::strcmp(from, to) == 0 && std::strchr(to, 'b') == nullptr ? 1U : 0U;
    }
    return sum;
}

[[gnu::noinline]] inline std::string check_strings(unsigned seed) {
    pmc::keep(__builtin_alloca(1 + seed * 208 % 4096));
    pmc::measure_options options;
    options.warm_up = 1;
    const pmc::verdict found =
        pmc::check_baseline("strings", "instructions +0%", use_strings_on_the_stack, options);
    return found ? "" : found.message() + '\n';
}

} // namespace steady_loads
