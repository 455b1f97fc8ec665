#include "report/samples.hpp"

#include <pmc/detail/report/render.hpp>

#include <doctest/doctest.h>

#include <algorithm>

namespace table_test {

using namespace samples;

constexpr pmc::render_options all_columns{"", false, true};

std::string table_of(const profile_data& data, pmc::render_options options = {},
                     table_style style = {}) {
    return render_with(data, pmc::format::table, options, style);
}

size_t occurrences(const std::string& text, const std::string& part) {
    size_t found = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
        ++found;
    return found;
}

size_t widest_line(std::string_view text) {
    size_t widest = 0;
    while (!text.empty()) widest = std::max(widest, width_of(take_until(text, '\n')));
    return widest;
}

TEST_CASE("without a PMU the table is one block, and gives the cause once") {
    const std::string expected = R"(
pmc                     ------------- wall-time --------------  task-clock  page-faults
scope            calls   total    self     p50     p99     max       total        total
main              open
  request          100  7.55ms   500us  77.8us   125us   125us      7.55ms          500
    parse          100  5.05ms  5.05ms  51.2us   100us   100us      5.05ms          400
    write_reply    100  2.00ms  2.00ms  20.0us  20.0us  20.0us      2.00ms            0

PMC_OUTPUT='table[all]' adds the columns that have no room here, such as context-switches.
Read: task-clock, page-faults, context-switches from ring; wall-time from clock.
Missing: cycles, instructions, branch-misses, cache-misses. Cause: no PMU: the kernel sees no
  hardware counters, as in most virtual machines; run on bare metal.
)";
    CHECK('\n' + pmc::render(make_profile(service(false)), pmc::format::table) == expected);
}

TEST_CASE("the mark of an estimate is explained only if its column is shown") {
    profile_data data = service(false);
    const size_t switches = listing{data, false}.event_with_role(event_role::context_switches);
    data.statuses.at(switches).source = pmc::source::read;
    data.rows.back().tallies.at(switches).total = {1, 30, 60};
    CHECK(occurrences(table_of(data), "~") == 0);
    CHECK(occurrences(table_of(data, all_columns), "~ marks an estimate") == 1);
}

TEST_CASE("at every width the table of all columns fits and loses no event") {
    profile_data data = service(true);
    u32 parent = no_parent;
    for (size_t level = 0; level < 30; ++level)
        parent = add_scope(data, parent, std::string(3 * level, 'n'), 1000 - level);
    for (const size_t width : {50U, 64U, 80U, 100U, 133U, 400U}) {
        const std::string text = table_of(data, all_columns, {width, 200, false});
        CHECK(widest_line(text) <= width);
        const std::string blocks = text.substr(0, text.find("Read:"));
        for (const event& counted : data.list->events)
            CHECK(occurrences(blocks, counted.name) == 1);
        CHECK(occurrences(blocks, "IPC") == 1);
        CHECK((occurrences(blocks, "[30] ") > 0) == (width < 400));
    }
}

TEST_CASE("the default events take one block with the worst calls, and the rest are named") {
    profile_data data = service(true);
    add_scope(data, no_parent, "parse", 5);
    for (const size_t width : {60U, 80U, 100U, 200U}) {
        const std::string text = table_of(data, {}, {width, 200, false});
        const std::string block = text.substr(0, text.find("\n\n"));
        CHECK(widest_line(text) <= width);
        CHECK(occurrences(text, " total") == occurrences(block, " total"));
        for (const char* heading : {" self ", " p99 ", " max"})
            CHECK_MESSAGE(occurrences(block, heading) == 1, heading, " in\n", text);
        for (const event& counted : data.list->events)
            CHECK(occurrences(text.substr(0, text.find("Read:")), counted.name) == 1);
        CHECK(occurrences(text, "table[all]") == (width < 200 ? 1 : 0));
    }
}

TEST_CASE("an event that was named has its total, in a further block if need be") {
    std::vector<event> events = default_events();
    for (event& counted : events) counted.is_default = false;
    profile_data data = empty(events);
    add_scope(data, no_parent, "work", 5);
    const std::string text = table_of(data, {}, {60, 200, false});
    CHECK(occurrences(text, " total") == events.size() + 1);
    CHECK(occurrences(text, " max") == 1);
}

TEST_CASE("coverage and dropped calls have columns only where they occur") {
    profile_data data = empty({hardware("cycles", 0)});
    add_scope(data, no_parent, "work", 100);
    CHECK(occurrences(table_of(data), "cover") + occurrences(table_of(data), "dropped") == 0);

    data.rows[0].tallies[0].total.missed = 300;
    data.rows[0].dropped = 6;
    add_scope(data, no_parent, "starved", 100);
    data.rows[1].tallies[0] = {{0, 0, 100}, {0, 0, 100}, 0, 1, 0, {}};
    const std::string text = table_of(data);
    for (const char* part : {" ~400 ", " 25%\n", " dropped ", "   6  ", " -     -\n", "never got"})
        CHECK_MESSAGE(occurrences(text, part) == 1, part, " in\n", text);
}

TEST_CASE("a metric that was asked for has a column") {
    std::vector<event> events{hardware("branches", 4), hardware("branch-misses", 5)};
    events[0].measures = quantity::branches;
    events[1].measures = quantity::branch_misses;
    profile_data data = empty(events);
    add_call(data, add_row(data, no_parent, "work"), {200, 5, 1000});
    CHECK(occurrences(table_of(data), "2.5%") == 0);

    event_list list = *data.list;
    list.named_metrics = metric_bit(*find_metric("branch-miss-rate"));
    data.list = std::make_shared<event_list>(list);
    CHECK(occurrences(table_of(data), "2.5%") == 1);
}

TEST_CASE("names line up whatever they hold, and cannot steer the terminal") {
    profile_data data = empty({});
    for (const char* name : {"abcd", "解析", "e\u0301tat", "\033[2J", "\xff", "\xc2\x9b"})
        add_scope(data, no_parent, name, 5);
    const std::string text = table_of(data);
    for (const char* line : {"\nabcd          1 ", "\n解析          1 ", "\ne\u0301tat          1 ",
                             "\n\\x1b[2J       1 ", "\n\\xff          1 ", "\n\\xc2\\x9b      1 "})
        CHECK_MESSAGE(occurrences(text, line) == 1, line, " in\n", text);
    CHECK(occurrences(text, "\033") == 0);
    CHECK(shortened("解析解析解析解析解析", 12) == "解析解...析");
}

TEST_CASE("of many paths the table keeps the heaviest, with their open parents") {
    profile_data data = empty({});
    for (u64 at = 0; at < 3000; ++at) add_scope(data, no_parent, "light", 10);
    add_scope(data, add_row(data, no_parent, "outer"), "heavy", 11);
    const std::string text = table_of(data);
    CHECK(occurrences(text.substr(0, text.find("Left out")), "\nlight ") == 198);
    CHECK(occurrences(text, "\nouter ") == 1);
    CHECK(occurrences(text, "\n  heavy ") == 1);
    CHECK(occurrences(text, "Left out: 2802 of 3002 paths") == 1);
    CHECK(occurrences(text, "Totals by name") == 1);
}

void add_task(profile_data& data, const char* name, u64 latency) {
    path_row& task = data.rows[add_scope(data, no_parent, name, 1)];
    merge(task.latency, {latency, latency, bucket_of(latency), {1}});
    task.latency_sum = latency;
}

TEST_CASE("of many paths the table keeps a task that waited and a call that hangs") {
    profile_data data = empty({});
    for (u64 at = 0; at < 300; ++at) add_scope(data, no_parent, "busy", 1000);
    add_task(data, "queued", 900'000'000);
    data.rows[add_row(data, add_scope(data, no_parent, "outer", 1), "stuck")].open.calls = 1;
    const std::string text = table_of(data);
    for (const char* line : {"\nqueued ", "\nouter ", "\n  stuck "})
        CHECK_MESSAGE(occurrences(text, line) == 1, line);
}

TEST_CASE("the worst latency gets room before other events, and an event that is all 0 last") {
    profile_data data = empty(default_events());
    add_task(data, "request", 900'000'000);
    REQUIRE(data.list->events[5].name == "page-faults");
    data.rows[0].tallies[5].total.count = 0;
    for (size_t width = 60; width < 200; ++width) {
        const std::string text = table_of(data, {}, {width, 200, false});
        const std::string block = text.substr(0, text.find("\n\n"));
        CHECK(occurrences(block, " max") == 2);
        // It may only fill a gap that is too narrow for the longer name.
        if (occurrences(block, "page-faults") != 0 && occurrences(block, "context-switches") == 0)
            CHECK(widest_line(block) + 5 > width);
    }
}

/// The rows under "Totals by name", with single spaces between their cells.
std::string name_totals(const profile_data& data) {
    const std::string text = table_of(data, {"page-faults", false, true});
    const size_t start = text.find('\n', text.find("\nname ") + 1) + 1;
    std::string rows = text.substr(start, text.find("\n\n", start) - start);
    const auto both_spaces = [](char left, char right) { return left == ' ' && right == ' '; };
    rows.erase(std::unique(rows.begin(), rows.end(), both_spaces), rows.end());
    return rows;
}

TEST_CASE("totals by name count mutual recursion once, heaviest first") {
    profile_data data = empty({page_faults()});
    add_scope(data, no_parent, "list", 5);
    const u32 outer = add_scope(data, no_parent, "value", 100);
    const u32 list = add_scope(data, outer, "list", 60);
    const u32 inner = add_scope(data, list, "value", 30);
    add_scope(data, inner, "number", 10);
    CHECK(name_totals(data) == "value 2 100 60 100ns 60ns\nlist 2 65 35 65ns 35ns");

    SUBCASE("and a scope that is still open omits nothing") {
        data.rows[outer].calls = 0;
        for (tally& counted : data.rows[outer].tallies) counted = {};
        CHECK(name_totals(data) == "list 2 65 35 65ns 35ns\nvalue 1 30 20 30ns 20ns");
    }
    SUBCASE("and a path that was never counted makes the total an estimate") {
        data.statuses[0].source = pmc::source::read;
        data.rows[0].tallies[0] = {{0, 0, 60}, {0, 0, 60}, 0, 1, 0, {}};
        CHECK(occurrences(name_totals(data), "list 2 ~120 ") == 1);
        CHECK(occurrences(table_of(data, all_columns), "~ marks an estimate") == 1);
    }
}

TEST_CASE("per-thread rows come under each thread's name, depth first") {
    profile_data data = empty({});
    const u32 first = add_row(data, no_parent, "a");
    add_scope(data, no_parent, "b", 1);
    add_scope(data, first, "c", 2);
    name_thread(data, "io");
    thread_rows& pool = data.by_thread.emplace_back();
    pool.name = "pool";
    pool.threads = 4;
    pool.rows = {data.rows[1]};
    pool.merged = {1};
    const pmc::profile all = make_profile(data);
    CHECK(pmc::render(all, pmc::format::folded, {"", true}) == "io;a;c 2\nio;b 1\npool;b 1\n");
    const std::string text = table_of(data, {"", true});
    CHECK(occurrences(text, "\nthread io\n  a ") == 1);
    CHECK(occurrences(text, "\nthread pool (4 of that name)\n  b ") == 1);
}

TEST_CASE("an event can be chosen, by an alias too") {
    const pmc::profile all = make_profile(service(false));
    CHECK(pmc::render(all, pmc::format::folded, {" Faults "}) ==
          "main;request 100\nmain;request;parse 400\nmain;request;write_reply 0\n");
    CHECK(pmc::render(all, pmc::format::folded) ==
          pmc::render(all, pmc::format::folded, {"task-clock"}));
    CHECK(pmc::render(all, pmc::format::folded, {"cycles"}).empty());
    const std::string text = pmc::render(all, pmc::format::table, {"page-faults"});
    CHECK(text.find("page-faults") < text.find("wall-time"));
}

TEST_CASE("the footnote has the refused list, the notes and the unrecorded calls") {
    profile_data data = empty({});
    event_list list = *data.list;
    list.error = "a brace is open";
    data.list = std::make_shared<event_list>(list);
    data.notes = {"PMC_READ is not understood."};
    data.unrecorded = {11, 12, 13, 14, 15};
    for (const char* part : {"no scope", "a brace is open", "PMC_READ", "65536 paths: 11.",
                             "256 levels: 12.", "running: 13.", "memory: 14.", "15 times"})
        CHECK(occurrences(table_of(data), part) == 1);
}

TEST_CASE("items, latency, the slowest tag and the causes of dropped calls are shown") {
    const std::string expected = R"(
pmc                                      ---------------------- wall-time -----------------------
scope    calls  dropped  items  items/s   total    self  per item     min     p50     p99     max
request      2                           3.00ms  1.00ms            1.50ms  1.50ms  1.50ms  1.50ms
  parse      2        3   4000    2.00M  2.00ms  2.00ms     500ns  1.00ms  1.00ms  1.00ms  1.00ms

         ------ latency -------               -------------- page-faults --------------
scope       p50     p99     max  slowest tag  total  self  per item  min  p50  p99  max
request  3.01ms  9.00ms  9.00ms           17     12     2              6    6    6    6
  parse                                          10    10   0.00250    5    5    5    5

Read: page-faults from ring; wall-time from clock.
Dropped calls are in no count: 2 because they ended on another thread; a pmc::task can move between
  threads.
Dropped calls are in no count: 1 because the program exited inside them.
)";
    CHECK('\n' + table_of(requests(), all_columns) == expected);
}

TEST_CASE("the footnote says that a scope counts its own thread, where that seems to matter") {
    profile_data data = empty({software("task-clock", 1, event_role::task_clock)});
    const u32 solve = add_scope(data, no_parent, "solve", 9'000'000);
    const auto advice_with = [&](u64 threads) {
        name_thread(data, "main");
        data.by_thread[0].threads = threads;
        paragraphs said;
        advise_on_threads(said, listing{data, false});
        return said.empty() ? "" : said[0];
    };
    CHECK(advice_with(4) == "");

    SUBCASE("a parallel loop") {
        add_scope(data, solve, "chunk", 100);
        data.rows[add_scope(data, no_parent, "chunk", 300)].threads = 3;
        CHECK(occurrences(advice_with(4), "`chunk` also ran on other threads, and `solve`") == 1);
        CHECK(advice_with(3) == ""); // then one thread calls it in both ways
    }
    SUBCASE("a wait") {
        data.rows[solve].tallies[0].self.count = 50'000;
        CHECK(occurrences(advice_with(2), "`solve` was mostly off the CPU") == 1);
        CHECK(occurrences(table_of(data), "pmc::task") == 1);
        CHECK(advice_with(1) == "");
        data.has_started_threads = true; // which ran no scope
        CHECK(occurrences(advice_with(1), "`solve`") == 1);
    }
}

TEST_CASE("units round without gaining a digit") {
    CHECK(readable_ratio(0.00123456, false) == "0.00123");
    CHECK(readable_ratio(9.996, true) == "10.0ns");
    CHECK(readable_ratio(0, false) == "0");
    CHECK(readable_ratio(0.00000723, false) == "<0.001");
    CHECK(readable(99999, false) == "99999");
    CHECK(readable(999499, false) == "999k");
    CHECK(readable(999500, false) == "1.00M");
    CHECK(readable(largest_u64, false) == "18.4E");
    CHECK(readable(999, true) == "999ns");
    CHECK(readable(9996, true) == "10.0us");
    CHECK(readable(7200000000000, true) == "7200s");
}

} // namespace table_test
