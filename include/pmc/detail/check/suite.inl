// The bodies for suite.hpp.
#pragma once

#include <pmc/check.hpp>
#include <pmc/detail/check/baseline/call.hpp>
#include <pmc/detail/check/suite.hpp>

#if PMC_DETAIL_HAS_PERF()
#include <fnmatch.h>

#include <cwchar>
#endif

PMC_DETAIL_BEGIN

inline bool name_matches(std::string_view pattern, const std::string& name) {
#if PMC_DETAIL_HAS_PERF()
    if (::fnmatch(scratch_string{pattern}.c_str(), name.c_str(), FNM_NOESCAPE) == 0) return true;
#endif
    return pattern == name; // it may have brackets of its own
}

/// GoogleTest's own filters have colons between their patterns.
inline bool any_matches(std::string_view patterns, const std::string& name) {
    bool matches = name_matches(trim(patterns), name);
    while (!matches && !patterns.empty())
        matches = name_matches(trim(take_until(patterns, ':')), name);
    return matches;
}

/// `filter` has patterns between commas, and one that starts with - leaves tests out.
inline bool passes_filter(std::string_view filter, const std::string& name) {
    if (name_matches(trim(filter), name)) return true; // a name may have commas and dashes
    std::optional<bool> is_chosen;
    while (!filter.empty()) {
        std::string_view patterns = trim(take_until(filter, ','));
        if (patterns.empty()) continue;
        const bool leaves_out = take_prefix(patterns, "-");
        // GoogleTest's names have no dash, so in its "Parser.*-*Slow" one starts the exceptions.
        const bool is_googletests = has_any(name, ".") && !has_any(name, "- ");
        std::string_view exceptions;
        if (!leaves_out && is_googletests && !has_any(patterns, "[")) {
            exceptions = patterns;
            patterns = take_until(exceptions, '-');
        }
        const bool matches = any_matches(patterns, name) && !any_matches(exceptions, name);
        if (matches && leaves_out) return false;
        if (!leaves_out) is_chosen = matches || is_chosen.value_or(false);
    }
    return is_chosen.value_or(true);
}

inline std::string_view gate_filter() noexcept { return unquote(setting_view("PMC_GATE_FILTER")); }

inline bool has_filter_chosen = false;

/// It is no failure, since the filter may be meant for another program that shares the environment.
inline void warn_of_empty_choice() noexcept {
    if (load(has_filter_chosen) || current_process_id() != program_start.process) return;
    runs_within_memory([] {
        print_warning(scratch_concat(
            {"PMC_GATE_FILTER='", gate_filter(),
             ("' chooses no test of this program, so nothing was gated. It takes patterns between "
              "commas, each for a whole name in its exact case, as in 'Parser.*,-*Slow'")}));
    });
}

/// What printing costs depends on whether stdout is a terminal, and on what was printed before. So
/// each test finds it empty and line-buffered, with which a crash loses no output.
inline void reset_stdout() noexcept {
#if PMC_DETAIL_HAS_PERF()
    constexpr size_t size = 4096;
    static char* buffer = nullptr; // stdout may outlive this module's variables
    const write_guard keep_host_safe;
    ::flockfile(stdout);
    if (buffer == nullptr) buffer = static_cast<char*>(std::malloc(size));
    (void)std::fflush(stdout);
    if (std::fwide(stdout, 0) <= 0 && std::setvbuf(stdout, buffer, _IOLBF, size) == 0) {
#if defined(__GLIBC__)
        ::__overflow(stdout, EOF); // writes nothing, but sets the stream up as a first write would
#endif
    }
    ::funlockfile(stdout);
#endif
}

struct gate_rule {
    std::string pattern;
    std::optional<pmc::threads> threads;
    const gate_rule* older;
};

/// The newest. They are never freed, so any thread may read them.
inline const gate_rule* gate_rules = nullptr;

/// Whether the test is gated. The newest rule that matches decides.
inline bool apply_rules(const std::string& name, measure_options& options) {
    for (const gate_rule* rule = load_acquire(gate_rules); rule != nullptr; rule = rule->older)
        if (name_matches(rule->pattern, name)) return (options.threads = rule->threads).has_value();
    return true;
}

/// For each list of symbols' beginnings, the functions that have them.
struct reporting_functions {
    std::map<std::string_view, std::vector<u64>> starts;

    const std::vector<u64>& of(std::string_view prefixes) {
        const auto [found, is_new] = starts.try_emplace(prefixes);
        if (!is_new || prefixes.empty()) return found->second;
        const locked_state<known_symbols> known;
        for (const code_module& module : loaded_modules()) {
            const symbol_table& table = known->tables.table_of(module);
            for (const function_symbol& function : table.functions())
                if (starts_with_any(table.name_of(function), prefixes))
                    found->second.push_back(module.bias.value_or(0) + function.start);
        }
        return found->second;
    }

private:
    /// A function's cold part is jumped to, and so is no function here.
    static bool starts_with_any(std::string_view symbol, std::string_view prefixes) noexcept {
        if (symbol.substr(0, 4) != prefixes.substr(0, 4) ||
            symbol.find(".cold") != std::string_view::npos)
            return false;
        while (!prefixes.empty())
            if (symbol.rfind(take_until(prefixes, ' '), 0) == 0) return true;
        return false;
    }
};

struct gated_check {
    explicit gated_check(const exported::gated_test& test)
        : name(test.name), build(concat({test.build, " gated"})), identity(test.identity),
          allowances(yes_or_no(unquote(setting_view("PMC_GATE")))
                         ? default_allowances
                         : unquote(setting_view("PMC_GATE"))),
          check(name, allowances, build.c_str(), std::nullopt) {
        const locked_state<reporting_functions> known;
        link.ignored = &known->of(test.reporting);
    }

    std::string name;
    std::string build; // with a key of their own, a run without the gate prunes no gated entries
    const void* identity;
    std::string allowances;
    measure_options options;
    baseline_check check;
    gate_link link;
    bool is_benchmark = false;
    bool is_judged = false;
};

PMC_DETAIL_END

PMC_DETAIL_API_BEGIN

namespace exported {

PMC_DETAIL_API bool is_gate_on() noexcept {
    if (detail::yes_or_no(detail::unquote(detail::setting_view("PMC_GATE"))).value_or(true))
        return true;
    // If PMC_GATE itself is misspelt, there may be no check to say so.
    detail::runs_within_memory(detail::warn_of_misspelt_variables);
    return false;
}

PMC_DETAIL_API bool set_gate_rule(const char* pattern, std::optional<threads> chosen) {
    auto* rule = new detail::gate_rule{pattern, chosen, nullptr};
    do rule->older = detail::load_acquire(detail::gate_rules);
    while (!detail::replace_if(detail::gate_rules, rule->older, rule));
    return true;
}

PMC_DETAIL_API void note_partial_run(partial_run cause) noexcept {
    constexpr const char* causes[] = {"a filter or sharding left tests out, as under ctest",
                                      "PMC_GATE_FILTER left tests out", "a test failed"};
    detail::store(detail::partial_run_cause, causes[static_cast<std::size_t>(cause)]);
}

PMC_DETAIL_API void note_test(const std::string& name) {
    if (detail::load(detail::has_filter_chosen) || !is_gate_on()) return;
    static bool will_warn = false;
    if (detail::passes_filter(detail::gate_filter(), name))
        detail::store(detail::has_filter_chosen, true);
    else if (!detail::exchange(will_warn, true))
        (void)std::atexit(detail::warn_of_empty_choice);
}

PMC_DETAIL_API void spare_test(const std::string& name) noexcept {
    if (!is_gate_on()) return;
    detail::runs_within_memory([&] {
        const std::string field = detail::escape_field(name);
        const detail::locked_state<detail::baselines_in_use> baselines;
        baselines->at(detail::baseline_settings{}.path()).spare(field);
    });
}

PMC_DETAIL_API bool has_option(const char* names) {
    const detail::errno_guard keep_errno;
    detail::scratch_string line;
    detail::read_file_start("/proc/self/cmdline", std::size_t{8} << 20, line);
    for (std::string_view arguments = line; !arguments.empty();) {
        std::string_view argument = detail::take_until(arguments, '\0');
        if (!detail::take_prefix(argument, "--") && !detail::take_prefix(argument, "-")) continue;
        if (detail::is_among(detail::take_until(argument, '='), names)) return true;
    }
    return false;
}

gated_run::gated_run(const gated_test& test) {
    if (!is_gate_on() || detail::running_gate != nullptr) return;
    const detail::uncounted_work uncounted;
    const std::string name{test.name};
    note_test(name);
    measure_options options;
    options.threads = test.threads;
    if (!detail::apply_rules(name, options)) return;
    if (!detail::passes_filter(detail::gate_filter(), name)) {
        note_partial_run(partial_run::gate_filtered);
        return;
    }
    check_ = std::make_unique<detail::gated_check>(test);
    check_->options = options;
    detail::reset_stdout();
}

gated_run::~gated_run() {
    if (check_ && !check_->is_judged) spare_test(check_->name);
}

void gated_run::run(const subject& body) {
    if (!check_) return body.call_work(body.work);
    const detail::gate_change inside{&check_->link};
    check_->check.run(body, check_->options);
}

void gated_run::run_benchmark(const subject& body) {
    if (check_) check_->is_benchmark = true;
    const auto loops_only = [&] {
        const detail::gate_pause outside_loops{check_ ? &check_->link : nullptr};
        body.call_work(body.work);
    };
    run(detail::subject_of(loops_only));
}

std::optional<verdict> gated_run::judge(std::string_view part) {
    const detail::uncounted_work uncounted;
    measure_options unused; // a rule may have been set inside the test
    if (!check_ || !detail::apply_rules(check_->name, unused)) return std::nullopt;
    const detail::gate_link& link = check_->link;
    if (check_->is_benchmark && link.iterations == 0) return std::nullopt;
    const std::string name = detail::concat({check_->name, part});
    detail::findings found;
    if (link.has_paused_timer_alone) {
        found.add(outcome::unmeasured, {name, ": ", detail::timer_paused_alone});
        found.forbid_skipping();
    } else {
        check_->is_judged = true;
        check_->check.judge(found, name, check_->identity, link.iterations);
    }
    if (!found.may_be_skipped())
        found.note({"Under PMC_GATE, PMC_GATE_THREADS(\"", check_->name,
                    "\", pmc::threads::all) chooses a test's threads, and PMC_GATE_OFF(\"",
                    check_->name, "\") leaves it out."});
    return found.finish();
}

std::vector<loop_counter> gated_run::counters() const {
    std::vector<loop_counter> all;
    if (!check_ || !check_->is_judged) return all;
    const detail::counts_data& counted = check_->check.result().least;
    for (std::size_t at = 0; at < counted.values.size(); ++at) {
        const detail::event& each = counted.list->events[at];
        if (counted.values[at].value() && !detail::counts_time(each))
            all.push_back({each.name, static_cast<double>(counted.values[at].raw()),
                           !detail::is_event(each, detail::software_event::peak_heap)});
    }
    return all;
}

} // namespace exported

PMC_DETAIL_API_END
