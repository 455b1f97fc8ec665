// pmc::check_baseline: one call against what it cost before.
#pragma once

#include <pmc/detail/check/baseline/comparison.hpp>
#include <pmc/detail/check/budget.hpp>

PMC_DETAIL_BEGIN

inline scratch_string identity_of(std::string_view name, const limit& term, const event& counted,
                                  const char* build, source from, std::string_view unit = {}) {
    const std::string key = baseline_key(build, &counted, from, true);
    return scratch_concat(
        {escape_field(name), identity_suffix(scratch_concat({event_field(term.name), unit}), key)});
}

/// Shared pointers and their like cost more once a process has started a thread, so the steady
/// events would depend on whether an earlier test had. This starts one, which ends at once.
inline void become_multithreaded() noexcept {
#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
    static bool is_done = false;
    if (exchange(is_done, true)) return;
    sigset_t all; // it must take none of the host's signals
    sigset_t earlier;
    sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &earlier);
    pthread_t thread{};
    const int error = ::pthread_create(
        &thread, nullptr, [](void* none) { return none; }, nullptr);
    ::pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
    if (error == 0) ::pthread_join(thread, nullptr);
#endif
}

/// Measures a call, and then judges it. All but run() must be called under an uncounted_work.
class baseline_check {
public:
    /// It refers to `allowances`.
    baseline_check(std::string_view name, std::string_view allowances, const char* build,
                   std::optional<u64> step_limit)
        : allowances_(resolve_limits(allowances, limit_kind::allowance)), build_(build) {
        if (name.empty()) allowances_.error = concat({"a baseline entry needs a name"});
        if (name.size() > max_limits_size)
            allowances_.error = concat({"the name is longer than ", max_limits_size, " bytes"});
        if (!allowances_.error.empty()) return;
        const software_event_set counting_instructions =
            set_of(software_event::steady_instructions, software_event::estimated_cycles);
        if ((software_events_in(allowances_.events) & counting_instructions) != 0)
            become_multithreaded();
        steps_ =
            steps_needed(allowances_, step_limit, [&](const limit& term, const event& counted) {
                return ceiling_of(identity_of(name, term, counted, build, source::step), term);
            });
    }

    void run(const subject& what, const measure_options& options) {
        if (allowances_.error.empty())
            result_ = measure_subject(allowances_.events, what, options, steps_);
        else
            run_unmeasured(what, options);
    }

    [[nodiscard]] const measured& result() const noexcept { return result_; }

    /// `test` is the gated test, if it is one. With `iterations`, the figures are for one of them.
    void judge(findings& out, std::string_view name, const void* test = nullptr,
               u64 iterations = 0) const {
        if (!allowances_.error.empty()) {
            store(partial_run_cause, "a check's name or allowances are wrong");
            return out.add(outcome::fail, {allowances_.error});
        }
        // Also when the figures will pass, so that comparing allocates as recording does.
        const function_counts functions{result_.by_address, result_.callable};
        figure_list figures;
        figures.reserve(allowances_.limits.size());
        for (const limit& term : allowances_.limits) {
            const size_t at = event_of(term, *result_.least.list);
            baseline_figure& found = figures.emplace_back(figure_of(at));
            out.note_missing(result_.least.values[at]);
            found.allowance = &term;
            found.test = test;
            const bool is_divided =
                iterations != 0 && !is_event(*found.counted, software_event::peak_heap);
            const auto divisor = static_cast<double>(is_divided ? iterations : 1);
            found.unit = is_divided ? " per iteration" : "";
            found.identity =
                identity_of(name, term, *found.counted, build_, found.from, found.unit);
            // What threads hold together depends on how they happen to overlap.
            if (result_.peak_of_one_thread && found.is_exact() &&
                is_event(*found.counted, software_event::peak_heap)) {
                found.value = static_cast<double>(*result_.peak_of_one_thread);
                found.unit = " of one thread";
            }
            found.functions = functions.of(*found.counted, found.value);
            found.value /= divisor;
            for (function_cost& function : found.functions) function.count /= divisor;
            if (!is_event(*found.counted, software_event::estimated_cycles)) continue;
            for (size_t part = 0; part < cycle_part_count; ++part)
                if (const u64 cycles = result_.parts.of[part])
                    found.parts.push_back(
                        {cycle_part_names[part], static_cast<double>(cycles) / divisor});
        }
        apply_baseline(out, figures, {});
    }

private:
    /// The most that passes, if a stepped entry is to be compared.
    static double ceiling_of(std::string_view identity, const limit& term) {
        const baseline_settings settings;
        const write_guard keep_host_safe;
        const locked_state<baselines_in_use> baselines;
        baseline_file& file = baselines->at(settings.path()).figures;
        if (settings.update != baseline_update::none || !file.refresh().empty()) return no_ceiling;
        const baseline_entry* entry = file.content().find(identity);
        baseline_figure planned;
        planned.allowance = &term;
        return entry == nullptr ? no_ceiling : planned.ceiling(entry->value);
    }

    [[nodiscard]] baseline_figure figure_of(size_t at) const {
        const count& value = result_.least.values[at];
        baseline_figure found;
        found.counted = &result_.least.list->events[at];
        found.call = &result_;
        found.from = value.source();
        found.never_moved = data_of(value).never_moved;
        if (value.quality() == quality::exact) {
            found.value = static_cast<double>(value.raw());
            return found;
        }
        found.missing = explain_inexact(value);
        if (found.is_plain_instructions() && result_.at_least != 0) {
            found.value = static_cast<double>(result_.at_least);
            found.from = source::step;
        }
        return found;
    }

    resolved_limits allowances_;
    const char* build_;
    u64 steps_ = 0;
    measured result_{};
};

inline verdict check_against_baseline(std::string_view name, std::string_view allowances,
                                      const subject& what, const measure_options& options,
                                      const char* build) {
    std::optional<baseline_check> check;
    {
        const uncounted_work uncounted;
        check.emplace(name, allowances, build, options.step_limit);
    }
    check->run(what, options);
    const uncounted_work uncounted;
    findings found;
    check->judge(found, name);
    check.reset();
    return found.finish();
}

PMC_DETAIL_END
