// The stepper by itself, so that these run on machines with a PMU too.
#include "check/helpers.hpp"

#include <pmc/counters/step.hpp>

#if defined(__x86_64__)
#include <fcntl.h>
#include <spawn.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <atomic>
#include <csetjmp>
#include <thread>
#include <vector>

#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#endif

namespace step_test {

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

volatile std::sig_atomic_t signals_seen = 0;
void count_signal(int) { signals_seen = signals_seen + 1; }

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

auto trap_handler() {
    struct sigaction action {};
    sigaction(SIGTRAP, nullptr, &action);
    return action.sa_handler;
}

/// Returns whether it was blocked before.
bool mask_trap(int how) {
    sigset_t trap;
    sigset_t former;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    pthread_sigmask(how, &trap, &former);
    return sigismember(&former, SIGTRAP) == 1;
}

void send_self(int signal) { syscall(SYS_tkill, syscall(SYS_gettid), signal); }

TEST_CASE("stepping counts a known loop exactly") {
    CHECK(instructions_of([] { asm volatile("nop"); }) == 1);
    CHECK(instructions_of([] {
              asm volatile("mov $700, %%ecx; 1: dec %%ecx; jnz 1b" ::: "rcx");
          }) == 1401);
    support::exercised("step");
}

TEST_CASE("the instruction after a system call is counted") {
    CHECK(instructions_of([] {
              asm volatile(".rept 10; mov $39, %%eax; syscall; .endr" ::: "rax", "rcx", "r11");
          }) == 20);
}

TEST_CASE("an instruction that jumps to itself counts each time") {
    CHECK(instructions_of([] { asm volatile("mov $1000, %%ecx; 1: loop 1b" ::: "rcx"); }) == 1001);
}

TEST_CASE("a repeated string instruction counts once and does its work") {
    std::vector<char> from(1 << 22);
    std::vector<char> to(from.size());
    const auto fill_and_copy = [&](std::size_t size) {
        return instructions_of([size, source = from.data(), target = to.data()] {
            char* filled = source;
            std::size_t left = size / 8;
            asm volatile("rep stosq" : "+D"(filled), "+c"(left) : "a"(~0UL) : "memory");
            char* read = source;
            char* written = target;
            left = size;
            asm volatile("rep movsb" : "+S"(read), "+D"(written), "+c"(left) : : "memory");
        });
    };
    // Stepped element by element, the long ones would pass the limit.
    CHECK(fill_and_copy(0) == fill_and_copy(from.size()));
    CHECK(to == std::vector<char>(to.size(), '\xff'));

    const auto scan = [&](std::size_t size) {
        return instructions_of([size, start = from.data()] {
            char* read = start;
            std::size_t left = size;
            asm volatile("repne scasb" : "+D"(read), "+c"(left) : "a"(0) : "memory", "cc");
        });
    };
    CHECK(scan(1) == scan(500));
}

char* guarded_page = nullptr;

TEST_CASE("a fault in a repeated instruction reaches the program's handler") {
    guarded_page =
        static_cast<char*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const handling faults{SIGSEGV, [](int) { mprotect(guarded_page, 4096, PROT_WRITE); }};
    const auto fill = [] {
        char* filled = guarded_page;
        std::size_t left = 4096;
        asm volatile("rep stosb" : "+D"(filled), "+c"(left) : "a"(7) : "memory");
    };
    const std::uint64_t faulting = instructions_of(fill);
    CHECK(guarded_page[4095] == 7);
    CHECK(faulting == instructions_of(fill));
    munmap(guarded_page, 4096);
}

TEST_CASE("reading the clock gives the time and a steady count") {
    timespec now{};
    const auto read_clock = [&] { clock_gettime(CLOCK_REALTIME, &now); };
    read_clock();
    const std::uint64_t first = instructions_of(read_clock);
    for (int run = 0; run < 50; ++run) {
        now = {};
        CHECK(instructions_of(read_clock) == first);
        CHECK(now.tv_sec > 0);
    }
}

TEST_CASE("starting a thread or process ends stepping, and still happens") {
    int done = 0;
    step_end end = step_end::finished;
    SUBCASE("thread") {
        end = step([&] { std::thread{[&] { done = 1; }}.join(); }).end;
    }
    SUBCASE("fork") {
        end = step([&] { done = helpers::wait_for(helpers::start_child([] { return 1; })); }).end;
    }
    SUBCASE("system") {
        end = step([&] { done = std::system("exit 1") >> 8; }).end;
    }
    SUBCASE("posix_spawn") {
        char name[] = "false";
        char* arguments[] = {name, nullptr};
        pid_t child = 0;
        end = step([&] { posix_spawnp(&child, name, nullptr, nullptr, arguments, environ); }).end;
        done = helpers::wait_for(child);
    }
    CHECK(done == 1);
    CHECK((end == step_end::started_task || end == step_end::took_trap_signal));
}

TEST_CASE("exec ends stepping, so that the new program runs") {
    CHECK(helpers::wait_for(helpers::start_child([] {
              step([] { execl("/bin/sh", "sh", "-c", "exit 7", nullptr); });
              return 1;
          })) == 7);
}

TEST_CASE("code that takes SIGTRAP ends stepping and keeps what it set") {
    CHECK(step([] { mask_trap(SIG_BLOCK); }).end == step_end::took_trap_signal);
    CHECK(mask_trap(SIG_UNBLOCK));

    const handling traps{SIGTRAP, count_signal};
    CHECK(step([] { (void)std::signal(SIGTRAP, SIG_IGN); }).end == step_end::took_trap_signal);
    CHECK((trap_handler() == SIG_IGN));
}

TEST_CASE("the host gets its handler, mask and signal stack back") {
    const handling traps{SIGTRAP, count_signal};
    stack_t before{};
    stack_t after{};
    sigaltstack(nullptr, &before);
    mask_trap(SIG_BLOCK);
    CHECK(instructions_of([] { asm volatile("nop"); }) == 1);
    CHECK(mask_trap(SIG_UNBLOCK));
    sigaltstack(nullptr, &after);
    CHECK(after.ss_sp == before.ss_sp);
    CHECK(after.ss_flags == before.ss_flags);
    CHECK((trap_handler() == &count_signal));
    CHECK(signals_seen == 0);
}

sigjmp_buf landing;

TEST_CASE("losing the trap flag gives no count") {
    CHECK(step([] {
              asm volatile(
                  "sub $128, %%rsp; pushfq; andq $~0x100, (%%rsp); popfq; add $128, %%rsp" ::
                      : "cc");
          }).end == step_end::flag_cleared);

    const handling jumps{SIGUSR1, [](int) { siglongjmp(landing, 1); }};
    CHECK(step([] {
              if (sigsetjmp(landing, 1) == 0) send_self(SIGUSR1);
          }).end == step_end::flag_cleared);
}

TEST_CASE("a jump inside the call is counted") {
    CHECK(step([] {
              if (sigsetjmp(landing, 0) == 0) siglongjmp(landing, 1);
          }).end == step_end::finished);
}

TEST_CASE("leaving the call by a jump or an exception ends stepping") {
    stepper steps{1'000'000};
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
TEST_CASE("a restartable sequence ends stepping, and then completes") {
    SKIP_UNLESS(__rseq_size != 0);
    rseq_cs sequence{};
    const step_result result = step([&] {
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
    const step_result result = step(
        [&] {
            support::known_loop(50'000'000);
            done = true;
        },
        500);
    CHECK(result.end == step_end::over_limit);
    CHECK(result.instructions == 501);
    CHECK(done);
}

TEST_CASE("the program's own traps reach its handler") {
    const handling traps{SIGTRAP, count_signal};
    CHECK(step([] { asm volatile("int3"); }).end == step_end::foreign_trap);
    CHECK(step([] { send_self(SIGTRAP); }).end == step_end::foreign_trap);
    CHECK(signals_seen == 2);
}

TEST_CASE("a breakpoint without a handler is as fatal as ever") {
    CHECK(helpers::wait_for(helpers::start_child([] {
              const rlimit no_core{};
              setrlimit(RLIMIT_CORE, &no_core);
              step([] { asm volatile("int3"); });
              return 0;
          })) == 128 + SIGTRAP);
}

TEST_CASE("a traced process is not stepped") {
    const int code = helpers::wait_for(helpers::start_child([] {
        if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) return 77;
        int calls = 0;
        return step([&] { ++calls; }).end == step_end::traced && calls == 1 ? 0 : 1;
    }));
    const bool may_trace = code != 77;
    SKIP_UNLESS(may_trace);
    CHECK(code == 0);
}

TEST_CASE("other signals leave the count alone") {
    const auto loop = [] { support::known_loop(2000); };
    const std::uint64_t undisturbed = instructions_of(loop);
    const handling alarms{SIGALRM, count_signal};
    itimerval timer{{0, 500}, {0, 500}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    while (signals_seen < 20) CHECK(instructions_of(loop) == undisturbed);
    timer = {};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

TEST_CASE("threads step at the same time") {
    const auto loop = [] { support::known_loop(300); };
    const std::uint64_t alone = step(loop).instructions;
    const auto before = trap_handler();
    std::atomic<int> right{0};
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads)
        thread = std::thread{[&] {
            for (int run = 0; run < 10; ++run) right += step(loop).instructions == alone ? 1 : 0;
        }};
    for (std::thread& thread : threads) thread.join();
    CHECK(right == 40);
    CHECK((trap_handler() == before));
}

TEST_CASE("what runs during a pause is not counted") {
    const auto with_pause = [](std::uint64_t iterations) {
        stepper steps{1000};
        auto work = [&] {
            steps.pause();
            support::known_loop(iterations);
            steps.resume();
        };
        steps.run(bind(work));
        CHECK(steps.result().end == step_end::finished);
        return steps.result().instructions;
    };
    CHECK(with_pause(1) == with_pause(1'000'000));
}

TEST_CASE("a long run shows its progress on a terminal") {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    SKIP_UNLESS(terminal >= 0 && unlockpt(terminal) == 0);
    const pid_t child = helpers::start_child([&] {
        dup2(open(ptsname(terminal), O_WRONLY | O_NOCTTY), STDERR_FILENO);
        return step([] { support::known_loop(66'000); }).end == step_end::finished ? 0 : 1;
    });
    CHECK(helpers::wait_for(child) == 0);
    std::string shown;
    for (char letter = 0; read(terminal, &letter, 1) == 1;) shown += letter;
    close(terminal);
    CHECK(shown == "\rpmc: single-stepping, instructions so far: 131071\r\033[K");
}

} // namespace step_test
#endif
