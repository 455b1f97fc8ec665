#include "report/samples.hpp"

#include <doctest/doctest.h>

namespace difference_test {

using namespace samples;

profile_data minus(const profile_data& later, const profile_data& earlier) {
    return data_of(make_profile(later) - make_profile(earlier));
}

TEST_CASE("a profile gives a path's calls and counts") {
    const pmc::profile all = make_profile(service(true));
    const pmc::scope_counts request = all.at({"main", "request"});
    CHECK(request.calls == 100);
    CHECK(request.total["page-faults"].value() == 500);
    CHECK(request.self["page-faults"].value() == 100);
    CHECK(request.total.metric("ipc") == 2.0);

    for (const pmc::scope_counts& none : {all.at({"main"}), all.at({"request"}), all.at({}),
                                          pmc::profile{}.at({"main", "request"})}) {
        CHECK(none.calls == 0);
        CHECK_FALSE(none.total["page-faults"].value());
    }
}

TEST_CASE("a difference matches rows by path, and leaves idle ones out") {
    profile_data earlier = empty({page_faults()});
    add_scope(earlier, no_parent, "idle", 5);
    add_scope(earlier, add_row(earlier, no_parent, "b"), "work", 10);
    name_thread(earlier, "pool");

    profile_data later = empty({page_faults()});
    add_scope(later, no_parent, "idle", 5);
    add_scope(later, add_row(later, no_parent, "a"), "work", 7);
    add_call(later, add_scope(later, add_row(later, no_parent, "b"), "work", 10), {3, 3});
    name_thread(later, "pool");

    const pmc::profile between = make_profile(later) - make_profile(earlier);
    CHECK(between.at({"a", "work"}).total["page-faults"].value() == 7);
    CHECK(between.at({"b", "work"}).total["page-faults"].value() == 3);
    CHECK(between.at({"b", "work"}).calls == 1);
    const profile_data& data = data_of(between);
    REQUIRE(data.rows.size() == 4);
    CHECK(data.rows[0].name == "a");
    const std::vector<u32>& merged = data.by_thread[0].merged;
    CHECK(std::vector<u32>{merged.begin(), merged.end()} == std::vector<u32>{0, 1, 2, 3});
    CHECK(data.by_thread[0].rows[3].tallies[0].total.count == 3);
    CHECK(minus(later, later).rows.empty());
}

TEST_CASE("a difference scales the interval, not the totals") {
    profile_data earlier = empty({hardware("cycles", 0)});
    add_row(earlier, no_parent, "work");
    earlier.rows[0].calls = 1;
    earlier.rows[0].tallies[0] = {{1000, 10, 90}, {}, 0, 1, 0, {}};
    profile_data later = earlier;
    later.rows[0].calls = 2;
    later.rows[0].tallies[0] = {{1050, 110, 90}, {}, 0, 2, 0, {}};

    const pmc::count cycles = make_profile(minus(later, earlier)).at({"work"}).total["cycles"];
    CHECK(cycles.quality() == pmc::quality::exact);
    CHECK(cycles.value() == 50);
}

TEST_CASE("the distribution of a difference forgets the warm-up") {
    profile_data earlier = empty({});
    add_call(earlier, add_scope(earlier, no_parent, "work", 1000000), {3});
    profile_data later = earlier;
    for (const u64 value : {1000U, 2000U, 4000U}) add_call(later, 0, {value});

    const distribution values = minus(later, earlier).rows[0].tallies[0].values;
    CHECK(values.min == bucket_lowest(bucket_of(1000)));
    CHECK(values.max == bucket_highest(bucket_of(4000)));
    CHECK(bucket_of(percentile(values, 50)) == bucket_of(2000));

    add_call(later, 0, {1000001});
    CHECK(minus(later, earlier).rows[0].tallies[0].values.max == 1000001);
}

TEST_CASE("after a reset, or less an empty profile, the later snapshot is whole") {
    profile_data later = service(true);
    ++later.generation;
    CHECK(minus(later, service(true)).rows[1].calls == 100);
    CHECK(minus(service(true), {}).rows[1].calls == 100);
}

TEST_CASE("a difference keeps the slices and the losses of its interval") {
    profile_data earlier = empty({});
    add_scope(earlier, no_parent, "first", 5);
    start_trace(earlier, 1, "main", 1).slices = {{0, 0, 10, 5}};
    earlier.trace.values = {5};
    earlier.unrecorded.reentrant = 2;
    earlier.taken_at = 20;
    profile_data later = earlier;
    later.trace.slices.push_back({add_scope(later, no_parent, "second", 8), 0, 18, 8});
    later.trace.values.push_back(8);
    later.trace.left_out = 4;
    later.unrecorded.reentrant = 7;

    const profile_data between = minus(later, earlier);
    REQUIRE(between.trace.slices.size() == 1);
    CHECK(between.rows[between.trace.slices[0].row].name == "second");
    REQUIRE(between.trace.values.size() == 1);
    CHECK(between.trace.values[0] == 8);
    CHECK(between.trace.left_out == 3);
    CHECK(between.unrecorded.reentrant == 5);
}

} // namespace difference_test
