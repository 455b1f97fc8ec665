// Inputs that the workloads share.
#pragma once

#include "workloads.hpp"

#include <algorithm>
#include <memory>
#include <numeric>
#include <random>
#include <string>

namespace workloads {

using std::size_t;
using std::uint32_t;
using std::uint64_t;

template <class Number = uint32_t>
std::vector<Number> random_numbers(size_t count, uint64_t below = uint64_t{1} << 32) {
    std::mt19937 random{1};
    std::vector<Number> numbers(count);
    for (Number& number : numbers) number = static_cast<Number>(random() % below);
    return numbers;
}

/// Each place holds the next one of a single random cycle.
inline std::vector<uint32_t> random_cycle(size_t count) {
    std::mt19937 random{2};
    std::vector<uint32_t> next(count);
    std::iota(next.begin(), next.end(), 0U);
    for (size_t at = count - 1; at > 0; --at) std::swap(next[at], next[random() % at]);
    return next;
}

inline std::vector<std::string> random_words(size_t count, size_t distinct) {
    std::vector<std::string> words;
    for (const uint32_t number : random_numbers(count, distinct))
        words.push_back(std::string(1 + number % 17, static_cast<char>('a' + number % 26)) +
                        std::to_string(number));
    return words;
}

inline std::string random_text(size_t words) {
    std::string text;
    for (const std::string& word : random_words(words, 3000)) text += word + ' ';
    return text;
}

/// Keeps the compiler from removing the work that made the value, or from merging turns of a loop.
template <class Value>
void use(Value& value) {
    __asm__ volatile("" : "+r"(value));
}

/// `input` makes what `run` is then given each time.
template <class Input, class Run>
workload with_input(const char* name, Input input, Run run) {
    return {name, [=]() -> work {
                return [run, made = std::make_shared<decltype(input())>(input())] {
                    return static_cast<uint64_t>(run(*made));
                };
            }};
}

template <class Run>
workload without_input(const char* name, Run run) {
    return {name, [=]() -> work { return run; }};
}

} // namespace workloads
