#include "helpers.hpp"

#include <pmc/detail/os/kernel.hpp>
#include <pmc/detail/scopes/thread/process_state.hpp>

#include <fcntl.h>
#include <malloc.h>

#include <atomic>

namespace threads_test {
using namespace support;

void run_short_threads(int number) {
    for (int started = 0; started < number; started += 10) {
        std::thread batch[10];
        for (std::thread& thread : batch) thread = std::thread{[] { touch_in_scope("short", 1); }};
        for (std::thread& thread : batch) thread.join();
    }
}

TEST_CASE("short threads keep their calls and give everything back") {
    count_scopes(usual_events);
    CHECK(passes_in_child([] {
        constexpr int threads = is_fast ? 10'000 : 100;
        set_limit(RLIMIT_NOFILE, 256);
        mallopt(M_ARENA_MAX, 1);
        run_short_threads(20);
        (void)pmc::snapshot();
        const int mappings_before = mappings();
        const long memory_before = resident_kib();
        run_short_threads(threads);
        EXPECT(perf_descriptors() == 0 && mappings("perf_event") == 0);
        EXPECT(is_sanitized || mappings() <= mappings_before + 20); // cached thread stacks
        EXPECT(is_sanitized || resident_kib() <= memory_before + 1024);
        const pmc::profile seen = pmc::snapshot();
        EXPECT(seen.at({"short"}).calls == threads + 20);
        EXPECT(row_of(seen, {"short"}).threads == threads + 20);
        EXPECT(seen.at({"short"}).total["page-faults"].quality() == pmc::quality::exact);
    }));
}

/// Calls `while_alive` when all have taken five faults in a scope.
template <class Work>
void with_live_threads(unsigned number, const Work& while_alive) {
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, nullptr, number + 1);
    std::vector<std::thread> threads(number);
    for (std::thread& thread : threads)
        thread = std::thread{[&] {
            touch_in_scope("live", 5);
            pthread_barrier_wait(&barrier);
            pthread_barrier_wait(&barrier);
        }};
    pthread_barrier_wait(&barrier);
    while_alive();
    pthread_barrier_wait(&barrier);
    for (std::thread& thread : threads) thread.join();
}

TEST_CASE("live threads keep to a quarter of the descriptors, and the report says so") {
    SKIP_UNLESS(has_perf());
    count_scopes("instructions,page-faults,alignment-faults");
    CHECK(passes_in_child([] {
        constexpr unsigned threads = is_fast ? 1000 : 80;
        set_limit(RLIMIT_NOFILE, 256);
        with_live_threads(threads, [] {
            EXPECT(perf_descriptors() == 64);
            for (int file = 0; file < 150; ++file) EXPECT(open("/dev/null", O_RDONLY) >= 0);
        });
        const pmc::profile seen = pmc::snapshot();
        const pmc::counts total = seen.at({"live"}).total;
        EXPECT(seen.at({"live"}).calls == threads);
        EXPECT(value_of(total["page-faults"]) >= 5L * threads); // later threads from rusage
        // It has no lesser source, so most calls lack it.
        EXPECT(total["alignment-faults"].quality() == pmc::quality::scaled);
        EXPECT(total["alignment-faults"].coverage() < 0.5);
        EXPECT(mentions(pmc::render(seen, pmc::format::table), "RLIMIT_NOFILE"));
    }));
}

TEST_CASE("without locked memory, threads use read() and the report names the limit") {
    SKIP_UNLESS(has_perf());
    count_scopes(usual_events);
    CHECK(passes_in_child([] {
        // The real allowance is shared by all of a user's processes, so it is not used up here.
        pmc::detail::kernel.map = [](int, std::size_t, bool,
                                     pmc::detail::abi::user_page**) noexcept { return -EPERM; };
        with_live_threads(4, [] {});
        const pmc::profile seen = pmc::snapshot();
        EXPECT(has_faults(seen, {"live"}, 20));
        EXPECT(seen.at({"live"}).total["page-faults"].source() == pmc::source::read);
        EXPECT(mentions(pmc::render(seen, pmc::format::table), "RLIMIT_MEMLOCK"));
    }));
}

TEST_CASE("with no descriptor free, the report names the limit") {
    SKIP_UNLESS(has_perf() && !is_sanitized); // UBSan needs descriptors of its own
    count_scopes("alignment-faults,page-faults");
    CHECK(passes_in_child([] {
        set_limit(RLIMIT_NOFILE, 32);
        while (open("/dev/null", O_RDONLY) >= 0) continue;
        touch_in_scope("full", 10);
        const pmc::profile seen = pmc::snapshot();
        EXPECT(has_faults(seen, {"full"}, 10));
        EXPECT(mentions(seen.at({"full"}).total["alignment-faults"].reason(), "RLIMIT_NOFILE"));
    }));
}

TEST_CASE("snapshots never go back or tear while threads record, start and end") {
    count_scopes("task-clock,page-faults,instructions");
    std::atomic<bool> done{false};
    const auto record = [] {
        for (int turn = 0; turn < 100; ++turn) {
            PMC_SCOPE("outer");
            PMC_SCOPE("inner");
            known_loop(100);
        }
    };
    std::thread steady{[&] {
        while (!done) record();
    }};
    std::thread churn{[&] {
        while (!done) std::thread{record}.join();
    }};
    std::uint64_t calls = 0;
    std::uint64_t total = 0;
    std::uint64_t self = 0;
    int wrong = 0;
    for (int advances = 0; advances < (is_fast ? 300 : 10);) {
        const pmc::profile seen = pmc::snapshot();
        if (seen.at({"outer"}).calls == 0) continue;
        const auto& time = tally_of(seen, {"outer"}, "wall-time");
        const bool advanced = time.measured_calls != calls;
        wrong += time.measured_calls < calls || time.total.count < total || time.self.count < self;
        wrong += !advanced && (time.total.count != total || time.self.count != self);
        wrong += time.self.count > time.total.count || time.values.max > time.total.count;
        advances += advanced ? 1 : 0;
        calls = time.measured_calls;
        total = time.total.count;
        self = time.self.count;
        std::this_thread::yield();
    }
    done = true;
    steady.join();
    churn.join();
    CHECK(wrong == 0);
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"outer"}).calls % 100 == 0);
    CHECK(seen.at({"outer"}).calls == seen.at({"outer", "inner"}).calls);
}

TEST_CASE("recording goes on while a snapshot holds its lock") {
    count_scopes(usual_events);
    auto& lock = pmc::detail::the_runtime.lock;
    REQUIRE(lock.lock());
    std::thread{[] { touch_in_scope("whole life", 1); }}.join();
    lock.unlock();
    CHECK(pmc::snapshot().at({"whole life"}).calls == 1);
}

TEST_CASE("reset() and configure() race with recording threads") {
    count_scopes(usual_events);
    std::atomic<bool> done{false};
    std::thread recorder{[&] {
        PMC_SCOPE("thread");
        while (!done) touch_in_scope("call", 2);
    }};
    for (int turn = 0; turn < (is_fast ? 40 : 8); ++turn) {
        const char* lists[] = {"page-faults", usual_events, "off", "instructions,cycles"};
        count_scopes(lists[turn % 4]);
        usleep(500);
    }
    count_scopes("page-faults");
    done = true;
    recorder.join();
    touch_in_scope("after", 10);
    CHECK(has_faults(pmc::snapshot(), {"after"}, 10));
}

TEST_CASE("a thread that ends in the midst of configure() is not merged with other events") {
    const auto run_task = [] {
        std::thread{[] {
            const auto running = pmc::task{"request"}.run();
            PMC_SCOPE("step");
        }}.join();
    };
    count_scopes("wall-time");
    run_task();
    std::uint64_t& generation = pmc::detail::the_runtime.generation;
    const std::uint64_t before = generation;
    pmc::options more;
    more.events = usual_events;
    pmc::configure(more);
    const std::uint64_t after = std::exchange(generation, before); // as if it had not moved yet
    run_task();
    CHECK(pmc::snapshot().at({"request"}).calls == 1);
    generation = after;
}

struct scope_at_end {
    ~scope_at_end() { PMC_SCOPE("destructor"); }
};

TEST_CASE("scopes in the destructors of thread_local objects and of keys") {
    count_scopes(usual_events);
    pthread_key_t key;
    REQUIRE(pthread_key_create(&key, [](void*) { PMC_SCOPE("key"); }) == 0);
    const int descriptors = perf_descriptors();
    std::thread{[&] {
        thread_local scope_at_end before_first_scope;
        pthread_setspecific(key, &key);
        PMC_SCOPE("body");
    }}.join();
    pthread_key_delete(key);
    const pmc::profile seen = pmc::snapshot();
    for (const char* name : {"body", "destructor", "key"}) CHECK(seen.at({name}).calls == 1);
    CHECK(perf_descriptors() == descriptors);
}

TEST_CASE("a scope after pmc has let go of a thread is reported, and opens nothing") {
    SKIP_UNLESS(!is_sanitized); // they let go of it too
    count_scopes(usual_events);
    static pthread_key_t key;
    const auto until_the_last_round = [](void* value) {
        PMC_SCOPE("key");
        pthread_setspecific(key, value);
    };
    REQUIRE(pthread_key_create(&key, until_the_last_round) == 0);
    const int descriptors = perf_descriptors();
    std::thread{[] {
        PMC_SCOPE("body");
        pthread_setspecific(key, &key);
    }}.join();
    pthread_key_delete(key);
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"key"}).calls + data_of(seen).unrecorded.reentrant ==
          PTHREAD_DESTRUCTOR_ITERATIONS);
    CHECK(perf_descriptors() == descriptors);
}

TEST_CASE("the smallest stack is enough for a thread's first scope and its end") {
    SKIP_UNLESS(!is_sanitized);
    count_scopes("off");
    CHECK(passes_in_child([] {
        count_scopes(usual_events);
        pthread_attr_t small;
        pthread_attr_init(&small);
        EXPECT(pthread_attr_setstacksize(&small, static_cast<std::size_t>(PTHREAD_STACK_MIN)) == 0);
        pthread_t thread;
        const auto work = [](void*) -> void* {
            PMC_SCOPE("small");
            return nullptr;
        };
        EXPECT(pthread_create(&thread, &small, work, nullptr) == 0 &&
               pthread_join(thread, nullptr) == 0);
        EXPECT(pmc::snapshot().at({"small"}).calls == 1);
    }));
}

TEST_CASE("a thread that is cancelled during a snapshot leaves no lock held") {
    SKIP_UNLESS(!is_sanitized);
    count_scopes(usual_events);
    CHECK(passes_in_child([] {
        touch_in_scope("call", 1);
        static std::atomic<bool> finished{false};
        std::thread{[] {
            pthread_cancel(pthread_self());
            finished = pmc::snapshot().at({"call"}).calls == 1;
        }}.join();
        EXPECT(finished && pmc::snapshot().at({"call"}).calls == 1);
    }));
}

} // namespace threads_test
