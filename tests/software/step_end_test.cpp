// Where counting must give up, and how it leaves the program.
#include "software/stepping.hpp"

#if defined(__x86_64__)
#include <spawn.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include <csetjmp>
#include <thread>

#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

namespace step_end_test {

using namespace stepping;

/// Returns whether it was blocked before.
bool mask_trap(int how) {
    sigset_t trap;
    sigset_t former;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(how, &trap, &former);
    return sigismember(&former, SIGTRAP) == 1;
}

TEST_CASE_TEMPLATE("starting a thread or process ends counting, and still happens", Counter,
                   stepper, translated_call) {
    int done = 0;
    step_end end = step_end::finished;
    SUBCASE("thread") {
        end = run<Counter>([&] { std::thread{[&] { done = 1; }}.join(); }).end;
    }
    SUBCASE("fork") {
        end = run<Counter>([&] {
                  done = helpers::wait_for(helpers::start_child([] { return 1; }));
              }).end;
    }
    SUBCASE("system") {
        end = run<Counter>([&] { done = std::system("exit 1") >> 8; }).end;
    }
    SUBCASE("posix_spawn") {
        char name[] = "false";
        char* arguments[] = {name, nullptr};
        pid_t child = 0;
        end = run<Counter>([&] {
                  posix_spawnp(&child, name, nullptr, nullptr, arguments, environ);
              }).end;
        done = helpers::wait_for(child);
    }
    CHECK(done == 1);
    CHECK((end == step_end::started_thread || end == step_end::took_trap_signal));
}

TEST_CASE("exec ends stepping, so that the new program runs") {
    CHECK(helpers::wait_for(helpers::start_child([] {
              run<stepper>([] { execl("/bin/sh", "sh", "-c", "exit 7", nullptr); });
              return 1;
          })) == 7);
}

TEST_CASE("code that takes SIGTRAP ends stepping and keeps what it set") {
    CHECK(run<stepper>([] { mask_trap(SIG_BLOCK); }).end == step_end::took_trap_signal);
    CHECK(mask_trap(SIG_UNBLOCK));

    const handling traps{SIGTRAP, count_signal};
    CHECK(run<stepper>([] { (void)std::signal(SIGTRAP, SIG_IGN); }).end ==
          step_end::took_trap_signal);
    CHECK((handler_of(SIGTRAP) == SIG_IGN));
}

TEST_CASE("the host gets its handler, mask and signal stack back") {
    SKIP_UNLESS(!helpers::sanitized);
    const handling traps{SIGTRAP, count_signal};
    stack_t before{};
    stack_t after{};
    sigaltstack(nullptr, &before);
    mask_trap(SIG_BLOCK);
    CHECK(instructions_of<stepper>([] { asm volatile("nop"); }) == 1);
    CHECK(mask_trap(SIG_UNBLOCK));
    sigaltstack(nullptr, &after);
    CHECK(after.ss_sp == before.ss_sp);
    CHECK(after.ss_flags == before.ss_flags);
    CHECK((handler_of(SIGTRAP) == &count_signal));
    CHECK(signals_seen == 0);
}

sigjmp_buf landing;

TEST_CASE("losing the trap flag gives no count") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(run<stepper>([] {
              asm volatile(
                  "sub $128, %%rsp; pushfq; andq $~0x100, (%%rsp); popfq; add $128, %%rsp" ::
                      : "cc");
          }).end == step_end::flag_cleared);

    const handling jumps{SIGUSR1, [](int) { siglongjmp(landing, 1); }};
    CHECK(run<stepper>([] {
              if (sigsetjmp(landing, 1) == 0) send_self(SIGUSR1);
          }).end == step_end::flag_cleared);
}

TEST_CASE_TEMPLATE("a jump inside the call is counted", Counter, stepper, translated_call) {
    CHECK(run<Counter>([] {
              if (sigsetjmp(landing, 0) == 0) siglongjmp(landing, 1);
          }).end == step_end::finished);
}

TEST_CASE_TEMPLATE("leaving the call by a jump or an exception ends counting", Counter, stepper,
                   translated_call) {
    auto steps = make_counter<Counter>();
    SUBCASE("longjmp") {
        auto jump = [] { siglongjmp(landing, 1); };
        if (sigsetjmp(landing, 0) == 0) steps.run(bind(jump));
    }
    SUBCASE("throw") {
        auto fail = [] { throw 1; };
        CHECK_THROWS_AS(fail(), int); // a first throw is long
        CHECK_THROWS_AS(steps.run(bind(fail)), int);
    }
    CHECK(steps.result().end == step_end::left_frame);
}

#if __has_include(<sys/rseq.h>)
TEST_CASE_TEMPLATE("a restartable sequence ends counting, and then completes", Counter, stepper,
                   translated_call) {
    SKIP_UNLESS(__rseq_size != 0);
    rseq_cs sequence{};
    const step_result result = run<Counter>([&] {
        asm volatile("lea 1f(%%rip), %%rax; mov %%rax, 8(%0); movq $2f - 1f, 16(%0)\n"
                     "lea 3f(%%rip), %%rax; mov %%rax, 24(%0)\n"
                     "0: mov %0, %%fs:8(%1)\n"
                     "1: nop; nop; nop\n"
                     "2: jmp 4f\n"
                     ".long 0x53053053\n"
                     "3: jmp 0b\n"
                     "4: movq $0, %%fs:8(%1)"
                     :
                     : "r"(&sequence), "r"(__rseq_offset)
                     : "rax", "memory");
    });
    CHECK(result.end == step_end::restartable_sequence);
}
#endif

TEST_CASE("at the limit the call goes on unstepped") {
    bool done = false;
    auto work = [&] {
        support::known_loop(50'000'000);
        done = true;
    };
    stepper steps{pmc::detail::shared_counting(), 500, {}};
    steps.run(bind(work));
    const step_result result = steps.result();
    CHECK(result.end == step_end::over_limit);
    CHECK(result.counts[software_event::instructions] == 501);
    CHECK(done);
}

TEST_CASE("the program's own traps reach its handler") {
    SKIP_UNLESS(!helpers::sanitized);
    const handling traps{SIGTRAP, count_signal};
    CHECK(run<stepper>([] { asm volatile("int3"); }).end == step_end::foreign_trap);
    CHECK(run<stepper>([] { send_self(SIGTRAP); }).end == step_end::foreign_trap);
    CHECK(signals_seen == 2);
}

TEST_CASE_TEMPLATE("a breakpoint without a handler is as fatal as ever", Counter, stepper,
                   translated_call) {
    CHECK(helpers::wait_for(helpers::start_child([] {
              const rlimit no_core{};
              setrlimit(RLIMIT_CORE, &no_core);
              run<Counter>([] { asm volatile("int3"); });
              return 0;
          })) == 128 + SIGTRAP);
}

TEST_CASE("a traced process is not stepped") {
    const int code = helpers::wait_for(helpers::start_child([] {
        if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) return 77;
        int calls = 0;
        return run<stepper>([&] { ++calls; }).end == step_end::traced && calls == 1 ? 0 : 1;
    }));
    const bool may_trace = code != 77;
    SKIP_UNLESS(may_trace);
    CHECK(code == 0);
}

} // namespace step_end_test
#endif
