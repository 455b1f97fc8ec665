// What single-stepping and translation count.
#include "software/stepping.hpp"

#if defined(__x86_64__)
#include <fcntl.h>
#include <sys/time.h>

#include <atomic>
#include <thread>
#include <vector>

namespace step_test {

using namespace stepping;

TEST_CASE_TEMPLATE("a known loop is counted exactly", Counter, stepper, translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(instructions_of<Counter>([] { asm volatile("nop"); }) == 1);
    CHECK(instructions_of<Counter>([] {
              asm volatile("mov $700, %%ecx; 1: dec %%ecx; jnz 1b" ::: "rcx");
          }) == 1401);
    support::exercised("step");
}

TEST_CASE_TEMPLATE("the instruction after a system call is counted", Counter, stepper,
                   translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(instructions_of<Counter>([] {
              asm volatile(".rept 10; mov $39, %%eax; syscall; .endr" ::: "rax", "rcx", "r11");
          }) == 20);
    // An unknown system call returns -ENOSYS, which is the number of another unknown one.
    CHECK(instructions_of<Counter>([] {
              asm volatile("mov $-38, %%eax; syscall; syscall; nop" ::: "rax", "rcx", "r11");
          }) == 4);
    CHECK(instructions_of<Counter>([] {
              asm volatile("mov $-38, %%eax; .rept 5; syscall; .endr" ::: "rax", "rcx", "r11");
          }) == 6);
}

TEST_CASE_TEMPLATE("an instruction that jumps to itself counts each time", Counter, stepper,
                   translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(instructions_of<Counter>([] {
              asm volatile("mov $1000, %%ecx; 1: loop 1b" ::: "rcx");
          }) == 1001);
}

TEST_CASE_TEMPLATE("a repeated string instruction counts once and does its work", Counter, stepper,
                   translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    std::vector<char> from(1 << 22);
    std::vector<char> to(from.size());
    const auto fill_and_copy = [&](std::size_t size) {
        return instructions_of<Counter>([size, source = from.data(), target = to.data()] {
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
        return instructions_of<Counter>([size, start = from.data()] {
            char* read = start;
            std::size_t left = size;
            asm volatile("repne scasb" : "+D"(read), "+c"(left) : "a"(0) : "memory", "cc");
        });
    };
    CHECK(scan(1) == scan(500));
}

char* guarded_page = nullptr;

TEST_CASE_TEMPLATE("a fault in a repeated instruction reaches the program's handler", Counter,
                   stepper, translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    guarded_page =
        static_cast<char*>(mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    const handling faults{SIGSEGV, [](int) { mprotect(guarded_page, 4096, PROT_WRITE); }};
    const auto fill = [] {
        char* filled = guarded_page;
        std::size_t left = 4096;
        asm volatile("rep stosb" : "+D"(filled), "+c"(left) : "a"(7) : "memory");
    };
    const std::uint64_t faulting = instructions_of<Counter>(fill);
    CHECK(guarded_page[4095] == 7);
    CHECK(faulting == instructions_of<Counter>(fill));
    munmap(guarded_page, 4096);
}

TEST_CASE_TEMPLATE("reading the clock gives the time and a steady count", Counter, stepper,
                   translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    timespec now{};
    const auto read_clock = [&] { clock_gettime(CLOCK_REALTIME, &now); };
    read_clock();
    const std::uint64_t first = instructions_of<Counter>(read_clock);
    for (int turn = 0; turn < 50; ++turn) {
        now = {};
        CHECK(instructions_of<Counter>(read_clock) == first);
        CHECK(now.tv_sec > 0);
    }
}

TEST_CASE_TEMPLATE("other signals leave the count alone", Counter, stepper, translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    const auto loop = [] {
        support::known_loop(std::is_same_v<Counter, stepper> ? 2000 : 200'000);
    };
    const std::uint64_t undisturbed = instructions_of<Counter>(loop);
    const handling alarms{SIGALRM, count_signal};
    itimerval timer{{0, 500}, {0, 500}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    while (signals_seen < 20) CHECK(instructions_of<Counter>(loop) == undisturbed);
    timer = {};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

TEST_CASE_TEMPLATE("threads count at the same time", Counter, stepper, translated_call) {
    const auto loop = [] { support::known_loop(300); };
    const std::uint64_t alone = run<Counter>(loop).counts[software_event::instructions];
    const auto before = handler_of(SIGTRAP);
    std::atomic<int> right{0};
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads)
        thread = std::thread{[&] {
            for (int turn = 0; turn < 10; ++turn) {
                const step_result result = run<Counter>(loop);
                if (result.end == step_end::finished &&
                    (helpers::sanitized || result.counts[software_event::instructions] == alone))
                    ++right;
            }
        }};
    for (std::thread& thread : threads) thread.join();
    CHECK(right == 40);
    CHECK((handler_of(SIGTRAP) == before));
}

TEST_CASE_TEMPLATE("what runs during a pause is not counted", Counter, stepper, translated_call) {
    SKIP_UNLESS(!helpers::sanitized);
    const auto with_pause = [](std::uint64_t iterations) {
        auto steps = make_counter<Counter>();
        auto work = [&] {
            steps.pause();
            support::known_loop(iterations);
            steps.resume();
        };
        steps.run(bind(work));
        CHECK(steps.result().end == step_end::finished);
        return steps.result().counts[software_event::instructions];
    };
    CHECK(with_pause(1) == with_pause(1'000'000));
}

TEST_CASE("a long run shows its progress on a terminal") {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    SKIP_UNLESS(terminal >= 0 && unlockpt(terminal) == 0);
    const pid_t child = helpers::start_child([&] {
        dup2(open(ptsname(terminal), O_WRONLY | O_NOCTTY), STDERR_FILENO);
        return run<stepper>([] { support::known_loop(66'000); }).end == step_end::finished ? 0 : 1;
    });
    CHECK(helpers::wait_for(child) == 0);
    std::string shown;
    for (char letter = 0; read(terminal, &letter, 1) == 1;) shown += letter;
    close(terminal);
    CHECK(shown == "\rpmc: single-stepping, instructions so far: 131071\r\033[K");
}

} // namespace step_test
#endif
