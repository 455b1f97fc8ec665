#include "helpers.hpp"

namespace limits_test {
using namespace support;

TEST_CASE("odd names are rows of their own, and outlive their strings") {
    count_scopes("task-clock");
    const std::string long_name(5000, 'x');
    const std::vector<std::string> names{"",       " ",       "a\"b",          "a\nb",      "größe",
                                         "日本語", long_name, long_name + "y", {"a\0b", 3}, "a"};
    for (const std::string& name : names) const pmc::scope guard{std::string{name}};
    { const pmc::scope guard{static_cast<const char*>(nullptr)}; }
    const pmc::profile seen = pmc::snapshot();
    REQUIRE(data_of(seen).rows.size() == names.size());
    for (const std::string& name : names) CHECK(seen.at({name}).calls == (name.empty() ? 2 : 1));
}

TEST_CASE("a new name on every call stops at the path limit, in bounded memory") {
    SKIP_UNLESS(is_fast);
    count_scopes(usual_events);
    const auto make_calls = [](int first, int end) {
        for (int call = first; call < end; ++call) {
            const pmc::scope guard{std::to_string(call)};
            PMC_SCOPE("inside");
        }
    };
    make_calls(0, 40'000);
    const long memory = resident_kib();
    make_calls(40'000, 200'000);
    CHECK(resident_kib() < memory + 512);
    fresh_pages pages{10};
    {
        const pmc::scope known{"0"};
        const pmc::scope late{"late"};
        pages.touch(10);
    }
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 65'536 + 2);
    CHECK(seen.at({"(other scopes)"}).calls == 200'000 - 65'536 / 2);
    CHECK(value_of(seen.at({"0", "(other scopes)"}).total["page-faults"]) >= 10);
    CHECK(data_of(seen).unrecorded.over_path_limit == 400'001 - 65'536);
    CHECK(mentions(pmc::render(seen, pmc::format::table), "334465"));
    pmc::reset();
    make_calls(0, 1);
    CHECK(pmc::snapshot().at({"0", "inside"}).calls == 1);
}

TEST_CASE("nesting stops at the depth limit, and the calls around it are right") {
    count_scopes(usual_events);
    constexpr std::size_t levels = is_fast ? 100'000 : 1000;
    fresh_pages pages{10};
    std::vector<std::optional<pmc::scope>> guards(levels);
    for (std::size_t level = 0; level < levels; ++level)
        guards[level].emplace(level % 2 == 0 ? "even" : "odd");
    pages.touch(10);
    while (!guards.empty()) guards.pop_back();
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 256);
    CHECK(data_of(seen).rows.back().calls == 1);
    CHECK(data_of(seen).unrecorded.over_depth_limit == levels - 256);
    // A sanitizer takes faults of its own, in proportion to the code that runs.
    CHECK((is_sanitized ? value_of(seen.at({"even"}).total["page-faults"]) >= 10
                        : has_faults(seen, {"even"}, 10)));
}

TEST_CASE("paths of ended threads are limited too") {
    SKIP_UNLESS(is_fast);
    count_scopes("wall-time");
    for (int thread = 0; thread < 5; ++thread)
        std::thread{[=] {
            for (int call = 0; call < 60'000; ++call)
                const pmc::scope guard{std::to_string(thread * 60'000 + call)};
        }}.join();
    const pmc::profile seen = pmc::snapshot();
    CHECK(data_of(seen).rows.size() == 262'144 + 1);
    CHECK(data_of(seen).unrecorded.over_path_limit == 300'000 - 262'144);
    pmc::reset();
}

TEST_CASE("many thread names lose their own rows before the totals lose a call") {
    SKIP_UNLESS(is_fast);
    count_scopes("wall-time");
    for (int thread = 0; thread < 400; ++thread)
        std::thread{[=] {
            pthread_setname_np(pthread_self(), ("worker " + std::to_string(thread)).c_str());
            for (int call = 0; call < 1100; ++call) const pmc::scope guard{std::to_string(call)};
        }}.join();
    const pmc::profile seen = pmc::snapshot();
    const auto& rows = data_of(seen).rows;
    CHECK(rows.size() == 1100);
    CHECK(std::all_of(rows.begin(), rows.end(),
                      [](const auto& row) { return row.calls == 400 && row.threads == 400; }));
    CHECK(data_of(seen).by_thread.front().name == "worker 0");
    CHECK(mentions(pmc::render(seen, pmc::format::table), "(other threads)"));
    pmc::reset();
}

} // namespace limits_test
