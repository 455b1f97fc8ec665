// What an empty scope costs, and whether that changes with threads, paths and siblings.
#include <pmc/detail/os/clock.hpp>
#include <pmc/detail/os/threads.hpp>
#include <pmc/pmc.hpp>

#include <benchmark/benchmark.h>

namespace {

void count_scopes(const char* events, const char* read = "") {
    pmc::options options;
    options.events = events;
    options.read = read;
    options.output = "none";
    pmc::configure(options);
    pmc::reset();
}

void with_defaults(const benchmark::State&) { count_scopes(""); }
void with_scopes_off(const benchmark::State&) { count_scopes("off"); }
void with_fallback(const benchmark::State&) { count_scopes("task-clock,page-faults", "syscall"); }

void empty_scope(benchmark::State& state) {
    { PMC_SCOPE("set-up"); }
    for ([[maybe_unused]] auto turn : state) PMC_SCOPE("empty");
}
BENCHMARK(empty_scope)->Name("scope")->Setup(with_defaults);
BENCHMARK(empty_scope)->Name("scope, 2 threads")->Setup(with_defaults)->Threads(2);
BENCHMARK(empty_scope)->Name("scope, off")->Setup(with_scopes_off);
BENCHMARK(empty_scope)->Name("scope, fallback")->Setup(with_fallback);

/// What no scope can do without.
void own_clock_pair(benchmark::State& state) {
    const pmc::detail::wall_clock clock;
    for ([[maybe_unused]] auto turn : state)
        benchmark::DoNotOptimize(clock.ticks() - clock.ticks());
}
BENCHMARK(own_clock_pair)->Name("two reads of pmc's clock");

[[gnu::noinline]] void recurse(int levels) {
    PMC_FUNCTION();
    if (levels > 1) recurse(levels - 1);
}

void recursive_scope(benchmark::State& state) {
    constexpr int levels = 4;
    recurse(levels);
    while (state.KeepRunningBatch(levels)) recurse(levels);
}
BENCHMARK(recursive_scope)->Name("scope, recursive")->Setup(with_defaults);

void nested_scopes(benchmark::State& state) {
    { PMC_SCOPE("set-up"); }
    while (state.KeepRunningBatch(2)) {
        PMC_SCOPE("outer");
        PMC_SCOPE("inner");
    }
}
BENCHMARK(nested_scopes)->Name("scope, one of two nested")->Setup(with_defaults);

/// In a function of its own, which has to find the countdown each time.
[[gnu::noinline]] void short_function() { PMC_SCOPE_EVERY("short", 200); }

void rarely_measured(benchmark::State& state) {
    { PMC_SCOPE("set-up"); }
    for ([[maybe_unused]] auto turn : state) short_function();
}
BENCHMARK(rarely_measured)->Name("scope, every 200")->Setup(with_defaults);

void stretch(benchmark::State& state) {
    const pmc::task task{"request"};
    for ([[maybe_unused]] auto turn : state) const auto running = task.run();
}
BENCHMARK(stretch)->Name("stretch of a task")->Setup(with_defaults);

void named_scope(benchmark::State& state) {
    const std::string name = "run-time name";
    { PMC_SCOPE("set-up"); }
    for ([[maybe_unused]] auto turn : state) const pmc::scope guard{name};
}
BENCHMARK(named_scope)->Name("scope, run-time name")->Setup(with_defaults);

/// Visits parents x children paths in turn. The sites are what as many macros would make.
template <std::size_t Parents, std::size_t Children>
void many_paths(benchmark::State& state) {
    std::vector<std::string> names(Parents + Children);
    std::vector<pmc::detail::site> sites(names.size());
    for (std::size_t at = 0; at < names.size(); ++at) {
        names[at] = std::to_string(at);
        sites[at] = {PMC_DETAIL_NEEDS_SLOW_PATH, names[at].data(),
                     names[at].size(),           "",
                     PMC_DETAIL_NAMED_BY_TEXT,   1};
    }
    const auto visit_all = [&] {
        for (std::size_t parent = 0; parent < Parents; ++parent) {
            const pmc::scope outer{&sites[parent], {PMC_DETAIL_FRAME()}};
            for (std::size_t child = 0; child < Children; ++child)
                const pmc::scope inner{&sites[Parents + child], {PMC_DETAIL_FRAME()}};
        }
    };
    for (int turn = 0; turn < 300; ++turn) visit_all(); // each path sees its range of values
    while (state.KeepRunningBatch(Parents * (Children + 1))) visit_all();
}
BENCHMARK(many_paths<1, 9>)->Name("10 paths")->Setup(with_defaults);
BENCHMARK(many_paths<1000, 9>)->Name("10,000 paths")->Setup(with_defaults);
BENCHMARK(many_paths<1, 1>)->Name("1 sibling")->Setup(with_defaults);
BENCHMARK(many_paths<1, 100>)->Name("100 siblings")->Setup(with_defaults);

template <class... Events>
void read_pair(benchmark::State& state) {
    const pmc::group<Events...> group;
    for ([[maybe_unused]] auto turn : state) {
        const auto start = group.read();
        const auto counts = group.read() - start;
        (pmc::keep(counts.template get<Events>().value()), ...);
    }
}
BENCHMARK(read_pair<pmc::task_clock, pmc::page_faults>)->Name("group pair")->Setup(with_scopes_off);

void hardware_pair(benchmark::State& state) {
    const pmc::group<pmc::instructions, pmc::cycles> group;
    const auto start = group.read();
    if ((group.read() - start).get<pmc::cycles>().source() != pmc::source::user_page)
        return state.SkipWithError("no user page");
    read_pair<pmc::instructions, pmc::cycles>(state);
}
BENCHMARK(hardware_pair)->Name("group pair, hardware")->Setup(with_scopes_off);

void page_faults(benchmark::State& state) {
    constexpr std::size_t pages = 256;
    const std::size_t step = pmc::detail::page_size();
    auto* memory = static_cast<char*>(pmc::detail::map_memory(pages * step));
    { PMC_SCOPE("opens the ring"); }
    while (state.KeepRunningBatch(pages)) {
        for (std::size_t page = 0; page < pages; ++page)
            static_cast<volatile char*>(memory)[page * step] = 1;
        state.PauseTiming();
        madvise(memory, pages * step, MADV_DONTNEED);
        state.ResumeTiming();
    }
    pmc::detail::unmap_memory(memory, pages * step);
}
BENCHMARK(page_faults)->Name("page fault")->Setup(with_scopes_off);
BENCHMARK(page_faults)->Name("page fault, ring")->Setup(with_defaults);

} // namespace
