#include "support/loads.hpp"
#include "support/machine.hpp"
#include "support/scopes.hpp"

#include <pmc/detail/os/settings.hpp>
#include <pmc/detail/scopes/thread/process_state.hpp>

#include <future>
#include <thread>

namespace control_test {
using namespace support;

TEST_CASE("reset() forgets, and the caller's open scopes count from then") {
    count_scopes("page-faults");
    fresh_pages pages{300};
    std::thread{[] { PMC_SCOPE("ended"); }}.join();
    {
        PMC_SCOPE("main");
        {
            PMC_SCOPE("warm-up");
            pages.touch(200);
        }
        pmc::reset();
        PMC_SCOPE("work");
        pages.touch(100);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 2);
    CHECK(value_of(seen.at({"main", "work"}).total["page-faults"]) == 100);
    CHECK(seen.at({"main"}).calls == 1);
    CHECK(value_of(seen.at({"main"}).total["page-faults"]) < 150);
}

TEST_CASE("a call that another thread has open across reset() is dropped, and keeps its children") {
    count_scopes("page-faults");
    std::promise<void> opened;
    std::promise<void> was_reset;
    std::thread other{[&] {
        PMC_SCOPE("open");
        opened.set_value();
        was_reset.get_future().wait();
        PMC_SCOPE("child");
    }};
    opened.get_future().wait();
    pmc::reset();
    was_reset.set_value();
    other.join();
    const pmc::profile seen = pmc::snapshot();
    CHECK(seen.at({"open"}).calls == 0);
    CHECK(seen.at({"open"}).dropped == 1);
    CHECK(seen.at({"open", "child"}).calls == 1);
}

TEST_CASE("scopes can be turned off and on again, also inside one") {
    count_scopes("task-clock");
    {
        PMC_SCOPE("before");
        count_scopes(" OFF ");
        PMC_SCOPE("while off");
    }
    const pmc::profile while_off = pmc::snapshot();
    CHECK(data_of(while_off).rows.empty());
    count_scopes("task-clock");
    { PMC_SCOPE("after"); }
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 1);
    CHECK(seen.at({"after"}).calls == 1);
}

TEST_CASE("a missing event has a reason and no value, and the rest count") {
    count_scopes("cycles,page-falts,task-clock");
    {
        PMC_SCOPE("call");
        known_loop(1'000'000);
    }
    const pmc::counts total = pmc::snapshot().at({"call"}).total;
    CHECK(value_of(total["task-clock"]) > 0);
    CHECK(!total["page-falts"].value());
    CHECK(total["page-falts"].reason().find("page-faults") != std::string::npos);
    CHECK(total["cycles"].value().has_value() == has_pmu());
    if (!has_pmu())
        CHECK(total["cycles"].reason().find(has_perf() ? "no PMU" : "perf_event") !=
              std::string::npos);
}

TEST_CASE("a value of PMC_READ that means nothing is reported") {
    count_scopes("task-clock", "sycall");
    CHECK(pmc::render(pmc::snapshot(), pmc::format::table).find("sycall") != std::string::npos);
}

TEST_CASE("PMC_TRACE takes yes and no as people type them, and names any other value") {
    const auto snapshot_with = [](const char* value) {
        count_scopes("major-faults");
        pmc::detail::change_setting("PMC_TRACE", value);
        pmc::options changed;
        changed.events = "page-faults";
        pmc::configure(changed);
        return pmc::snapshot();
    };
    for (const char* yes : {"1", " Yes ", "ON", "true\r\n"})
        CHECK(data_of(snapshot_with(yes)).trace.recorded);
    for (const char* no : {"0", " No", "OFF", "false", "", "perhaps"}) {
        const pmc::profile seen = snapshot_with(no);
        CHECK_FALSE(data_of(seen).trace.recorded);
        const std::string report = pmc::render(seen, pmc::format::json);
        CHECK((report.find("PMC_TRACE is '") != std::string::npos) == (no[0] == 'p'));
    }
    count_scopes("page-faults");
}

TEST_CASE("the trace has nested slices with their counts") {
    count_scopes("page-faults");
    pmc::options tracing;
    tracing.trace = true;
    pmc::configure(tracing);
    fresh_pages pages{7};
    {
        PMC_SCOPE("outer");
        {
            PMC_SCOPE("touch");
            pages.touch(7);
        }
        for (int turn = 0; turn < 20; ++turn) PMC_SCOPE("many");
    }
    const pmc::profile seen = pmc::snapshot();
    const auto& trace = data_of(seen).trace;
    REQUIRE(trace.slices.size() == 22);
    CHECK(trace.left_out == 0);
    CHECK(seen.at({"outer", "many"}).calls == 20);
    const auto& inner = trace.slices.front();
    const auto& outer = trace.slices.back();
    CHECK(data_of(seen).rows[inner.row].name == "touch");
    CHECK(data_of(seen).rows[outer.row].name == "outer");
    CHECK(trace.values[0] == 7);
    CHECK(outer.start <= inner.start);
    CHECK(inner.start + inner.duration <= outer.start + outer.duration);
}

TEST_CASE("threads are told apart by name, living or ended") {
    count_scopes("task-clock");
    for (const char* name : {"reader", "writer", "reader"})
        std::thread{[=] {
            PMC_SCOPE("work");
            pthread_setname_np(pthread_self(), name);
        }}.join();
    const pmc::profile seen = pmc::snapshot();
    const auto& groups = data_of(seen).by_thread;
    REQUIRE(groups.size() == 2);
    CHECK(groups[0].name == "reader");
    CHECK(groups[0].rows[0].calls == 2);
    CHECK(groups[1].name == "writer");
}

} // namespace control_test
