// What the footnote says of waits, open calls and metrics.
#include "report/scratch.hpp"

namespace footnote_test {

using namespace samples;

constexpr u64 millisecond = 1'000'000;

bool says(const profile_data& data, const char* text) {
    for (const std::string& caveat : caveats(listing{data, false}))
        if (caveat.find(text) != std::string::npos) return true;
    return false;
}

profile_data waits() {
    return empty({software("blocked-time", 0, event_role::blocked_time),
                  software("preempted-time", 0, event_role::preempted_time)});
}

TEST_CASE("a waiting scope whose name repeats is given by its path") {
    profile_data data = waits();
    for (const char* outer : {"read", "write"})
        add_call(data, add_row(data, add_row(data, no_parent, outer), "leaf"),
                 {7 * millisecond, 0, 10 * millisecond});
    add_call(data, add_row(data, 2, "flush"), {5 * millisecond, 0, 10 * millisecond});
    CHECK(says(data, "or waiting for a CPU after waking: `read/leaf` for 70% of its own time, "
                     "`write/leaf` for 70%, `flush` for 50%."));
}

TEST_CASE_FIXTURE(scratch, "a run delay that preemption does not explain is named") {
    files::create_directories("proc/self/task/1");
    const auto names_delay = [](u64 delay, u64 preempted, u64 earlier_seconds) {
        profile_data data = waits();
        add_call(data, add_row(data, no_parent, "request"),
                 {400 * millisecond, preempted * millisecond, 1000 * millisecond});
        data.process_id = getpid();
        data.started = 1;
        data.ended = read_system_clock(CLOCK_BOOTTIME) + 100'000 * millisecond -
                     earlier_seconds * 1000 * millisecond;
        std::ofstream{"proc/self/stat"} << "1 (a) b) S 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 0 1";
        std::ofstream{"proc/self/task/1/schedstat"} << "5 " << delay * millisecond << " 7\n";
        system_root = ".";
        const bool is_named = says(data, "threads waited at least");
        system_root = "";
        return is_named;
    };
    CHECK(names_delay(420, 10, 0));
    CHECK_FALSE(names_delay(420, 400, 0));
    CHECK_FALSE(names_delay(20, 0, 0));
    CHECK_FALSE(names_delay(420, 10, 101)); // it may all have come before the profile began
}

TEST_CASE("the scope with the most page faults is named if they come thick and fast") {
    profile_data data = empty({software("task-clock", 1, event_role::task_clock),
                               software("page-faults", 2, event_role::page_faults)});
    add_call(data, add_row(data, no_parent, "start"), {millisecond, 900, millisecond});
    add_call(data, add_row(data, no_parent, "long"),
             {900 * millisecond, 80'000, 900 * millisecond});
    CHECK_FALSE(says(data, "Page faults"));
    add_call(data, add_row(data, no_parent, "storm"), {50 * millisecond, 20'000, 50 * millisecond});
    add_call(data, add_row(data, no_parent, "less"), {5 * millisecond, 5000, 5 * millisecond});
    CHECK(says(data, "`storm` took 20000, one in each 2.5"));
}

TEST_CASE("the samples of an open call are said to come later") {
    profile_data data = service(false);
    data.sampling = {"cpu-clock", event_role::cpu_clock, 10'000, 0, 0};
    CHECK(says(data, "run for longer"));
    CHECK_FALSE(says(data, "next begins or ends a scope"));
    data.rows[0].open = {1, 500 * millisecond};
    CHECK_FALSE(says(data, "run for longer"));
    CHECK(says(data, "next begins or ends a scope"));
}

TEST_CASE("a named metric without a value has a reason") {
    profile_data data = empty({software("task-clock", 1, event_role::task_clock), page_faults()});
    event_list list = *data.list;
    list.events[0].measures = quantity::task_clock;
    list.events[2].measures = quantity::wall_time;
    list.named_metrics = metric_bit(*find_metric("cpu-utilization"));
    list.own_metrics.push_back(
        {"cost", {{formula_token::input, 0}, {formula_token::input, 1}, {'/'}}});
    data.list = std::make_shared<event_list>(list);
    CHECK_FALSE(says(data, "Missing"));
    add_call(data, add_row(data, no_parent, "a"), {5, 0, 9});
    CHECK(says(data, "Missing: cost. Cause: it divides by 0"));
    add_call(data, add_row(data, no_parent, "b"), {5, 1, 9});
    CHECK_FALSE(says(data, "Missing"));

    data.rows.clear();
    data.statuses[0] = {pmc::source::none, "refused"};
    add_call(data, add_row(data, no_parent, "c"), {5, 1, 9});
    CHECK(says(data, "Missing: cost. Cause: an event that it needs"));
    CHECK(says(data, "Missing: cpu-utilization. Cause: an event that it needs"));
}

} // namespace footnote_test
