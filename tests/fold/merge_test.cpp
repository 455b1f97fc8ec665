// Adding up call trees, and grouping them by thread name.
#include "scripted_log.hpp"

#include <pmc/detail/scopes/tree/thread_groups.hpp>

namespace fold_tests::merge_test {

const scope_name outer = literal("outer");
const scope_name named = name_from_text("named", name_kind::scope);

/// Calls of outer/named that take these ticks and are tagged with them, and one that is dropped.
scripted_log log_of(std::initializer_list<u64> durations) {
    scripted_log log;
    log.enter(outer, 1, 1);
    for (const u64 ticks : durations) {
        log.enter(named, 2, 2);
        log.note(entry_type::tag, ticks);
        log.note(entry_type::items, 10);
        log.work(ticks);
        log.leave(2, 2);
    }
    log.enter(named, 2, 2);
    log.leave(1, 1);
    return log;
}

TEST_CASE("a merged tree has the sums, the range and the slowest calls of its parts") {
    const scripted_log logs[] = {log_of({500, 40, 7000}), log_of({3, 900'000, 600})};
    call_tree sum;
    sum.layout = logs[0].layout;
    REQUIRE(sum.set_up());
    for (const scripted_log& log : logs)
        CHECK(tree_merge{sum, log.fold(way::by_loop)->tree, nullptr}.run());

    const path_row row = rows_of(sum).at("outer/named"); // its name has outlived the parts
    CHECK(row.calls == 6);
    CHECK(row.threads == 2);
    CHECK(row.sums[path_sum::items] == 60);
    CHECK(row.dropped_by_cause.at(static_cast<size_t>(drop_cause::out_of_order)) == 2);
    const distribution& values = row.tallies[wall_column].values;
    CHECK(row.tallies[wall_column].total.count == 908'143);
    CHECK(values.min == 3);
    CHECK(values.max == 900'000);
    for (const u64 ticks : {3U, 40U, 500U, 600U, 7000U, 900'000U})
        CHECK(values.buckets.at(bucket_of(ticks) - values.first_bucket) == 1);
    std::vector<u64> tags;
    for (const slow_call& slow : row.slowest) tags.push_back(slow.tag.value_or(0));
    std::sort(tags.begin(), tags.end());
    CHECK(tags == std::vector<u64>{600, 7000, 900'000});
}

TEST_CASE("calls that find no room in a merged tree are counted") {
    const scripted_log log = log_of({1, 2, 3});
    call_tree sum;
    sum.layout = log.layout;
    REQUIRE(sum.set_up(1));
    CHECK(tree_merge{sum, log.fold(way::by_loop)->tree, nullptr}.run());
    CHECK(rows_of(sum).at("outer").calls == 1);
    CHECK(rows_of(sum).at("outer/(other scopes)").tallies[wall_column].total.count == 6);
    CHECK(sum.unrecorded.over_path_limit == 3);
}

TEST_CASE("a histogram that has lost a value is not reported, alone or merged") {
    const scripted_log log = log_of({5, 6});
    const auto whole = log.fold(way::by_loop);
    const auto damaged = log.fold(way::by_loop);
    const_cast<path*>(damaged->tree.first())->next->stats(wall_column).values().lose();
    tree_merge{whole->tree, damaged->tree, nullptr}.run();
    tree_merge{damaged->tree, log.fold(way::by_loop)->tree, nullptr}.run();
    for (const folder* fold : {whole.get(), damaged.get()}) {
        const path_row row = rows_of(fold->tree).at("outer/named");
        CHECK(row.tallies[wall_column].total.count == 22);
        CHECK(row.tallies[wall_column].values.buckets.empty());
        CHECK(row.tallies[1].values.max == 12);
    }
}

/// Adds threads with names of their own, each with one call on each of some paths.
void add_threads(thread_groups& groups, int threads, int paths) {
    call_tree tree;
    REQUIRE(tree.set_up());
    for (int at = 0; at < paths; ++at)
        tree.child(tree.special(name_kind::root),
                   name_from_text(std::to_string(at), name_kind::scope), 0)
            .calls = 1;
    for (int at = 0; at < threads; ++at) {
        thread_name name{};
        std::to_string(at).copy(name.text, sizeof name.text - 1);
        groups.add(name, 1, tree);
    }
}

/// The calls of each thread name.
std::map<std::string, u64> calls_in(const thread_groups& groups) {
    std::map<std::string, u64> calls;
    for (const thread_groups::group* each = groups.first(); each != nullptr; each = each->next)
        for (const path* place = each->tree.first(); place != nullptr; place = place->next)
            calls[each->name.text] += place->calls;
    return calls;
}

TEST_CASE("threads beyond the limit of names share one, and known names still get theirs") {
    thread_groups groups;
    add_threads(groups, 256, 2);
    CHECK(!groups.gave_up_names);
    add_threads(groups, 300, 2);
    CHECK(groups.gave_up_names);
    const auto calls = calls_in(groups);
    CHECK(calls.size() == 257);
    CHECK(calls.at("255") == 4);
    CHECK(calls.at(other_threads.text) == 88);
}

TEST_CASE("names are given up before the limit of paths loses a call") {
    thread_groups groups;
    groups.path_limit = 25;
    add_threads(groups, 9, 10);
    u64 sum = 0;
    for (const auto& name : calls_in(groups)) sum += name.second;
    CHECK(sum == 90);
    CHECK(groups.gave_up_names);
}

} // namespace fold_tests::merge_test
