// pmc::measure: the counts of one call. Programs include <pmc/check.hpp> for it.
#pragma once

#include <pmc/counts.hpp>
#include <pmc/detail/check/measure/subject.hpp>

#include <functional>
#include <optional>

PMC_DETAIL_API_BEGIN

/// Whose work a call's counts cover.
enum class threads : std::uint8_t {
    calling, ///< the calling thread's, whatever other threads do
    all,     ///< that of every thread of the process, while the call lasts
};

/// How measure(), check() and check_baseline() run their callable.
struct measure_options {
    /// Unmeasured runs before the first measured one. One takes lazy binding and first-use costs.
    unsigned warm_up = 0;
    /// Measured runs, at least one. Each event keeps its minimum.
    unsigned repeats = 1;
    /// Runs before every run of either kind, and is not measured.
    std::function<void()> set_up;
    /// The most instructions to count in software in one run. 0 never counts in software. If it
    /// is not set, only single-stepping has a limit, of 5 million.
    std::optional<std::uint64_t> step_limit;
    /// If it is not set, the calling thread and the threads that the callable starts are counted,
    /// and there are no counts if any other thread did work meanwhile.
    std::optional<pmc::threads> threads = std::nullopt;
};

/// The least count of each event over the measured runs.
class measurement : public counts {
public:
    PMC_DETAIL_HIDDEN measurement(detail::counts_data least, std::vector<count> most) noexcept
        : counts(std::move(least)), most_(std::move(most)) {}

    /// The greatest count less the least. Empty unless the event was exact in every run.
    [[nodiscard]] PMC_DETAIL_API std::optional<std::uint64_t> spread(std::string_view name) const;

private:
    std::vector<count> most_;
};

namespace exported {
PMC_DETAIL_API measurement measure(std::string_view events, const subject& what,
                                   const measure_options& options);
} // namespace exported

/// Runs `work` on this thread, once unless the options say otherwise, and counts it without pmc's
/// own cost. `events` is what `perf stat -e` takes. An exception from `work` passes through.
template <class Callable>
[[nodiscard]] measurement measure(std::string_view events, Callable&& work,
                                  const measure_options& options = {}) {
    return exported::measure(events, detail::subject_of(work), options);
}

PMC_DETAIL_API_END
