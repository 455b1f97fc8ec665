// The workloads that the model's prices are fitted to.
#include "inputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstring>
#include <deque>
#include <mutex>
#include <set>
#include <unordered_set>

namespace workloads {
namespace {

constexpr size_t kib = 1024;
constexpr size_t mib = kib * kib;

/// Each load needs the one before it.
workload chase(const char* name, size_t bytes, size_t steps) {
    return with_input(
        name, [=] { return random_cycle(bytes / 4); },
        [=](const std::vector<uint32_t>& next) {
            uint32_t at = 0;
            for (size_t step = 0; step < steps; ++step) at = next[at];
            return at;
        });
}

/// The loads can overlap.
workload scatter(const char* name, size_t bytes, size_t steps) {
    return with_input(
        name, [=] { return std::vector<uint64_t>(bytes / 8, 1); },
        [=](std::vector<uint64_t>& table) {
            uint64_t state = 1;
            for (size_t step = 0; step < steps; ++step) {
                state = state * 6364136223846793005 + 1;
                ++table[(state >> 33) & (table.size() - 1)];
            }
            return state;
        });
}

workload sweep(const char* name, size_t bytes, size_t stride, size_t passes) {
    return with_input(
        name, [=] { return std::vector<uint64_t>(bytes / 8, 1); },
        [=](const std::vector<uint64_t>& numbers) {
            uint64_t sum = 0;
            for (size_t pass = 0; pass < passes; ++pass)
                for (size_t at = 0; at < numbers.size(); at += stride / 8) use(sum += numbers[at]);
            return sum;
        });
}

workload copy(const char* name, size_t bytes, size_t passes) {
    return with_input(
        name, [=] { return std::vector<char>(2 * bytes, 1); },
        [=](std::vector<char>& buffer) {
            for (size_t pass = 0; pass < passes; ++pass) {
                char* start = buffer.data();
                use(start);
                std::memcpy(start, start + bytes, bytes);
            }
            return buffer[0];
        });
}

workload choose(const char* name, uint32_t percent) {
    return with_input(
        name, [] { return random_numbers<unsigned char>(500'000, 100); },
        [=](const std::vector<unsigned char>& numbers) {
            uint64_t sum = 0;
            for (const unsigned char number : numbers)
                if (number < percent) use(sum += number);
            return sum;
        });
}

template <class Set>
workload insert(const char* name, size_t count, size_t distinct) {
    return with_input(
        name, [=] { return random_numbers(count, distinct); },
        [](const std::vector<uint32_t>& numbers) {
            Set seen;
            for (const uint32_t number : numbers) seen.insert(number);
            return seen.size();
        });
}

template <class Step>
workload repeat(const char* name, uint64_t turns, Step step) {
    return without_input(name, [=] {
        uint64_t value = 1;
        for (uint64_t turn = 1; turn <= turns; ++turn) use(value = step(value, turn));
        return value;
    });
}

template <class Set>
workload look_up(const char* name, size_t count) {
    return with_input(
        name,
        [=] {
            const std::vector<uint32_t> keys = random_numbers(count, 2 * count);
            return Set(keys.begin(), keys.end());
        },
        [=](const Set& keys) {
            uint64_t found = 0;
            for (uint64_t turn = 0; turn < 50'000; ++turn)
                found += keys.count(
                    static_cast<uint32_t>((turn * 0x9e3779b97f4a7c15 >> 32) % (2 * count)));
            return found;
        });
}

uint64_t interpret(const std::vector<uint32_t>& program) {
    uint64_t first = 1;
    uint64_t second = 2;
    for (const uint32_t operation : program) switch (operation) {
        case 0: use(first += second); break;
        case 1: use(second ^= first); break;
        case 2: use(first *= 3); break;
        case 3: use(second >>= 1); break;
        case 4: use(++first); break;
        default: use(--second);
        }
    return first + second;
}

uint64_t fibonacci(uint64_t number) {
    use(number);
    return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2);
}

std::atomic<uint64_t> shared_count;
std::mutex lock;

} // namespace

std::vector<workload> for_fitting() {
    const auto numbers = [] { return random_numbers(60'000); };
    return {
        chase("chase-256K", 256 * kib, 500'000),
        chase("chase-4M", 4 * mib, 300'000),
        chase("chase-64M", 64 * mib, 500'000),
        scatter("scatter-256K", 256 * kib, 1'000'000),
        scatter("scatter-4M", 4 * mib, 500'000),
        scatter("scatter-64M", 64 * mib, 1'000'000),
        sweep("sweep-16K", 16 * kib, 8, 1000),
        sweep("lines-512K", 512 * kib, 64, 100),
        sweep("lines-4M", 4 * mib, 64, 10),
        sweep("sweep-64M", 64 * mib, 8, 1),
        sweep("lines-64M", 64 * mib, 64, 1),
        sweep("stride-64M", 64 * mib, 192, 3),
        copy("copy-8K", 8 * kib, 5000),
        copy("copy-256K", 256 * kib, 100),
        copy("copy-32M", 32 * mib, 1),
        choose("branch-50%", 50),
        choose("branch-10%", 10),
        choose("branch-0%", 0),
        insert<std::set<uint32_t>>("set-small", 100'000, 500),
        insert<std::set<uint32_t>>("set-large", 60'000, 1 << 30),
        insert<std::unordered_set<uint32_t>>("hash-small", 300'000, 500),
        insert<std::unordered_set<uint32_t>>("hash-large", 150'000, 1 << 30),
        repeat("multiply", 1'000'000,
               [](uint64_t value, uint64_t turn) { return value * turn + 1; }),
        repeat("xorshift", 1'000'000,
               [](uint64_t value, uint64_t turn) { return (value ^ turn << 7) + (turn >> 3); }),
        repeat("divide", 500'000,
               [](uint64_t value, uint64_t turn) { return value + ~turn / turn; }),
        repeat("remainder", 500'000,
               [](uint64_t value, uint64_t turn) { return (value + 1'000'003) % turn; }),
        repeat("root", 500'000,
               [](uint64_t value, uint64_t turn) {
                   return value + static_cast<uint64_t>(std::sqrt(static_cast<double>(turn)));
               }),
        repeat("fetch-add", 500'000, [](uint64_t, uint64_t turn) { return shared_count += turn; }),
        repeat("mutex", 200'000,
               [](uint64_t value, uint64_t) {
                   const std::lock_guard held{lock};
                   return value + 1;
               }),
        repeat("getppid", 10'000,
               [](uint64_t, uint64_t) { return static_cast<uint64_t>(getppid()); }),
        repeat("open", 2000,
               [](uint64_t, uint64_t) {
                   return static_cast<uint64_t>(close(open("/dev/null", O_RDONLY | O_CLOEXEC)));
               }),
        repeat("malloc", 200'000,
               [](uint64_t value, uint64_t turn) {
                   void* block = std::malloc(16 + turn % 200);
                   use(block);
                   std::free(block);
                   return value;
               }),
        look_up<std::set<uint32_t>>("find-5K", 5000),
        look_up<std::set<uint32_t>>("find-500K", 500'000),
        look_up<std::unordered_set<uint32_t>>("probe-10K", 10'000),
        look_up<std::unordered_set<uint32_t>>("probe-1M", 1'000'000),
        with_input(
            "interpreter", [] { return random_numbers(200'000, 6); }, interpret),
        with_input(
            "median", [] { return random_numbers(300'000); },
            [](std::vector<uint32_t> copied) {
                std::nth_element(copied.begin(), copied.begin() + 150'000, copied.end());
                return copied[150'000];
            }),
        with_input(
            "shuffle", [] { return random_numbers(1'000'000); },
            [](std::vector<uint32_t>& all) {
                std::shuffle(all.begin(), all.end(), std::mt19937{1});
                return all[0];
            }),
        with_input(
            "strtod", [] { return random_words(40'000, 1 << 30); },
            [](const std::vector<std::string>& words) {
                double sum = 0;
                for (const std::string& word : words)
                    sum += std::strtod(&word[word.find_first_of("0123456789")], nullptr);
                return sum;
            }),
        without_input("recursion", [] { return fibonacci(28); }),
        with_input("stable-sort", numbers,
                   [](std::vector<uint32_t> copied) {
                       std::stable_sort(copied.begin(), copied.end());
                       return copied[0];
                   }),
        with_input("deque", numbers,
                   [](const std::vector<uint32_t>& all) {
                       std::deque<std::string> queue;
                       for (const uint32_t number : all) {
                           queue.push_back(std::to_string(number) + " is the number");
                           if (queue.size() > 100) queue.pop_front();
                       }
                       return queue.size();
                   }),
    };
}

} // namespace workloads
