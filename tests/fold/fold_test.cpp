// The fold, on lists of entries whose truth is plain. Each is folded in every way.
#include "scripted_log.hpp"

namespace fold_tests::fold_test {

const scope_name outer = literal("outer");
const scope_name inner = literal("inner");
const scope_name other = literal("other");
const scope_name request = literal("request", true);

template <class Check>
void in_every_way(const scripted_log& log, const Check& check) {
    for (const way chosen : ways) {
        CAPTURE(static_cast<int>(chosen));
        const auto fold = log.fold(chosen);
        rows_by_path rows = rows_of(fold->tree);
        check(rows, fold->tree);
    }
}

void call(scripted_log& log, const scope_name& name, u64 depth, u64 ticks, u64 faults = 0) {
    log.enter(name, depth, depth);
    log.work(ticks, faults);
    log.leave(depth, depth);
}

u64 wall_time(const path_row& row) { return row.tallies.at(wall_column).total.count; }

u64 dropped(const path_row& row, drop_cause cause) {
    return row.dropped_by_cause.at(static_cast<size_t>(cause));
}

TEST_CASE("a call's cost comes out of it, and of the call around it") {
    scripted_log log;
    log.enter(outer, 1, 1);
    log.work(1000);
    for (u64 turn = 1; turn <= 10; ++turn) call(log, inner, 2, 100 * turn, turn % 2);
    log.leave(1, 1);
    in_every_way(log, [](rows_by_path& rows, const call_tree&) {
        const path_row& row = rows.at("outer/inner");
        CHECK(row.calls == 10);
        CHECK(wall_time(row) == 5500);
        CHECK(row.tallies[2].total.count == 16'500);
        CHECK(row.tallies[2].values.min == 300);
        CHECK(row.tallies[2].values.max == 3000);
        CHECK(row.tallies[4].total.count == 5);
        CHECK(row.tallies[4].values.buckets == std::vector<u64>{5, 5});
        CHECK(wall_time(rows.at("outer")) == 6500);
        CHECK(rows.at("outer").tallies[0].self.count == 1000);
        CHECK(rows.at("outer").tallies[0].correction ==
              10 * scripted_log::outer + scripted_log::inner);
    });
}

TEST_CASE("recursion is one call's worth of counts") {
    scripted_log log;
    for (u64 depth = 1; depth <= 1000; ++depth) {
        log.enter(outer, depth, depth);
        log.work(10);
    }
    for (u64 depth = 1000; depth > 0; --depth) log.leave(depth, depth);
    in_every_way(log, [](rows_by_path& rows, const call_tree&) {
        CHECK(rows.size() == 1);
        CHECK(rows.at("outer").calls == 1000);
        CHECK(rows.at("outer").recursive_calls == 999);
        CHECK(wall_time(rows.at("outer")) == 10'000);
    });
}

TEST_CASE("a pause with no call open may last over notes, and is in no later call") {
    scripted_log log;
    for (int turn = 0; turn < 10; ++turn) {
        log.pause(5000);
        if (turn % 2 == 0) log.note(entry_type::items, 7);
        log.enter(outer, 1, 1);
        call(log, inner, 2, 10);
        log.leave(1, 1);
    }
    for (const way chosen : ways)
        for (size_t log_size = 1; log_size <= 6; ++log_size) {
            const path_row row = rows_of(log.fold(chosen, log_size)->tree).at("outer");
            CHECK(wall_time(row) == 100);
            CHECK(row.sums[path_sum::items] == 0);
        }
}

TEST_CASE("pmc's own work is charged to nobody, and the scopes in it have no rows") {
    scripted_log log;
    log.enter(outer, 1, 1);
    log.work(50);
    log.enter(own_work_name, 2, 2);
    call(log, inner, 3, 9000);
    log.leave(2, 2);
    log.leave(1, 1);
    in_every_way(log, [](rows_by_path& rows, const call_tree&) {
        CHECK(rows.size() == 1);
        CHECK(wall_time(rows.at("outer")) == 50);
    });
}

TEST_CASE("calls beyond the depth limit are counted, and their cost stays in the last row") {
    scripted_log log;
    for (u64 depth = 1; depth <= 300; ++depth)
        log.enter(depth % 2 == 0 ? inner : outer, depth, depth);
    log.work(77);
    for (u64 depth = 300; depth > 0; --depth) log.leave(depth, depth);
    in_every_way(log, [](rows_by_path& rows, const call_tree& tree) {
        CHECK(rows.size() == max_depth);
        CHECK(tree.unrecorded.over_depth_limit == 300 - max_depth);
        CHECK(rows.rbegin()->second.tallies[0].self.count == 77);
    });
}

TEST_CASE("an abandoned call is dropped when another begins higher in the stack") {
    scripted_log log;
    for (int turn = 0; turn < 3; ++turn) {
        log.enter(inner, 5, 5);
        call(log, other, 2, 10);
    }
    in_every_way(log, [](rows_by_path& rows, const call_tree&) {
        CHECK(rows.at("inner").calls == 0);
        CHECK(dropped(rows.at("inner"), drop_cause::abandoned) == 3);
        CHECK(wall_time(rows.at("other")) == 30);
    });
}

TEST_CASE("a coroutine's call that ends above the frame it began in is dropped") {
    scripted_log log;
    for (int turn = 0; turn < 3; ++turn) {
        log.enter(request, 9, 5);
        log.leave(9, 2);
        call(log, request, 5, 10);
    }
    in_every_way(log, [](rows_by_path& rows, const call_tree&) {
        CHECK(dropped(rows.at("request"), drop_cause::suspended) == 3);
        CHECK(wall_time(rows.at("request")) == 30);
    });
}

TEST_CASE("the calls that are open when the clock goes back are dropped") {
    scripted_log log{shapes[0]};
    for (int turn = 0; turn < 10; ++turn) {
        log.enter(outer, 1, 1);
        call(log, inner, 2, turn == 7 ? 0 - u64{900'000'000} : 10);
        log.leave(1, 1);
    }
    in_every_way(log, [](rows_by_path& rows, const call_tree&) {
        for (const auto& [path, row] : rows) {
            CHECK(dropped(row, drop_cause::clock_reset) == 1);
            CHECK(wall_time(row) == 90);
        }
        CHECK(rows.size() == 2);
    });
}

TEST_CASE("a call that its group missed in part is in no distribution, and in the sums if long") {
    u64 unit = 0; // of time
    SUBCASE("long") { unit = 1000; }
    SUBCASE("short") { unit = 1; }
    const scripted_log log{shapes[3]};
    folder fold;
    fold.tree.layout = log.layout;
    REQUIRE(fold.set_up());
    // Wall-time, three counters, running less wall-time, and the missed time twice.
    const u64 readings[][7] = {{0, 0, 0, 0, 0, 0, 0},
                               {100 * unit, 500, 0, 0, 0, 0, 0},
                               {100 * unit, 500, 0, 0, 0, 0, 0},
                               {200 * unit, 700, 0, 0, 0 - 60 * unit, 60 * unit, 60 * unit}};
    bool begins = true;
    for (const auto& reading : readings) {
        fold.advance(reading, 7);
        fold.apply(
            {begins ? address_of(&outer) : word_of(entry_type::leave), 1, begins ? 9U : 8U, 0});
        begins = !begins;
    }
    const tally counted = rows_of(fold.tree).at("outer").tallies[1];
    CHECK(counted.total.count == (unit == 1 ? 500 : 700));
    CHECK(counted.total.running == (unit == 1 ? 100 : 140'000));
    CHECK(counted.total.missed == (unit == 1 ? 100 : 60'000));
    CHECK(counted.values.min == 500);
    CHECK(counted.values.max == 500);
}

TEST_CASE("a call has the costs of the groups that it begins to count with") {
    const scripted_log log{shapes[3]};
    // The first counter's group is on the PMU in one table, and off it in the other.
    std::vector<u64> on(cost_table::bytes_for(log.layout.size) / sizeof(u64));
    std::vector<u64> off = on;
    auto* const with_group = new (on.data()) cost_table{};
    const auto* const without_group = new (off.data()) cost_table{};
    with_group->set(cost::inner, 1, 80);
    const u64 at_entry[7] = {};
    const u64 at_end[7] = {100, 580};
    for (int changes = 0; changes < 5; ++changes) {
        CAPTURE(changes);
        folder fold;
        fold.tree.layout = log.layout;
        REQUIRE(fold.set_up());
        fold.use_costs(changes % 2 == 0 ? with_group : without_group);
        fold.advance(at_entry, 7);
        fold.apply({address_of(&outer), 1, 9, 0});
        for (int left = changes - 1; left >= 0; --left)
            fold.use_costs(left % 2 == 0 ? with_group : without_group);
        fold.advance(at_end, 7);
        fold.use_costs(without_group); // too late to matter
        fold.apply({word_of(entry_type::leave), 1, 8, 0});
        CHECK(rows_of(fold.tree).at("outer").tallies[1].total.count == 500);
    }
}

TEST_CASE("the preemption of a short call that stands for others is not multiplied") {
    constexpr u64 slice = 4'000'000;
    const scope_name around = literal("around");
    scope_name names[] = {literal("drawn"), literal("drawn")};
    names[1].weight = 200;
    for (const u64 own : {u64{20}, slice}) {
        scripted_log log{{0, false, false}};
        log.enter(around, 8, 1);
        log.enter(names[1], 16, 2);
        log.work(own);
        log.preempt(slice);
        log.leave(16, 2);
        log.work(199 * own);
        log.leave(8, 1);
        const rows_by_path rows = rows_of(log.fold(way::whole_readings)->tree);
        const u64 waited = own < short_call ? 0 : 200 * slice;
        CHECK(rows.at("around").tallies[0].total.count == 200 * own + slice);
        CHECK(rows.at("around").tallies[1].total.count == slice);
        CHECK(rows.at("around/drawn").tallies[0].total.count == 200 * own + waited);
        CHECK(rows.at("around/drawn").tallies[1].total.count == waited);
    }
}

} // namespace fold_tests::fold_test
