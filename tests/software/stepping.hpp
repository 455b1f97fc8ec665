// The stepper and the translator by themselves, so that their tests run on machines with a PMU too.
#pragma once

#include "check/helpers.hpp"

#include <pmc/detail/software/software_counter.hpp>

#include <csignal>
#include <cstring>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
TYPE_TO_STRING(pmc::detail::stepper);
TYPE_TO_STRING(pmc::detail::translated_call);

#if defined(__x86_64__)
#define EACH_COUNTER stepper, translated_call
#define JUMP "jmp"
#define BREAKPOINT "int3"
#else
#define EACH_COUNTER translated_call
#define JUMP "b"
#define BREAKPOINT "brk #0"
#endif

namespace stepping {

using pmc::detail::software_event;
using pmc::detail::step_end;
using pmc::detail::step_result;
using pmc::detail::stepper;
using pmc::detail::translated_call;

template <class Work>
pmc::detail::bound_call bind(Work& work) {
    return {[](void* callable) { (*static_cast<Work*>(callable))(); },
            const_cast<std::remove_const_t<Work>*>(&work)};
}

template <class Counter>
Counter make_counter(const pmc::detail::known_functions& functions = {}) {
    if constexpr (std::is_same_v<Counter, stepper>)
        return stepper{pmc::detail::shared_counting(), 1'000'000, functions};
    else
        return translated_call{pmc::detail::translated_events, functions};
}

template <class Counter, class Work>
step_result run(Work work, const pmc::detail::known_functions& functions = {}) {
    auto counter = make_counter<Counter>(functions);
    counter.run(bind(work));
    return counter.result();
}

/// Without the counter's own instructions.
template <class Counter, class Work>
step_result counts_of(Work work, const pmc::detail::known_functions& functions = {}) {
    step_result result = run<Counter>(work, functions);
    REQUIRE(result.end == step_end::finished);
    const std::uint64_t own = run<Counter>([] {}).counts[software_event::instructions];
    result.counts[software_event::instructions] -= own;
    result.counts[software_event::steady_instructions] -= own;
    return result;
}

template <class Counter, class Work>
std::uint64_t instructions_of(Work work) {
    return counts_of<Counter>(work).counts[software_event::instructions];
}

template <class Work>
step_end end_of(Work work) {
    return run<translated_call>(work).end;
}

/// Writes a function of `nops` + 2 instructions that returns `value`.
inline void write_function(unsigned char* at, int value, std::size_t nops) {
#if defined(__x86_64__)
    at = std::fill_n(at, nops, 0x90);
    *at = 0xb8;
    std::memcpy(at + 1, &value, 4);
    at[5] = 0xc3;
#else
    auto* const words = reinterpret_cast<std::uint32_t*>(at);
    for (std::size_t place = 0; place < nops; ++place) words[place] = 0xd503201f;
    words[nops] = 0x52800000 | static_cast<std::uint32_t>(value) << 5;
    words[nops + 1] = 0xd65f03c0;
    __builtin___clear_cache(words, words + nops + 2);
#endif
}

/// Lets code pass for a module's, which the translator trusts most, unless it is null.
class trusted_code {
public:
    explicit trusted_code(const void* code) {
        if (code != nullptr) modules::code_starts[modules::count++] = pmc::detail::address_of(code);
    }
    trusted_code(const trusted_code&) = delete;
    trusted_code& operator=(const trusted_code&) = delete;
    ~trusted_code() { modules::count = count_; }

private:
    using modules = pmc::detail::early_modules;
    std::size_t count_ = (modules::list(), modules::count);
};

#if defined(__aarch64__)
/// The first instruction of SVE after a system call traps, and the emulated PMU counts it twice.
inline void check_equals_pmu(const pmc::count& found, const pmc::count& truth) {
    CHECK(found.source() == pmc::source::step);
    CHECK(truth.source() != pmc::source::step);
    CHECK(truth.raw() > 100);
    CHECK(found.raw() <= truth.raw());
    CHECK(found.raw() + ((getauxval(AT_HWCAP) & HWCAP_SVE) != 0 ? 1 : 0) >= truth.raw());
}
#endif

inline int call(unsigned char* code) { return reinterpret_cast<int (*)()>(code)(); }

inline volatile std::sig_atomic_t signals_seen = 0;
inline void count_signal(int) { signals_seen = signals_seen + 1; }
inline void pass_breakpoint(int, siginfo_t*, [[maybe_unused]] void* context) {
#if defined(__aarch64__)
    static_cast<ucontext_t*>(context)->uc_mcontext.pc += 4;
#endif
}
inline void send_self(int signal) { syscall(SYS_tkill, syscall(SYS_gettid), signal); }

class handling {
public:
    handling(int signal, void (*handler)(int)) : signal_(signal) {
        struct sigaction action {};
        action.sa_handler = handler;
        action.sa_flags = SA_RESTART;
        sigaction(signal, &action, &former_);
        signals_seen = 0;
    }
    handling(int signal, void (*handler)(int, siginfo_t*, void*)) : signal_(signal) {
        struct sigaction action {};
        action.sa_sigaction = handler;
        action.sa_flags = SA_SIGINFO | SA_NODEFER;
        sigaction(signal, &action, &former_);
    }
    handling(const handling&) = delete;
    handling& operator=(const handling&) = delete;
    ~handling() { sigaction(signal_, &former_, nullptr); }

private:
    int signal_;
    struct sigaction former_ {};
};

inline auto handler_of(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    return action.sa_handler;
}

/// Fresh pages. With `at`, they are there if it is free.
class pages {
public:
    pages(std::size_t size, int access, std::uintptr_t at = 0)
        : start(static_cast<unsigned char*>(
              mmap(reinterpret_cast<void*>(at), size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
          size_(size) {
        REQUIRE(start != MAP_FAILED);
    }
    pages(const pages&) = delete;
    pages& operator=(const pages&) = delete;
    ~pages() { munmap(start, size_); }

    unsigned char* const start;

private:
    std::size_t size_;
};

} // namespace stepping
#endif
