// Threads that work beside a check, or for it.
#pragma once

#include <pmc/check.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace support {

inline pmc::measure_options on_threads(pmc::threads chosen) {
    pmc::measure_options options;
    options.threads = chosen;
    return options;
}

/// A thread that does `turn` over and over while this lives.
class neighbour {
public:
    explicit neighbour(std::function<void()> turn)
        : thread_([this, turn = std::move(turn)] {
              for (; !done_; running_ = true) turn();
          }) {
        while (!running_) std::this_thread::yield();
    }
    ~neighbour() {
        done_ = true;
        thread_.join();
    }

private:
    std::atomic<bool> running_{false};
    std::atomic<bool> done_{false};
    std::thread thread_;
};

/// A pool of one thread. With a `timeout` other than 0, it also wakes that often by itself.
class worker {
public:
    explicit worker(std::chrono::milliseconds timeout = {}) : timeout_(timeout) {}
    ~worker() {
        post([this] { done_ = true; });
        thread_.join();
    }

    void post(std::function<void()> job) {
        wait();
        const std::lock_guard held{lock_};
        job_ = std::move(job);
        changed_.notify_all();
    }

    void wait() {
        std::unique_lock held{lock_};
        changed_.wait(held, [&] { return !job_; });
    }

    void run(std::function<void()> job) {
        post(std::move(job));
        wait();
    }

private:
    void serve() {
        for (std::unique_lock held{lock_}; !done_;) {
            if (job_) {
                job_();
                job_ = nullptr;
                changed_.notify_all();
            } else if (timeout_.count() == 0) {
                changed_.wait(held);
            } else {
                changed_.wait_for(held, timeout_);
            }
        }
    }

    std::chrono::milliseconds timeout_;
    std::mutex lock_;
    std::condition_variable changed_;
    std::function<void()> job_;
    bool done_ = false;
    std::thread thread_{[this] { serve(); }};
};

} // namespace support
