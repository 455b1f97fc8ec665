// A service that publishes what its scopes cost. Its own timer rewrites a file for Prometheus's
// textfile collector, and logs what happened since the last tick.
//
//   c++ -std=c++17 -O2 -pthread -Iinclude examples/service_metrics.cpp -o service_metrics
//   ./service_metrics /var/lib/prometheus/node-exporter/service.prom
#include <pmc/pmc.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

std::vector<unsigned> load_scores(std::mt19937& random) {
    PMC_FUNCTION();
    std::vector<unsigned> scores(1000 + random() % 20000);
    for (unsigned& score : scores) score = static_cast<unsigned>(random());
    return scores;
}

void handle_request(std::mt19937& random) {
    PMC_FUNCTION();
    std::vector<unsigned> scores = load_scores(random);
    PMC_SCOPE("rank");
    std::sort(scores.begin(), scores.end());
    pmc::keep(scores);
}

} // namespace

int main(int count, char** arguments) {
    using std::chrono::milliseconds;
    const std::string destination =
        std::string{"prometheus:"} + (count > 1 ? arguments[1] : "service.prom");

    std::atomic<bool> stopping{false};
    std::thread worker{[&] {
        std::mt19937 random{std::random_device{}()};
        while (!stopping) {
            handle_request(random);
            std::this_thread::sleep_for(milliseconds{1});
        }
    }};

    bool published = true;
    pmc::profile earlier;
    for (int tick = 1; tick <= 4 && published; ++tick) {
        std::this_thread::sleep_for(milliseconds{250}); // a real service takes about 15 s
        const pmc::profile now = pmc::snapshot();

        // Prometheus wants the running totals, and works out rates itself.
        published = pmc::write_report(now, destination);

        const pmc::scope_counts requests = (now - earlier).at({"handle_request"});
        std::printf("tick %d: %llu requests", tick,
                    static_cast<unsigned long long>(requests.calls));
        if (const auto nanoseconds = requests.total["task-clock"].value())
            std::printf(", %.1f ms on the CPU", static_cast<double>(*nanoseconds) / 1e6);
        std::printf("\n");
        earlier = now;
    }

    stopping = true;
    worker.join();
    return published ? 0 : 1;
}
