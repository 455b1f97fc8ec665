// What a scope costs where each register read traps. A scripted PMU stands in for the hypervisor:
// rdpmc really faults, and a signal handler answers it. For x86-64 without a PMU.
#include "../tests/support/scripted_kernel.hpp"

#include <pmc/detail/os/usage.hpp>
#include <pmc/pmc.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

namespace {

using clock_type = std::chrono::steady_clock;

/// CPU time, which other programs do not add to.
template <class Work>
double microseconds_in(const Work& work) {
    const std::uint64_t start = pmc::detail::read_thread_cpu_time();
    work();
    return static_cast<double>(pmc::detail::read_thread_cpu_time() - start) / 1000;
}

void count_scopes(const char* events, const char* read) {
    pmc::options options;
    options.events = events;
    options.read = read;
    options.output = "none";
    pmc::configure(options);
}

struct figures {
    double start_up = 1e9;
    double scope = 1e9;
};

/// The least of several sessions, in microseconds.
figures measure(const char* read) {
    figures least;
    for (int session = 0; session < 7; ++session) {
        least.start_up = std::min(least.start_up, microseconds_in([&] {
                                      count_scopes("", read);
                                      PMC_SCOPE("first");
                                  }));
        least.scope = std::min(least.scope, microseconds_in([] {
                                                for (int turn = 0; turn < 1000; ++turn)
                                                    PMC_SCOPE("empty");
                                            }) / 1000);
        count_scopes("off", "");
    }
    return least;
}

double read_microseconds = 0;
decltype(pmc::detail::kernel.read) scripted_read = nullptr;

long slow_read(int descriptor, void* buffer, std::size_t size) noexcept {
    const auto end =
        clock_type::now() + std::chrono::duration<double, std::micro>{read_microseconds};
    const long got = scripted_read(descriptor, buffer, size);
    while (descriptor >= support::scripted_kernel::first_descriptor && clock_type::now() < end) {
    }
    return got;
}

} // namespace

int main() {
    count_scopes("off", "");
    const pmc::detail::pmu_probes real = pmc::detail::probes;
    const support::scripted_kernel kernel;
    if (!kernel.user_access) return std::puts("left out: needs an rdpmc that faults") < 0;
    scripted_read = std::exchange(pmc::detail::kernel.read, slow_read);
    const figures registers = measure(""); // the scripted stopwatch favours them
    pmc::detail::probes.stopwatch = real.stopwatch;
    std::printf("A trapped rdpmc takes %.1f us, so a scope by registers takes %.1f us.\n",
                registers.scope / 8, registers.scope);
    for (const double share : {0.25, 1.25}) { // of the four registers' time
        read_microseconds = share * registers.scope / 2;
        const figures by_read = measure("syscall");
        const figures chosen = measure("");
        std::printf("read() of %4.1f us: scope %5.1f us by read(), %5.1f us as chosen = %.2f x the "
                    "cheaper; start-up %.1f ms\n",
                    read_microseconds, by_read.scope, chosen.scope,
                    chosen.scope / std::min(by_read.scope, registers.scope),
                    chosen.start_up / 1000);
    }
}
