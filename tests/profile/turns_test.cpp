// Groups that are read with read() and come onto the PMU in the midst of pmc's own work.
#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/detail/os/kernel.hpp>

#include <thread>

namespace turns_test {
using namespace support;

std::optional<pmc::event_set> holder;
int reads_until_release = 0;

long read_and_release(int descriptor, void* buffer, std::size_t size) noexcept {
    if (--reads_until_release == 0) {
        holder.reset();
        usleep(100); // the kernel hands out free counters at the next switch
    }
    return pmc::detail::linux_calls::read(descriptor, buffer, size);
}

/// A thread's first scope begins on the slow path. False if it made fewer reads than `release_at`.
bool call_in_new_thread(int release_at) {
    bool was_released = false;
    std::thread{[&] {
        holder.emplace(all_emulated_counters() + ":D");
        reads_until_release = release_at;
        {
            PMC_SCOPE("call");
            known_loop(300);
        }
        reads_until_release = 0;
        was_released = !holder;
        holder.reset();
    }}.join();
    return was_released;
}

TEST_CASE("a call is right or not exact, at whichever read() its group gets counters") {
    SKIP_UNLESS(has_emulated_pmu());
    count_scopes("off");
    pmc::detail::kernel.read = read_and_release;
    count_scopes("instructions", "syscall");
    { PMC_SCOPE("calibrates with counters"); }
    call_in_new_thread(0); // and without
    int exact_calls = 0;
    pmc::reset();
    for (int release_at = 1; call_in_new_thread(release_at); ++release_at, pmc::reset()) {
        CAPTURE(release_at);
        const pmc::count found = pmc::snapshot().at({"call"}).total["instructions"];
        if (found.quality() != pmc::quality::exact) continue;
        ++exact_calls;
        CHECK(value_of(found) >= 600 - 4);
        CHECK(value_of(found) <= 600 + 4 + interrupts_in(600));
    }
    CHECK(exact_calls > 0);
    count_scopes("off");
    pmc::detail::kernel.read = pmc::detail::linux_calls::read;
}

} // namespace turns_test
