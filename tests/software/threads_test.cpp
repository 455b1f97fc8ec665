// Counting other threads in software: exactly, with their functions, and with no harm to them.
#include "counters/child.hpp"
#include "software/stepping.hpp"
#include "support/threads.hpp"

#include <pmc/detail/os/thread_state.hpp>
#include <pmc/pmc.hpp>

#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <future>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
namespace threads_test {

using pmc::outcome;
using support::neighbour;
using support::on_threads;
using support::worker;

constexpr std::uint64_t turns = 100'000;
constexpr std::uint64_t in_loop = 2 * turns;
constexpr std::uint64_t for_a_handover = 5000; // at most: locks, and starting a thread

[[gnu::noinline]] void known_job() { support::known_loop(turns); }

const pmc::measure_options all = on_threads(pmc::threads::all);

template <class Work>
pmc::count steady(Work&& work, const pmc::measure_options& options = {}) {
    return pmc::measure("steady-instructions", work, options)["steady-instructions"];
}

void check_jobs(const pmc::count& found, std::uint64_t jobs) {
    REQUIRE_MESSAGE(found.quality() == pmc::quality::exact, found.reason());
    CHECK(found.raw() >= jobs * in_loop);
    CHECK(found.raw() <= jobs * in_loop + (jobs + 1) * for_a_handover);
}

void block_signals() {
    sigset_t every;
    sigfillset(&every);
    pthread_sigmask(SIG_BLOCK, &every, nullptr);
}

std::size_t mappings() {
    const std::string maps = helpers::read_file("/proc/self/maps");
    return static_cast<std::size_t>(std::count(maps.begin(), maps.end(), '\n'));
}

TEST_CASE("the threads that a call starts are counted, and theirs, unless only the caller is") {
    const auto three_jobs = [] {
        std::thread first{known_job};
        std::thread{[] {
            block_signals();
            known_job();
            std::thread{known_job}.join();
        }}.join();
        first.join();
    };
    check_jobs(steady(three_jobs), 3);
    check_jobs(steady(three_jobs, all), 3);
    check_jobs(steady(three_jobs, on_threads(pmc::threads::calling)), 0);
}

TEST_CASE("a start costs the same whether or not the C library has a stack at hand") {
    const auto counts_with_stack = [](std::size_t size) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, size);
        const pmc::counts found = pmc::measure("steady-instructions,system-calls", [&] {
            pthread_t thread{};
            pthread_create(
                &thread, &attributes, [](void* none) { return none; }, nullptr);
            pthread_join(thread, nullptr);
        });
        pthread_attr_destroy(&attributes);
        return std::pair{found["steady-instructions"].raw(), found["system-calls"].raw()};
    };
    constexpr std::size_t larger_than_any_before = 20 << 20;
    const auto first = counts_with_stack(larger_than_any_before);
    const auto second = counts_with_stack(larger_than_any_before);
    CHECK(first.first == second.first);
    CHECK(first.second == second.second);
    CHECK(first.second > 1);
}

TEST_CASE("their allocations are counted too") {
    const auto allocations_of = [](int blocks) {
        const auto allocate = [&] {
            for (int block = 0; block < blocks; ++block) pmc::keep(std::make_unique<int>().get());
        };
        return pmc::measure("allocations", [&] { std::thread{allocate}.join(); })["allocations"];
    };
    CHECK(allocations_of(100).value() == allocations_of(0).value().value_or(0) + 100);
}

TEST_CASE("peak-heap is what all threads hold together, whichever frees it") {
    constexpr std::size_t size = 100'000;
    worker pool;
    const auto hand_over = [&] {
        std::vector<char> kept(size);
        pmc::keep(kept.data());
        for (int round = 0; round < 5; ++round) {
            std::vector<char> made;
            pool.run([&] { made.resize(size); });
        }
    };
    CHECK(pmc::measure("peak-heap", hand_over, all)["peak-heap"].value() == 2 * size);
}

TEST_CASE("a baseline has one thread's peak-heap, which their overlap does not move") {
    const helpers::scratch_baseline scratch;
    const auto gate = [](std::size_t size, bool overlap) {
        return pmc::check_baseline("two", "peak-heap +1%", [=] {
            std::vector<char> first(size);
            pmc::keep(first.data());
            if (!overlap) first = std::vector<char>{};
            std::thread{[=] { pmc::keep(std::vector<char>(size).data()); }}.join();
        });
    };
    REQUIRE(helpers::recording([&] { return gate(100'000, false); }));
    CHECK(gate(100'000, true));
    CHECK_MENTIONS(gate(200'000, false).message(),
                   "FAILED: two: peak-heap +1% of one thread: measured 200");
}

TEST_CASE("the work of std::async is counted") {
    check_jobs(steady([] { std::async(std::launch::async, known_job).get(); }), 1);
}

TEST_CASE("a thread that sleeps before its work leaves no counts") {
    std::atomic<bool> may_work{false};
    std::thread late;
    const pmc::count found = steady([&] {
        late = std::thread{[&] {
            while (!may_work) usleep(100'000);
            known_job();
        }};
    });
    may_work = true;
    late.join();
    CHECK_FALSE(found.value());
    CHECK_MENTIONS(found.reason(), "still at work");
}

TEST_CASE("each thread has a model of its own, which starts cold") {
    constexpr std::size_t lines = 4096;
    const std::vector<std::array<char, 64>> table(lines);
    const auto read_table = [&] {
        for (const auto& line : table) pmc::keep(line[0] + 1);
    };
    const pmc::count misses = pmc::measure("simulated-llc-misses", [&] {
        read_table();
        for (int thread = 0; thread < 3; ++thread) std::thread{read_table}.join();
    })["simulated-llc-misses"];
    CHECK(misses.value() >= 4 * lines);
    CHECK(misses.value() < 5 * lines);
}

TEST_CASE("what scopes cost on another thread is left out, but for their guards") {
    const auto scoped_job = [] {
        for (int call = 0; call < 100; ++call) PMC_SCOPE("on another thread");
        known_job();
    };
    CHECK(helpers::passes_in_child([&] { // which keeps the scopes out of the suite's report
        const pmc::count found = steady([&] { std::thread{scoped_job}.join(); });
        if (found.raw() < in_loop || found.raw() > in_loop + 2 * for_a_handover) _exit(1);
    }));
}

TEST_CASE("calls on a thread that is translated are dropped, and later ones are counted again") {
    CHECK(helpers::passes_in_child([] {
        worker pool;
        const auto five_calls = [] {
            for (int call = 0; call < 5; ++call) PMC_SCOPE("job");
        };
        pool.run(five_calls);
        (void)steady([&] { pool.run(five_calls); }, all);
        (void)steady([&] { std::thread{five_calls}.join(); });
        pool.run(five_calls);

        std::promise<void> checked;
        pool.post([done = checked.get_future().share()] {
            PMC_SCOPE("around the check");
            done.wait();
        });
        (void)steady(known_job, all);
        checked.set_value();
        pool.wait();
        const pmc::profile seen = pmc::snapshot();
        if (seen.at({"job"}).calls != 10 || seen.at({"job"}).dropped != 10) _exit(1);
        if (seen.at({"around the check"}).dropped != 1) _exit(2);
    }));
}

TEST_CASE("short threads take turns with a few translators") {
    const std::size_t before = mappings();
    std::size_t during = 0;
    const pmc::count found = steady([&] {
        for (int thread = 0; thread < 200; ++thread) std::thread{known_job}.join();
        during = mappings();
    });
    CHECK(found.value() >= 200 * in_loop);
    CHECK(found.value() < 200 * (in_loop + for_a_handover));
    CHECK(during < before + 50);
}

TEST_CASE("threads::all counts a pool, and a failure names the function that it ran") {
    worker pool;
    for (int round = 0; round < 3; ++round) {
        check_jobs(steady([&] { pool.run(known_job); }, all), 1);
        check_jobs(steady([&] { pool.post(known_job); }, all), 1);
    }
    const pmc::verdict found = pmc::check(
        "steady-instructions <= 100k", [&] { pool.run(known_job); }, all);
    CHECK(found.outcome() == outcome::fail);
    CHECK_MENTIONS(found.message(), "known_job");
    CHECK_MENTIONS(steady([&] { pool.run(known_job); }).reason(), "pmc::threads::all");
}

TEST_CASE("a pool that sleeps adds nothing, and its stack does not grow from check to check") {
    const std::uint64_t alone = steady(known_job).raw();
    pid_t id = 0;
    worker pool;
    pool.run([&] { id = gettid(); });
    std::uint64_t first_stack = 0;
    for (int round = 0; round < 5; ++round) {
        CHECK(steady(known_job, all).value() == alone);
        const std::uint64_t stack = pmc::detail::read_thread_state(id).wait.stack_pointer;
        if (round == 0) first_stack = stack;
        CHECK(stack == first_stack);
    }
}

TEST_CASE("a thread that is running is taken and let go, and computes what it would have") {
    struct sums {
        std::uint64_t whole = 1;
        double fraction = 0;
        void step() {
            for (int turn = 0; turn < 100; ++turn) {
                whole = whole * 6364136223846793005U + (whole >> 61 < 3 ? 1 : 7);
                fraction = fraction / 2 + static_cast<double>(whole >> 40);
            }
        }
    } found, expected;
    std::atomic<std::uint64_t> steps{0};
    {
        const neighbour busy{[&] {
            found.step();
            ++steps;
        }};
        pmc::measure_options options = all;
        options.repeats = 30;
        const auto wait_for_steps = [&] {
            for (const std::uint64_t enough = steps + 1000; steps < enough;) usleep(100);
        };
        CHECK(steady(wait_for_steps, options).value() >= 999 * 100);
    }
    for (std::uint64_t step = 0; step < steps; ++step) expected.step();
    CHECK(found.whole == expected.whole);
    CHECK(found.fraction == expected.fraction);
}

TEST_CASE("one that the call leaves in an endless loop is let go, though it blocks every signal") {
    std::atomic<bool> done{false};
    std::thread spinner;
    const pmc::count found = steady([&] {
        spinner = std::thread{[&] {
            block_signals();
            while (!done) continue;
        }};
    });
    done = true;
    spinner.join();
    CHECK_MENTIONS(found.reason(), "still at work");
}

TEST_CASE("a thread that waits in a system call gets no EINTR, and no part of a transfer") {
    int ready[2];
    int full[2];
    REQUIRE((pipe(ready) == 0 && pipe(full) == 0));
    const int events = epoll_create1(0);
    epoll_event wanted{EPOLLIN, {}};
    epoll_ctl(events, EPOLL_CTL_ADD, ready[0], &wanted);
    pollfd polled{ready[0], POLLIN, 0};
    std::vector<char> bytes(1 << 20);
    const auto in_thread = [](auto call) { return std::async(std::launch::async, call); };
    auto by_poll = in_thread([&] { return poll(&polled, 1, 100'000); });
    auto by_epoll = in_thread([&] { return epoll_wait(events, &wanted, 1, -1); });
    auto slept = in_thread([] { return usleep(200'000); });
    auto written = in_thread([&] { return write(full[1], bytes.data(), bytes.size()); });

    for (int round = 0; round < 3; ++round) check_jobs(steady(known_job, all), 1);
    CHECK(write(ready[1], "", 1) == 1);
    char block[4096];
    for (std::size_t left = bytes.size(); left != 0;)
        left -= static_cast<std::size_t>(read(full[0], block, sizeof block));
    CHECK(by_poll.get() == 1);
    CHECK(by_epoll.get() == 1);
    CHECK(slept.get() == 0);
    CHECK(written.get() == 1 << 20);
    for (const int file : {ready[0], ready[1], full[0], full[1], events}) close(file);
}

TEST_CASE("one that blocks the signal may sleep, but makes the check unmeasured if it works") {
    worker pool;
    pool.run(block_signals);
    check_jobs(steady(known_job, all), 1);
    const pmc::verdict found = pmc::check(
        "steady-instructions <= 1G", [&] { pool.run(known_job); }, all);
    CHECK(found.outcome() == outcome::unmeasured);
    CHECK_MENTIONS(found.message(), "could not reach");
}

TEST_CASE("a lock that another thread holds leaves no count") {
    std::mutex lock;
    std::unique_lock held{lock, std::defer_lock};
    std::atomic<bool> is_wanted{false};
    const int caller = pmc::detail::current_thread_id();
    // It lets go only once the caller waits. Before that, it would pass for an idle timer.
    const neighbour holder{[&] {
        if (!held && !is_wanted) held.lock();
        if (held && is_wanted && pmc::detail::read_thread_state(caller).is_asleep) held.unlock();
        usleep(100);
    }};
    const auto contend = [&] {
        is_wanted = true;
        const std::lock_guard taken{lock};
    };
    CHECK_MENTIONS(steady(contend).reason(), "pmc::threads::all");
}

TEST_CASE("the program's own handler of SIGURG stays, and hears nothing") {
    worker pool;
    stepping::signals_seen = 0;
    CHECK((std::signal(SIGURG, stepping::count_signal) == SIG_DFL));
    check_jobs(steady([&] { pool.run(known_job); }, all), 1);
    CHECK((std::signal(SIGURG, SIG_DFL) == stepping::count_signal));
    CHECK(stepping::signals_seen == 0);
}

TEST_CASE("a thread that is cancelled runs its destructors, and leaves no count") {
    static std::atomic<int> stage;
    stage = 0;
    const auto wait_for_ever = [](void*) -> void* {
        const std::shared_ptr<void> guard{nullptr, [](void*) { stage = 2; }};
        for (stage = 1;;) pause();
    };
    const pmc::count found = steady([&] {
        pthread_t thread{};
        pthread_create(&thread, nullptr, wait_for_ever, nullptr);
        while (stage == 0) usleep(1000);
        usleep(20'000);
        pthread_cancel(thread);
        pthread_join(thread, nullptr);
    });
    CHECK(stage == 2);
    CHECK_MENTIONS(found.reason(), "signal handler");
}

TEST_CASE("a fault on another thread shows its handler the program's address") {
    static char* page;
    static std::uintptr_t address;
    page = static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    struct sigaction action {};
    struct sigaction former {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
        address = pmc::detail::interrupted_registers{context}.address();
        mprotect(page, 1, PROT_READ | PROT_WRITE);
    };
    sigaction(SIGSEGV, &action, &former);
    worker pool;
    const std::function<void()> touch = [] { *static_cast<volatile char*>(page) = 1; };
    pool.run(touch);
    const std::uintptr_t native = std::exchange(address, 0);
    mprotect(page, 1, PROT_NONE);
    check_jobs(steady([&] { pool.run(touch); }, all), 0);
    CHECK(address == native);
    sigaction(SIGSEGV, &former, nullptr);
    munmap(page, 1);
}

TEST_CASE("an exception from the callable lets the threads go") {
    worker pool;
    const auto fail = [&] {
        pool.post(known_job);
        throw std::runtime_error{"from the callable"};
    };
    CHECK_THROWS((void)steady(fail, all));
    check_jobs(steady([&] { pool.run(known_job); }, all), 1);
}

} // namespace threads_test
#endif
