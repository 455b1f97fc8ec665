// Signals, faults and cancellation in translated code.
#include "software/stepping.hpp"

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <ucontext.h>

#include <atomic>
#include <csetjmp>
#include <thread>

namespace signals_test {

using namespace stepping;

TEST_CASE("the code may block and handle signals") {
    const handling traps{SIGTRAP, count_signal};
    CHECK(end_of([] { send_self(SIGTRAP); }) == step_end::finished);
    CHECK(signals_seen == 1);

    const handling faults{SIGBUS, count_signal};
    void (*seen)(int) = nullptr;
    CHECK(end_of([&] { seen = std::signal(SIGBUS, SIG_IGN); }) == step_end::finished);
    CHECK((seen == &count_signal));
    CHECK((handler_of(SIGBUS) == SIG_IGN));
}

sigjmp_buf landing;

TEST_CASE("a jump out of a signal handler gives no count") {
    SKIP_UNLESS(!helpers::sanitized);
    const handling jumps{SIGUSR1, [](int) { siglongjmp(landing, 1); }};
    CHECK(end_of([] {
              if (sigsetjmp(landing, 1) == 0) send_self(SIGUSR1);
          }) == step_end::left_handler);
}

#if defined(__x86_64__)
// Stores rdi and rsi in a page of their own, which a test can protect.
extern "C" void store_arguments(long first, long second);
extern "C" const char second_store[], after_stores[];
extern "C" long stored_arguments[];
asm(".pushsection .bss; .balign 4096; stored_arguments: .zero 4096; .popsection\n"
    ".pushsection .text; store_arguments: nop; second_store: mov %rsi, stored_arguments + 8(%rip)\n"
    "mov %rdi, stored_arguments(%rip); after_stores: ret; .popsection");

greg_t* registers_of(void* context) { return static_cast<ucontext_t*>(context)->uc_mcontext.gregs; }

TEST_CASE("a fault's handler sees and changes the program's own address and registers") {
    SKIP_UNLESS(!helpers::sanitized);
    static greg_t fault_address = 0;
    const auto store = [] { store_arguments(5, 6); };
    const std::uint64_t undisturbed = instructions_of<translated_call>(store);
    mprotect(stored_arguments, 4096, PROT_READ);
    SUBCASE("and returns") {
        const handling faults{SIGSEGV, [](int, siginfo_t*, void* context) {
                                  fault_address = registers_of(context)[REG_RIP];
                                  registers_of(context)[REG_RDI] += 10;
                                  mprotect(stored_arguments, 4096, PROT_READ | PROT_WRITE);
                              }};
        const auto before = handler_of(SIGSEGV);
        CHECK(instructions_of<translated_call>(store) == undisturbed);
        CHECK(fault_address == reinterpret_cast<greg_t>(second_store));
        CHECK(stored_arguments[0] == 15);
        CHECK((handler_of(SIGSEGV) == before));
    }
    SUBCASE("and goes on elsewhere") {
        const handling faults{SIGSEGV, [](int, siginfo_t*, void* context) {
                                  registers_of(context)[REG_RIP] =
                                      reinterpret_cast<greg_t>(after_stores);
                              }};
        CHECK(end_of(store) == step_end::left_handler);
    }
    mprotect(stored_arguments, 4096, PROT_READ | PROT_WRITE);
}
#endif

TEST_CASE("a jump to what is no code faults as it would have") {
    SKIP_UNLESS(!helpers::sanitized);
    const pages data{4096, PROT_READ | PROT_WRITE};
    write_function(data.start, 1, 0);
    static std::uint64_t fault_address = 0;
    const handling faults{SIGSEGV, [](int, siginfo_t*, void* context) {
                              fault_address = pmc::detail::interrupted_registers{context}.address();
                              siglongjmp(landing, 1);
                          }};
    CHECK(end_of([&] {
              if (sigsetjmp(landing, 1) == 0) call(data.start);
          }) == step_end::unknown_code);
    CHECK(fault_address == reinterpret_cast<std::uint64_t>(data.start));
}

TEST_CASE("a thread that is cancelled in a system call runs its destructors") {
    static std::atomic<int> stage{0};
    const auto wait_for_ever = [](void*) -> void* {
        run<translated_call>([] {
            struct guard {
                ~guard() { stage = 2; }
            } const guarded;
            for (stage = 1;;) pause();
        });
        return nullptr;
    };
    pthread_t thread{};
    REQUIRE(pthread_create(&thread, nullptr, wait_for_ever, nullptr) == 0);
    while (stage == 0) std::this_thread::yield();
    usleep(20'000);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    CHECK(stage == 2);
}

TEST_CASE("a child that a signal handler forks leaves its parent's translations alone") {
    SKIP_UNLESS(!helpers::sanitized);
    static pid_t child = -1;
    const handling forks{SIGUSR1, [](int) { child = fork(); }};
    const step_end end = end_of([] {
        send_self(SIGUSR1);
        if (child == 0) support::known_loop(10);
    });
    if (child == 0) _exit(end == step_end::started_thread ? 0 : 1);
    CHECK(end == step_end::finished);
    CHECK(helpers::wait_for(child) == 0);
}

} // namespace signals_test
#endif
