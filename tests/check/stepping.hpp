// The stepper by itself, so that its tests run on machines with a PMU too.
#pragma once

#include "check/helpers.hpp"

#include <pmc/detail/stepping/stepper.hpp>

#include <csignal>

namespace stepping {

using pmc::detail::step_end;
using pmc::detail::step_result;
using pmc::detail::stepper;

template <class Work>
pmc::detail::bound_call bind(Work& work) {
    return {[](void* callable) { (*static_cast<Work*>(callable))(); }, &work};
}

template <class Work>
step_result step(Work work, std::uint64_t limit = 1'000'000) {
    stepper steps{limit};
    steps.run(bind(work));
    return steps.result();
}

/// Without the stepper's own instructions.
template <class Work>
std::uint64_t instructions_of(Work work) {
    const step_result result = step(work);
    REQUIRE(result.end == step_end::finished);
    return result.instructions - step([] {}).instructions;
}

inline volatile std::sig_atomic_t signals_seen = 0;
inline void count_signal(int) { signals_seen = signals_seen + 1; }

class handling {
public:
    handling(int signal, void (*handler)(int)) : signal_(signal) {
        struct sigaction action {};
        action.sa_handler = handler;
        action.sa_flags = SA_RESTART;
        sigaction(signal, &action, &former_);
        signals_seen = 0;
    }
    handling(const handling&) = delete;
    handling& operator=(const handling&) = delete;
    ~handling() { sigaction(signal_, &former_, nullptr); }

private:
    int signal_;
    struct sigaction former_ {};
};

inline auto trap_handler() {
    struct sigaction action {};
    sigaction(SIGTRAP, nullptr, &action);
    return action.sa_handler;
}

} // namespace stepping
