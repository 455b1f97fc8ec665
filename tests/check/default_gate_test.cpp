// The default gate fails regressions that a count of instructions would pass.
#include "check/helpers.hpp"
#include "support/threads.hpp"

#include <pmc/check.hpp>

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <future>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace default_gate_test {

using pmc::outcome;

/// `work(false)` is recorded, and passes. Returns the verdict on `work(true)`.
template <class Work>
pmc::verdict regress(const Work& work, const pmc::measure_options& options = {}) {
    const helpers::scratch_baseline scratch;
    const auto check = [&](volatile bool is_worse) {
        return pmc::check_baseline(
            "work", [&] { work(is_worse); }, options);
    };
    const pmc::verdict recorded = helpers::recording([&] { return check(false); });
    REQUIRE_MESSAGE(recorded, recorded.message());
    const pmc::verdict unchanged = check(false);
    CHECK_MESSAGE(unchanged, unchanged.message());
    return check(true);
}

void expect_failure(const pmc::verdict& found, const std::string& event) {
    CHECK(found.outcome() == outcome::fail);
    CHECK_MENTIONS(found.message(), "FAILED: work: " + event);
}

/// The first row of the table of the estimate's parts.
std::string part_that_grew(const pmc::verdict& found) {
    const std::string& text = found.message();
    const std::size_t row = text.find('\n', text.find("parts of the estimate")) + 1;
    return text.substr(row, text.find('\n', row) - row);
}

[[gnu::noinline]] void walk(const int* cells, std::size_t side, std::size_t down,
                            std::size_t across) {
    for (std::size_t row = 0; row < side; ++row)
        for (std::size_t column = 0; column < side; ++column)
            pmc::keep(cells[row * down + column * across] + 1);
}

TEST_CASE("the default gate sees a matrix walked by columns, and says where") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    constexpr std::size_t side = 1024;
    const std::vector<int> cells(side * side);
    const pmc::verdict found =
        regress([&](bool worse) { walk(cells.data(), side, worse ? 1 : side, worse ? side : 1); });
    expect_failure(found, "estimated-cycles");
    CHECK_MENTIONS(found.message(), "ok: work: steady-instructions");
    CHECK_MENTIONS(part_that_grew(found), " misses");
    CHECK_OMITS(part_that_grew(found), "branch");
    CHECK_MENTIONS(found.message(), "default_gate_test::walk(");
}

TEST_CASE("it sees unsorted data under a branch, and a locked instruction") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    std::vector<unsigned char> unsorted(50'000);
    std::generate(unsorted.begin(), unsorted.end(), std::minstd_rand{1});
    std::vector<unsigned char> sorted = unsorted;
    std::sort(sorted.begin(), sorted.end());
    const pmc::verdict branchy = regress([&](bool worse) {
        for (const unsigned char value : worse ? unsorted : sorted)
            if (value < 128) __asm__ volatile("nop");
    });
    expect_failure(branchy, "estimated-cycles");
    CHECK_MENTIONS(part_that_grew(branchy), "branch misses");

    std::atomic<int> counter{0};
    const pmc::verdict locked = regress([&](bool worse) {
        for (int turn = 0; turn < 10'000 && worse; ++turn) ++counter;
        for (int turn = 0; turn < 10'000 && !worse; ++turn)
            counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    });
    expect_failure(locked, "estimated-cycles");
    CHECK_MENTIONS(part_that_grew(locked), "locked instructions");
}

TEST_CASE("it sees more bytes zeroed or copied") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const pmc::verdict zeroed =
        regress([](bool worse) { pmc::keep(std::vector<char>(worse ? 8 << 20 : 64 << 10)); });
    expect_failure(zeroed, "allocated-bytes");
    expect_failure(zeroed, "steady-instructions");

    std::vector<char> from(256 << 10);
    std::vector<char> to(from.size());
    expect_failure(regress([&](bool worse) {
                       pmc::keep(std::memcpy(to.data(), from.data(), worse ? 256 << 10 : 4 << 10));
                   }),
                   "steady-instructions");
    expect_failure(regress([](bool worse) {
                       support::known_loop(10'000);
                       void* block = worse ? std::calloc(1, 100'000) : std::malloc(100'000);
                       pmc::keep(block);
                       std::free(block);
                   }),
                   "steady-instructions");
}

TEST_CASE("it sees more bytes in one system call") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    std::vector<char> buffer(std::size_t{2} << 20);
    const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    const auto size = [&](bool worse) { return worse ? buffer.size() : 4096; };
    expect_failure(regress([&](bool worse) { pmc::keep(read(zeros, buffer.data(), size(worse))); }),
                   "estimated-cycles");
    expect_failure(regress([&](bool worse) {
                       const iovec pieces[] = {{buffer.data(), 1}, {buffer.data(), size(worse)}};
                       pmc::keep(readv(zeros, pieces, 2));
                   }),
                   "estimated-cycles");
    close(zeros);
}

TEST_CASE("it sees a mutex, at one price whether or not the thread has to wait") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    std::mutex lock;
    const pmc::verdict locked = regress([&](bool worse) {
        for (int turn = 0; turn < 100; ++turn)
            if (worse) const std::lock_guard<std::mutex> held{lock};
    });
    expect_failure(locked, "estimated-cycles");
    CHECK_MENTIONS(part_that_grew(locked), "locked instructions");

    const auto steady_with = [&](bool is_held) {
        std::thread holder;
        std::promise<void> has_locked;
        holder = std::thread{[&] {
            std::unique_lock<std::mutex> held{lock};
            if (!is_held) held.unlock();
            has_locked.set_value();
            usleep(100'000);
        }};
        has_locked.get_future().wait();
        const pmc::counts found = pmc::measure(
            "steady-instructions", [&] { const std::lock_guard<std::mutex> held{lock}; },
            support::on_threads(pmc::threads::calling));
        holder.join();
        return found["steady-instructions"].raw();
    };
    CHECK(steady_with(true) == steady_with(false));
}

TEST_CASE("it sees blocks that are held for longer, or leaked") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    for (const bool frees_at_end : {true, false}) {
        void* blocks[250] = {};
        const auto free_all = [&] {
            for (void*& block : blocks) std::free(std::exchange(block, nullptr));
        };
        const pmc::verdict found = regress([&](bool worse) {
            for (void*& block : blocks) {
                pmc::keep(block = std::malloc(100'000));
                if (!worse) std::free(std::exchange(block, nullptr));
            }
            if (frees_at_end) free_all();
        });
        expect_failure(found, "peak-heap +2%: measured 25000000");
        CHECK_MENTIONS(found.message(), "ok: work: allocated-bytes");
        free_all();
    }
}

TEST_CASE("it sees an fsync after each write, and a sleep") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const int file = open("/dev/null", O_WRONLY);
    expect_failure(regress([&](bool worse) {
                       for (int turn = 0; turn < 10; ++turn)
                           if (write(file, "x", 1) == 1 && worse) fsync(file);
                   }),
                   "system-calls +0: measured 20");
    close(file);
    expect_failure(regress([](bool worse) {
                       support::known_loop(100'000);
                       if (worse) usleep(1);
                   }),
                   "system-calls");
}

/// One worker, which holds the lock while it works.
class pool {
public:
    pool() { post(1, true); }
    pool(const pool&) = delete;
    pool& operator=(const pool&) = delete;
    ~pool() {
        post(stop, false);
        worker_.join();
    }

    void post(std::uint64_t turns, bool awaits) {
        std::unique_lock held{lock};
        turns_ = turns;
        changed_.notify_all();
        changed_.wait(held, [&] { return !awaits || turns_ == 0; });
    }

    std::mutex lock;

private:
    static constexpr std::uint64_t stop = ~std::uint64_t{0};

    void serve() {
        for (std::unique_lock held{lock}; turns_ != stop;) {
            if (turns_ != 0) support::known_loop(std::exchange(turns_, 0));
            changed_.notify_all();
            changed_.wait(held, [&] { return turns_ != 0; });
        }
    }

    std::condition_variable changed_;
    std::uint64_t turns_ = 0;
    std::thread worker_{[this] { serve(); }};
};

TEST_CASE(
    "work in a pool fails it under threads::all, and is unmeasured if no threads are chosen") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    pool workers;
    pmc::measure_options all;
    all.threads = pmc::threads::all;
    for (const bool awaits : {true, false}) {
        const auto more = [&](bool worse) { workers.post(worse ? 400'000 : 100'000, awaits); };
        const auto moved = [&](bool worse) {
            support::known_loop(worse ? 60'000 : 100'000);
            if (worse) workers.post(400'000, awaits);
        };
        expect_failure(regress(more, all), "steady-instructions");
        expect_failure(regress(moved, all), "steady-instructions");
        CHECK(regress(moved).outcome() == outcome::unmeasured);
    }
    const auto contended = [&](bool worse) {
        if (worse) workers.post(1'000'000, false);
        for (int turn = 0; turn < 10'000; ++turn) const std::lock_guard held{workers.lock};
    };
    CHECK(regress(contended).outcome() == outcome::unmeasured);
}

TEST_CASE("where nothing can be counted in software, the default gate says so once") {
    pmc::measure_options options;
    options.step_limit = 0;
    const pmc::verdict found = pmc::check_baseline(
        "work", [] {}, options);
    CHECK(found.outcome() == outcome::unmeasured);
    CHECK_MENTIONS(found.message(), "counting in software");
    CHECK(found.message().rfind("UNMEASURED: work: ") == 0);
}

} // namespace default_gate_test
