// What pmc::counted needs of pmc. It does not depend on Google Benchmark.
#pragma once

#include <pmc/measure.hpp>

#include <memory>
#include <string>
#include <vector>

PMC_DETAIL_BEGIN
class loop_counts;
PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

namespace exported {

struct loop_counter {
    std::string name;
    double value;
    bool is_total; // over all iterations, unlike a metric
};

struct loop_end {
    const char* file = "";
    int line = 0;
    std::uint64_t iterations = 0;
    bool timer_paused_alone = false;
};

/// Counts the events of PMC_EVENTS on one thread of a benchmark. Under PMC_GATE it counts nothing
/// itself, and starts and stops the gate's count.
class loop_meter {
public:
    /// `code` is any function in the benchmark's own module.
    PMC_DETAIL_API loop_meter(int thread, int threads, void (*code)(),
                              std::optional<pmc::threads> chosen = std::nullopt);
    PMC_DETAIL_API ~loop_meter();

    /// Call it just before the loop.
    PMC_DETAIL_API void begin_loop();

    PMC_DETAIL_API void start() noexcept;
    PMC_DETAIL_API void stop() noexcept;

    /// Hands this thread's counts to thread 0. If there are several, call it before the barrier
    /// that ends the loop.
    PMC_DETAIL_API void publish(const loop_end& end = {});

    /// After that barrier: the counters of all threads together, or none except on thread 0.
    [[nodiscard]] PMC_DETAIL_API std::vector<loop_counter> counters() const;

private:
    std::unique_ptr<detail::loop_counts> counts_; // null with PMC_EVENTS=off, and under the gate
};

} // namespace exported

PMC_DETAIL_API_END
