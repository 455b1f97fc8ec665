// A thread that keeps taking the CPU away.
#pragma once

#include <sys/prctl.h>

#include <atomic>
#include <ctime>
#include <random>
#include <thread>

namespace support {

/// Wakes in bursts, so that a switch also falls into pmc's catching up with the one before.
class rival {
public:
    rival() = default;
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
            const unsigned longest = turn % 4 == 0 ? 200'000 : 14'000;
            const timespec time{0, static_cast<long>(2000 + random() % longest)};
            nanosleep(&time, nullptr);
        }
    }

    std::atomic<bool> done_{false};
    std::thread thread_{[this] { run(); }};
};

} // namespace support
