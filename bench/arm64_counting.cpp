// Counting in software on arm64, beside the emulated PMU. With --gate it runs the default gate on
// the same work instead, which bench/run does on two CPUs with one baseline.
#include <pmc/check.hpp>

#include <nlohmann/json.hpp>

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <sstream>
#include <utility>

namespace {

using workload = std::function<void()>;

/// pmc's own counters would refuse to count a translated call.
template <class Work>
double instructions_run_by(const Work& work) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.config = PERF_COUNT_HW_INSTRUCTIONS;
    attributes.exclude_kernel = 1;
    const auto counter = static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0));
    work();
    std::uint64_t total = 0;
    if (read(counter, &total, sizeof total) != sizeof total) total = 0;
    close(counter);
    return static_cast<double>(total);
}

/// While this is set, operator new takes from it. The two ways of counting leave the heap in
/// different states, which would change what malloc runs.
char* next_in_arena = nullptr;
alignas(16) char arena[16 << 20];

void compare(const char* name, const workload& work) {
    const auto count = [&](const char* events, char* memory = nullptr) {
        const auto with_memory = [&] {
            next_in_arena = memory;
            work();
            next_in_arena = nullptr;
        };
        return static_cast<double>(pmc::measure(events, with_memory)["instructions"].raw());
    };
    const char* const in_software = "instructions,system-calls";
    count(in_software); // reads the symbols, and binds the functions
    std::printf("%-14s %9.0f %9.0f", name, count("instructions", arena), count(in_software, arena));
    for (const char* events : {in_software, "instructions,estimated-cycles"}) {
        double counted = 0;
        const double run = instructions_run_by([&] { counted = count(events); });
        std::printf(" %9.2f", run / counted);
    }
    std::printf("\n");
}

std::string make_json() {
    std::string text = "[";
    for (int at = 0; at < 2000; ++at)
        text += R"({"name": "item )" + std::to_string(at) + R"(", "sizes": [1.5, 20, null]},)";
    return text + "0]";
}

std::map<std::string, workload> make_workloads() {
    std::map<std::string, workload> all;
    all["nlohmann-json"] = [text = make_json()] { pmc::keep(nlohmann::json::parse(text).size()); };
    all["std::sort"] = [] {
        static unsigned numbers[50'000];
        unsigned state = 1;
        for (unsigned& number : numbers) number = state = state * 1664525 + 1013904223;
        std::sort(std::begin(numbers), std::end(numbers));
    };
    all["std::map"] = [] {
        std::map<unsigned, unsigned> table;
        for (unsigned at = 0; at < 20'000; ++at) table[at * 2654435761U] = at;
        pmc::keep(table.size());
    };
    all["streams"] = [] {
        std::ostringstream text;
        for (int at = 0; at < 2000; ++at) text << at * 0.37 << ' ' << at << '\n';
        pmc::keep(text.str().size());
    };
    all["atomics"] = [] {
        static std::atomic<long> shared;
        for (int at = 0; at < 300'000; ++at) ++shared;
    };
    return all;
}

} // namespace

void* operator new(std::size_t size) {
    if (next_in_arena != nullptr)
        return std::exchange(next_in_arena, next_in_arena + size / 16 * 16 + 16);
    void* const memory = std::malloc(size);
    return memory != nullptr ? memory : throw std::bad_alloc{};
}
[[gnu::noinline]] void operator delete(void* memory) noexcept {
    if (memory < arena || memory >= std::end(arena)) std::free(memory);
}
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }

int main(int argc, char**) try {
    if (argc == 1)
        std::puts("                     PMU  software  run/each  with model  (goals: 4 apart; 3)");
    for (const auto& [name, work] : make_workloads())
        if (argc == 1)
            compare(name.c_str(), work);
        else
            (void)std::fprintf(stderr, "%s\n", pmc::check_baseline(name, work).message().c_str());
} catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return 1;
}
