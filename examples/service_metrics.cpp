// A service that publishes what its scopes cost. At each interval pmc rewrites a file for
// Prometheus's textfile collector, and logs a table of that interval. The variables PMC_OUTPUT,
// PMC_REPORT_EVERY and PMC_LABELS would do the same with no code.
//
//   c++ -std=c++17 -O2 -pthread -Iinclude examples/service_metrics.cpp -o service_metrics
//   ./service_metrics /var/lib/prometheus/node-exporter/service.prom
#include <pmc/pmc.hpp>

#include <algorithm>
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
    pmc::options options;
    options.output =
        std::string{"stderr,prometheus:"} + (count > 1 ? arguments[1] : "service.prom");
    options.report_every = "250ms"; // a real service takes about 15s
    options.labels = "app=ranker";
    pmc::configure(options);

    std::mt19937 random{std::random_device{}()};
    for (int request = 0; request < 400; ++request) {
        handle_request(random);
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }

    // A health check can read the same figures.
    const pmc::scope_counts requests = pmc::snapshot().at({"handle_request"});
    if (const auto nanoseconds = requests.percentile("wall-time", 99))
        std::printf("p99 of a request: %.2f ms\n", static_cast<double>(*nanoseconds) / 1e6);
}
