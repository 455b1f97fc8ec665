// What stepping counts.
#include "check/stepping.hpp"

#if defined(__x86_64__)
#include <fcntl.h>
#include <sys/time.h>

#include <atomic>
#include <thread>
#include <vector>

namespace step_test {

using namespace stepping;

TEST_CASE("stepping counts a known loop exactly") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(instructions_of([] { asm volatile("nop"); }) == 1);
    CHECK(instructions_of([] {
              asm volatile("mov $700, %%ecx; 1: dec %%ecx; jnz 1b" ::: "rcx");
          }) == 1401);
    support::exercised("step");
}

TEST_CASE("the instruction after a system call is counted") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(instructions_of([] {
              asm volatile(".rept 10; mov $39, %%eax; syscall; .endr" ::: "rax", "rcx", "r11");
          }) == 20);
}

TEST_CASE("an instruction that jumps to itself counts each time") {
    SKIP_UNLESS(!helpers::sanitized);
    CHECK(instructions_of([] { asm volatile("mov $1000, %%ecx; 1: loop 1b" ::: "rcx"); }) == 1001);
}

TEST_CASE("a repeated string instruction counts once and does its work") {
    SKIP_UNLESS(!helpers::sanitized);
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
    SKIP_UNLESS(!helpers::sanitized);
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
    SKIP_UNLESS(!helpers::sanitized);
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

TEST_CASE("other signals leave the count alone") {
    SKIP_UNLESS(!helpers::sanitized);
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
            for (int run = 0; run < 10; ++run) {
                const step_result result = step(loop);
                if (result.end == step_end::finished &&
                    (helpers::sanitized || result.instructions == alone))
                    ++right;
            }
        }};
    for (std::thread& thread : threads) thread.join();
    CHECK(right == 40);
    CHECK((trap_handler() == before));
}

TEST_CASE("what runs during a pause is not counted") {
    SKIP_UNLESS(!helpers::sanitized);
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
