// What pmc::counted needs of pmc. It does not depend on Google Benchmark.
#pragma once

#include <pmc/detail/base/platform.hpp>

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

/// Counts the events of PMC_EVENTS on one thread of a benchmark.
class loop_meter {
public:
    /// `code` is any function in the benchmark's own module.
    PMC_DETAIL_API loop_meter(int thread, int threads, void (*code)());
    PMC_DETAIL_API ~loop_meter();

    /// Call it just before the loop.
    PMC_DETAIL_API void begin_loop();

    PMC_DETAIL_API void start() noexcept;
    PMC_DETAIL_API void stop() noexcept;

    /// Hands this thread's counts to thread 0. Call it before the barrier that ends the loop.
    PMC_DETAIL_API void publish();

    /// After that barrier: the counters of all threads together, or none except on thread 0.
    [[nodiscard]] PMC_DETAIL_API std::vector<loop_counter> counters() const;

    /// After that barrier: says on stderr where the counters differ from the times.
    PMC_DETAIL_API void remark(const char* file, int line, bool timer_paused_alone);

private:
    std::unique_ptr<detail::loop_counts> counts_; // null with PMC_EVENTS=off
};

} // namespace exported

PMC_DETAIL_API_END
