// A snapshot on its way from one module to another.
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/snapshot/profile_data.hpp>
#include <pmc/detail/snapshot/transfer.hpp>
#include <pmc/pmc.hpp>

#include <doctest/doctest.h>

namespace transfer_test {
using namespace pmc::detail;

profile_data through_bytes(const profile_data& sent) {
    byte_writer out;
    out(sent);
    profile_data received;
    byte_reader{out.bytes.data()}(received);
    return received;
}

TEST_CASE("an empty snapshot stays empty") {
    const profile_data received = through_bytes({});
    CHECK_FALSE(static_cast<bool>(received.list));
    CHECK(received.rows.empty());
}

TEST_CASE("a snapshot gives the same reports after it has been bytes") {
    auto list = std::make_shared<event_list>();
    REQUIRE(read_events_setting("{instructions,cycles:k},page-faults/name=faults/", *list));
    const size_t events = list->events.size();
    const tally counted{{900, 50, 10}, {400, 20, 5}, 33, 2, 1, {3, 5, 3, {1, 0, 1}}};
    path_row row;
    row.name = {"a\0b", 3};
    row.calls = 3;
    row.dropped = row.threads = row.sums[path_sum::items] = 2;
    row.dropped_by_cause.assign(drop_causes, 0);
    row.dropped_by_cause[1] = 2;
    row.tallies.assign(events, counted);
    row.latency = counted.values;
    row.slowest = {{17, "worker", 5, 6, std::vector<u64>(events, 4)},
                   {std::nullopt, "", 7, 3, std::vector<u64>(events, no_trace_value)}};
    profile_data sent;
    sent.machine = {"a CPU whose name needs the heap", "x86_64", "6.1"};
    sent.list = list;
    sent.statuses.assign(events, {pmc::source::read, "a reason"});
    sent.rows = {row, row};
    sent.rows[1].parent = 0;
    sent.by_thread = {{"worker", 2, sent.rows, {0, 1}}};
    sent.unrecorded = {1, 2, 3, 4, 5};
    sent.notes = {"", "A note."};
    sent.trace = {true, 9, {{42, "worker"}}, {{1, 0, 100, 200, 0}}, std::vector<u64>(events, 8)};

    const profile_data received = through_bytes(sent);
    CHECK(received.rows.at(1).name == row.name);
    CHECK(received.list.get() != sent.list.get());
    for (const pmc::format kind : {pmc::format::json, pmc::format::table, pmc::format::trace})
        CHECK(pmc::render(make_profile(profile_data{received}), kind) ==
              pmc::render(make_profile(profile_data{sent}), kind));
}

} // namespace transfer_test
