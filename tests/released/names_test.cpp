// Uses every name that release 0.1.0 documented, as its manual did. Programs written against that
// release must keep compiling and working, so nothing here may be changed to suit the library.
// tests/adapters does the same for the adapters.
#include <pmc/check.hpp>
#include <pmc/group.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>
#include <pmc/scope.hpp>

#include <support/loads.hpp>
#include <support/machine.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

namespace {

constexpr std::size_t pages = 100;

void touch_pages() { support::fresh_pages{pages}.touch(pages); }

bool is_about_the_pages(const pmc::count& faults) {
    const std::optional<std::uint64_t> value = faults.value();
    return value && *value >= pages && *value < pages + pages / 2;
}

template <class... Events>
constexpr bool are_events = (std::is_default_constructible_v<pmc::group<Events>> && ...);

using namespace pmc; // for the lists of events
static_assert(are_events<cycles, cpu_cycles, instructions, cache_references, cache_misses, branches,
                         branch_instructions, branch_misses, bus_cycles, stalled_cycles_frontend,
                         stalled_cycles_backend, ref_cycles, raw<0x1a8>>);
static_assert(are_events<wall_time, cpu_clock, task_clock, page_faults, faults, context_switches,
                         cs, cpu_migrations, migrations, minor_faults, major_faults,
                         alignment_faults, emulation_faults, cgroup_switches>);
static_assert(
    are_events<L1_dcache_loads, L1_dcache_load_misses, L1_dcache_stores, L1_dcache_store_misses,
               L1_dcache_prefetches, L1_dcache_prefetch_misses, L1_icache_loads,
               L1_icache_load_misses, L1_icache_prefetches, L1_icache_prefetch_misses, LLC_loads,
               LLC_load_misses, LLC_stores, LLC_store_misses, LLC_prefetches, LLC_prefetch_misses,
               dTLB_loads, dTLB_load_misses, dTLB_stores, dTLB_store_misses, dTLB_prefetches,
               dTLB_prefetch_misses, iTLB_loads, iTLB_load_misses, branch_loads, branch_load_misses,
               node_loads, node_load_misses, node_stores, node_store_misses, node_prefetches,
               node_prefetch_misses>);

void handle(const std::string& kind) {
    PMC_FUNCTION();
    {
        PMC_SCOPE("parse");
        touch_pages();
    }
    const pmc::scope guard{kind};
    const pmc::scope from_pointer{kind.c_str() + 1};
    const pmc::scope from_view{std::string_view{kind}.substr(2)};
}

} // namespace

TEST_CASE("released: groups and counts") {
    const pmc::group<pmc::page_faults, pmc::instructions> group;
    auto before = group.read();
    touch_pages();
    const pmc::count n = (group.read() - before).get<pmc::page_faults>();
    before = group.read();

    CHECK(is_about_the_pages(n));
    CHECK(n.quality() == pmc::quality::exact);
    CHECK(n.reason() == std::string{});
    CHECK(n.coverage() == 1.0);
    CHECK(n.raw() == n.value());
    CHECK((n.source() == pmc::source::ring || n.source() == pmc::source::read ||
           n.source() == pmc::source::rusage));
}

TEST_CASE("released: the names of qualities and sources") {
    std::string all;
    for (const pmc::quality each : {quality::exact, quality::scaled, quality::unknown_coverage,
                                    quality::not_counted, quality::unavailable})
        all += std::string{pmc::to_string(each)} + ' ';
    for (const pmc::source each : {source::user_page, source::ring, source::read, source::rusage,
                                   source::clock, source::step})
        all += std::string{pmc::to_string(each)} + ' ';
    CHECK(all == "exact scaled unknown_coverage not_counted unavailable "
                 "user-page ring read rusage clock step ");
}

TEST_CASE("released: event sets and targets") {
    pmc::event_set events{"page-faults,task-clock"};
    const auto start = events.read();
    touch_pages();
    const pmc::counts c = events.read() - start;

    CHECK(is_about_the_pages(c["faults"]));
    CHECK(c.names() == std::vector<std::string>{"page-faults", "task-clock", "wall-time"});
    const std::optional<double> utilization = c.metric("cpu-utilization");
    CHECK(utilization > 0.0);
    CHECK(c.in_units("page-faults") >= double{pages});

    for (const pmc::target whom : {target::thread(0), target::process(0), target::cpu(0)}) {
        const pmc::event_set set{"page-faults", whom};
        const auto earlier = set.read();
        const pmc::count faults = (set.read() - earlier)["page-faults"];
        CHECK((faults.value() || !faults.reason().empty()));
    }
}

TEST_CASE("released: diagnosis") {
    const std::string text = pmc::diagnose();
    CHECK(text.find("page-faults") != std::string::npos);
    const std::vector<std::string> names = pmc::event_names();
    CHECK(std::count(names.begin(), names.end(), "cycles") == 1);
    CHECK(pmc::usable_counters().has_value() == support::has_pmu());
}

TEST_CASE("released: scopes, snapshots and reports") {
    pmc::options options;
    options.events = "page-faults";
    options.output = "none";
    options.read = "";
    options.trace = true;
    pmc::configure(options);

    handle("GET");
    pmc::reset();
    handle("GET");
    const pmc::profile warm = pmc::snapshot();
    handle("GET");
    const pmc::profile now = pmc::snapshot();

    CHECK(now.at({"handle", "GET", "ET", "T"}).calls == 2);
    const pmc::scope_counts parse = (now - warm).at({"handle", "parse"});
    CHECK(parse.calls == 1);
    CHECK(parse.dropped == 0);
    CHECK(is_about_the_pages(parse.total["page-faults"]));
    CHECK(is_about_the_pages(parse.self["page-faults"]));

    for (const pmc::format kind :
         {format::table, format::json, format::html, format::csv, format::folded,
          format::prometheus, format::github, format::bencher, format::trace})
        CHECK(pmc::render(now, kind).find("parse") != std::string::npos);
    const std::string faults = pmc::render(now, pmc::format::folded, {"page-faults"});
    CHECK(faults.find("handle;parse 2") != std::string::npos);
    pmc::render_options by_thread;
    by_thread.event = "page-faults";
    by_thread.by_thread = true;
    CHECK(pmc::render(now, pmc::format::folded, by_thread).find(";handle;parse 2") !=
          std::string::npos);
    CHECK(pmc::write_report(now, "json:/dev/null"));
}

TEST_CASE("released: measure and check") {
    int set_ups = 0;
    pmc::measure_options options;
    options.warm_up = 1;
    options.repeats = 2;
    options.set_up = [&] { pmc::keep(++set_ups); };
    options.step_limit = 0;
    const pmc::measurement m = pmc::measure(
        "page-faults", [] { touch_pages(); }, options);
    const pmc::counts& as_counts = m;
    CHECK(is_about_the_pages(as_counts["page-faults"]));
    CHECK(m.spread("page-faults") == 0);
    CHECK(set_ups == 3);

    const pmc::verdict verdict = pmc::check(
        "page-faults <= 1k", [] { touch_pages(); }, options);
    CHECK(static_cast<bool>(verdict));
    CHECK(verdict.outcome() == pmc::outcome::pass);
    CHECK(!verdict.skipped());
    CHECK(std::string{verdict.message().c_str()}.find("page-faults") != std::string::npos);
    CHECK(pmc::check("page-faults == 0", [] { touch_pages(); }).outcome() == pmc::outcome::fail);
}

TEST_CASE("released: baselines") {
    const std::string file = "/tmp/pmc-released-" + std::to_string(getpid());
    pmc::options options;
    options.events = "page-faults";
    options.output = "none";
    options.baseline = file;
    options.baseline_key = "released";
    options.unmeasured = "skip";
    options.baseline_update = true;
    pmc::configure(options);
    pmc::reset();
    handle("GET");

    for (const bool is_recording : {true, false}) {
        options.baseline_update = is_recording;
        pmc::configure(options);
        CHECK(pmc::check_baseline("touch", "page-faults +20", [] { touch_pages(); }));
        CHECK(pmc::check_scopes("page-faults +1"));
        CHECK(pmc::check_scopes("server", "page-faults +1"));
    }
    const pmc::verdict unknown = pmc::check_baseline("new", "page-faults +1", [] {}, {});
    CHECK(unknown.outcome() == pmc::outcome::unmeasured);
    CHECK(unknown.skipped());
    std::remove(file.c_str());
}

TEST_CASE("released: the sampler") {
    SKIP_UNLESS(support::has_perf());
    pmc::sampler_options options;
    options.buffer_bytes = 1 << 16;
    options.wake_every = 1;
    options.signal = 0;
    options.start_at_exec = false;
    pmc::sampler sampler{"{page-faults,task-clock}:S", pmc::target{}, options};
    REQUIRE(sampler.error() == std::string{});
    CHECK(sampler.start());
    touch_pages();
    CHECK(sampler.stop());

    std::vector<pmc::sample> samples;
    const std::size_t drained = sampler.drain([&](const pmc::sample& s) { samples.push_back(s); });
    REQUIRE(drained >= pages);
    const pmc::sample& s = samples[pages / 2];
    CHECK(s.ip() != 0);
    CHECK(s.process() == getpid());
    CHECK(s.thread() == getpid());
    CHECK(s.time() >= samples[0].time());
    CHECK(s.event() == "page-faults");
    CHECK(s.counts()["page-faults"].value() == 1);
    CHECK(s.time_enabled() >= s.time_running());
    CHECK(s.lost_before() == 0);

    CHECK(is_about_the_pages(sampler.totals()["page-faults"]));
    CHECK(sampler.descriptor() >= 0);
    CHECK(sampler.lost() + sampler.throttled() == 0);
    CHECK(!sampler.finished());
    CHECK(sampler.refresh(1));
}
