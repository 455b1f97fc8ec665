// Scopes in a process that is short of descriptors, is suspended, or runs under Valgrind.
#include "silicon.hpp"

#include "counters/child.hpp"
#include "support/two_core_types.hpp"

#include <sys/resource.h>

#include <future>
#include <thread>

namespace process_test {
using namespace silicon;

/// The table after so many threads have each run a scope, all alive at once.
std::string table_after_threads(int count, rlim_t descriptor_limit) {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = descriptor_limit;
    EXPECT(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    count_scopes("");
    std::promise<void> all_started;
    const std::shared_future<void> may_end = all_started.get_future();
    std::vector<std::thread> threads;
    for (; count > 0; --count) {
        std::promise<void> started;
        std::future<void> has_run = started.get_future();
        threads.emplace_back([may_end, started = std::move(started)]() mutable {
            { PMC_SCOPE("work"); }
            started.set_value();
            may_end.wait();
        });
        has_run.wait();
    }
    all_started.set_value();
    for (std::thread& thread : threads) thread.join();
    return table_of(pmc::snapshot());
}

TEST_CASE(
    "1,024 descriptors serve 80 threads on a hybrid CPU, and the report says how to get more") {
    count_scopes("off");
    const support::two_core_types machine;
    rlimit limit{};
    rlimit locked{};
    getrlimit(RLIMIT_NOFILE, &limit);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    SKIP_UNLESS(machine.works() && limit.rlim_max >= 4096 && locked.rlim_cur >= 4 << 20);
    CHECK(passes_in_child([] {
        EXPECT(!contains(table_after_threads(80, 1024), "ulimit"));

        const std::string table = table_after_threads(100, 1024);
        EXPECT(contains(table, "17 threads"));
        const std::size_t cure = table.rfind("`ulimit -n ");
        EXPECT(cure != std::string::npos);
        EXPECT(!contains(table_after_threads(100, std::stoul(table.substr(cure + 11))), "ulimit"));
    }));
}

#if defined(__x86_64__)
/// From here on, rdtsc faults and is answered with a count from 0, as after some suspends.
bool reset_tsc() {
    support::traps::handle(SIGSEGV, [](int, siginfo_t*, void* context) {
        static greg_t ticks = 0;
        greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
        const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
        if (code[0] != 0x0f) _exit(2);
        registers[REG_RAX] = ticks += 10'000;
        registers[REG_RDX] = 0;
        registers[REG_RIP] += code[1] == 0x31 ? 2 : 3; // or rdtscp, in the vDSO
    });
    return prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0) == 0;
}

TEST_CASE("an interval in which the TSC is reset has no value, and later ones count") {
    SKIP_UNLESS(pmc::detail::wall_clock{}.nanoseconds(1'000'000) != 1'000'000); // it is the TSC
    count_scopes("off");
    for (const char* events : {"wall-time", "task-clock"})
        CHECK(passes_in_child([&] {
            count_scopes(events);
            const pmc::event_set set{events};
            const pmc::reading start = set.read();
            {
                PMC_SCOPE("across");
                EXPECT(reset_tsc());
                sleep_microseconds(100);
            }
            for (int turn = 0; turn < 3; ++turn) PMC_SCOPE("after");
            EXPECT(is_refused((set.read() - start)["wall-time"], "suspended"));
            const pmc::profile seen = pmc::snapshot();
            EXPECT(seen.at({"across"}).calls == 0 && seen.at({"across"}).dropped == 1);
            EXPECT(seen.at({"after"}).calls == 3);
            EXPECT(exact_value(seen.at({"after"}).total[events]) < 1'000'000'000);
        }));
}
#endif

TEST_CASE("inside Valgrind" * doctest::skip()) {
    guest kernel{4};
    kernel.user_access = true;
    count_scopes("instructions");
    {
        PMC_SCOPE("work");
        kernel.work(10);
    }
    const pmc::count found = pmc::snapshot().at({"work"}).total["instructions"];
    CHECK(exact_value(found) == 10);
    CHECK(found.source() == source::read);
    CHECK(contains(table_of(pmc::snapshot()), "under Valgrind"));
    CHECK(contains(pmc::diagnose(), "under Valgrind"));
    std::puts("ran inside Valgrind");
}

TEST_CASE("under Valgrind, scopes use read() and say so") {
    SKIP_UNLESS(std::system("valgrind --version >/dev/null 2>&1") == 0);
    const std::string program = std::filesystem::read_symlink("/proc/self/exe");
    setenv("PMC_TEST_PROGRAM", program.c_str(), 1);
    CHECK(
        std::system(
            "out=$(valgrind -q --tool=none \"$PMC_TEST_PROGRAM\" --no-skip -tc='inside Valgrind') "
            "&& echo \"$out\" | grep -q 'ran inside' || { echo \"$out\"; false; }") == 0);
}

} // namespace process_test
