// What counting adds to a context switch and to a new thread. It prints the CPU time of one, in
// microseconds, under the environment's settings.
//
// usage: switches trip|idle|thread|task
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <thread>

namespace {

/// The median of some rounds. `round` does its work `times` times.
template <class Round>
double microseconds_each(int times, const Round& round) {
    double took[9];
    for (double& each : took) {
        const std::clock_t start = std::clock();
        round(times);
        each = static_cast<double>(std::clock() - start) * 1e6 / CLOCKS_PER_SEC / times;
    }
    std::sort(std::begin(took), std::end(took));
    return took[std::size(took) / 2];
}

void send(int to) {
    if (write(to, "", 1) != 1) std::abort();
}

void receive(int from) {
    char byte = 0;
    if (read(from, &byte, 1) != 1) std::abort();
}

/// Round trips through pipes. Threads that had a scope only once still pay at each switch.
void make_trips(int trips, bool with_scopes) {
    int there[2];
    int back[2];
    if (pipe(there) != 0 || pipe(back) != 0) std::abort();
    std::thread server{[&] {
        for (int trip = 0; trip < trips; ++trip) {
            receive(there[0]);
            if (with_scopes || trip == 0) {
                PMC_SCOPE("serve");
                send(back[1]);
            } else {
                send(back[1]);
            }
        }
    }};
    const auto call = [&] {
        send(there[1]);
        receive(back[0]);
    };
    for (int trip = 0; trip < trips; ++trip) {
        if (with_scopes || trip == 0) {
            PMC_SCOPE("call");
            call();
        } else {
            call();
        }
    }
    server.join();
    for (const int end : {there[0], there[1], back[0], back[1]}) close(end);
}

void start_threads(int threads) {
    for (int thread = 0; thread < threads; ++thread) std::thread{[] { PMC_SCOPE("work"); }}.join();
}

void start_threads_for_tasks(int threads) {
    for (int thread = 0; thread < threads; ++thread) {
        const pmc::task request{"request"};
        std::thread{[request] {
            const auto running = request.run();
            PMC_SCOPE("work");
        }}.join();
    }
}

} // namespace

int main(int count, char** arguments) {
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    const std::string_view shape = count > 1 ? arguments[1] : "trip";
    const auto trips = [&](int times) { make_trips(times, shape == "trip"); };
    std::printf("%.2f\n", shape == "thread" ? microseconds_each(100, start_threads)
                          : shape == "task" ? microseconds_each(100, start_threads_for_tasks)
                                            : microseconds_each(2000, trips));
}
