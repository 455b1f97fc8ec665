// A thread that keeps taking the CPU away.
#pragma once

#include <sys/prctl.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <random>
#include <thread>

namespace support {

/// Wakes in bursts, so that a switch also falls into pmc's catching up with the one before.
class rival {
public:
    explicit rival(std::chrono::nanoseconds longest_rest = std::chrono::microseconds{200})
        : longest_rest_(static_cast<unsigned>(longest_rest.count())) {}
    rival(const rival&) = delete;
    rival& operator=(const rival&) = delete;
    ~rival() {
        done_ = true;
        thread_.join();
    }

private:
    void run() const {
        prctl(PR_SET_TIMERSLACK, 1);
        std::minstd_rand random{1};
        for (unsigned turn = 0; !done_; ++turn) {
            const unsigned longest = turn % 4 == 0 ? longest_rest_ : 14'000;
            const timespec time{0, static_cast<long>(2000 + random() % longest)};
            nanosleep(&time, nullptr);
        }
    }

    unsigned longest_rest_;
    std::atomic<bool> done_{false};
    std::thread thread_{[this] { run(); }};
};

} // namespace support
