// A server whose requests hop over a thread pool. Each request is one pmc::task, so the report
// tells what a request costs wherever its parts ran, and which requests were the slowest.
#include <pmc/pmc.hpp>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace {

class thread_pool {
public:
    explicit thread_pool(std::size_t size) : workers_(size) {
        for (std::thread& worker : workers_) worker = std::thread{[this] { run_jobs(); }};
    }

    /// Waits for every job, and for those that the jobs post.
    ~thread_pool() {
        post({});
        for (std::thread& worker : workers_) worker.join();
    }

    void post(std::function<void()> job) {
        const std::lock_guard hold{lock_};
        if (job)
            jobs_.push_back(std::move(job));
        else
            is_closing_ = true;
        changed_.notify_all();
    }

private:
    void run_jobs() {
        for (;;) {
            std::unique_lock hold{lock_};
            changed_.wait(hold, [this] { return is_closing_ || !jobs_.empty(); });
            if (jobs_.empty()) return;
            const std::function<void()> job = std::move(jobs_.front());
            jobs_.pop_front();
            hold.unlock();
            job();
        }
    }

    std::mutex lock_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> jobs_;
    bool is_closing_ = false;
    std::vector<std::thread> workers_;
};

using rows = std::vector<std::uint_fast32_t>;

rows fetch(std::size_t number) {
    PMC_FUNCTION();
    pmc::add_items(number);
    rows found(number);
    std::generate(found.begin(), found.end(), std::minstd_rand{});
    return found;
}

void rank(rows& found) {
    PMC_FUNCTION();
    pmc::add_items(found.size());
    std::sort(found.begin(), found.end());
}

void handle(thread_pool& pool, std::uint64_t id, const char* kind, std::size_t size) {
    const pmc::task request{kind};
    pool.post([&pool, request, id, size] {
        const auto running = request.run();
        pmc::tag_call(id);
        pool.post([request, found = fetch(size)]() mutable {
            const auto running_again = request.run(); // perhaps on another thread
            rank(found);
        });
    });
}

} // namespace

int main() {
    thread_pool pool{4};
    for (std::uint64_t id = 1; id <= 200; ++id) {
        if (id % 4 == 0)
            handle(pool, id, "search", id == 120 ? 1'000'000 : 5000); // one is far too large
        else
            handle(pool, id, "lookup", 100);
        std::this_thread::sleep_for(std::chrono::microseconds{500});
    }
}
