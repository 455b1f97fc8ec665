// Counters in any other benchmark harness: open an event_set once, read it around each batch of
// iterations, and divide. A batch makes the cost of the two reads negligible.
#include <pmc/pmc.hpp>

#include <cstdio>
#include <string>

template <class Work>
static void run_benchmark(const pmc::event_set& events, const char* title, const Work& work) {
    constexpr int iterations = 10'000;
    const pmc::reading start = events.read();
    for (int iteration = 0; iteration < iterations; ++iteration) pmc::keep(work(iteration));
    const pmc::counts batch = events.read() - start;

    std::puts(title);
    for (const std::string& name : batch.names()) {
        if (const auto value = batch[name].value())
            std::printf("  %-14s %10.2f\n", name.c_str(), static_cast<double>(*value) / iterations);
        else
            std::printf("  %-14s %s\n", name.c_str(), batch[name].reason().c_str());
    }
    if (const auto ipc = batch.metric("ipc")) std::printf("  %-14s %10.2f\n", "ipc", *ipc);
}

int main() {
    const pmc::event_set events{"{cycles,instructions},task-clock,page-faults"};
    run_benchmark(events, "integer to text", [](int number) { return std::to_string(number); });
    run_benchmark(events, "fraction to text",
                  [](int number) { return std::to_string(number / 7.0); });
}
