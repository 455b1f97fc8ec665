// Sampled functions in the table, the folded stacks and the difference of two snapshots.
#include "samples.hpp"

#include <pmc/detail/snapshot/difference.hpp>

#include <doctest/doctest.h>

namespace functions_test {

using namespace samples;

std::string text_of(profile_data data, pmc::format kind, const pmc::render_options& options = {}) {
    return pmc::render(make_profile(std::move(data)), kind, options);
}

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

TEST_CASE("the table gives each scope's hottest functions, and says when samples are too few") {
    const std::string table = text_of(sampled_service(), pmc::format::table);
    CHECK(has(table, "\n\nHottest functions, without inner scopes\n"
                     "main/request/parse: 505 samples\n"
                     "   80.0%  lexer::scan()\n"
                     "   20.0%  odd;name\\x0a<b>\n"
                     "main/request/write_reply: 99 samples, too few to trust\n"
                     "   40.4%  format\n"
                     "   30.3%  a\n"
                     "   10.1%  b\n"
                     "    8.1%  c\n"
                     "    6.1%  d\n"
                     "    5.1%  (2 other functions)\n\n"));
    CHECK(has(table, "Sampled: cpu-clock, with 604 samples inside scopes.\n"));
    CHECK_FALSE(has(text_of(service(false), pmc::format::table), "ample"));
}

TEST_CASE("the table tells of lost samples, and whether the shares make up for them") {
    profile_data data = sampled_service();
    data.sampling.lost = 330;
    CHECK(has(text_of(data, pmc::format::table), "Lost: 330 samples"));
    CHECK(has(text_of(data, pmc::format::table), "shares leave"));
    data.sampling.estimated = 320;
    CHECK(has(text_of(data, pmc::format::table), " 320 "));
    CHECK_FALSE(has(text_of(data, pmc::format::table), "shares leave"));
}

TEST_CASE("folded stacks divide a scope's time among its functions, but not its page faults") {
    const std::string time = text_of(sampled_service(), pmc::format::folded);
    CHECK(has(time, "main;request;parse 0\n"
                    "main;request;parse;lexer::scan() 4040000\n"
                    "main;request;parse;odd\\x3bname\\x0a<b> 1010000\n"
                    "main;request;write_reply 1010000\n"
                    "main;request;write_reply;format 400000\n"));
    CHECK(text_of(sampled_service(), pmc::format::folded, {"page-faults"}) ==
          text_of(service(false), pmc::format::folded, {"page-faults"}));

    profile_data faults = sampled_service();
    faults.sampling = {"page-faults", event_role::page_faults, 1, 0, 0};
    CHECK(has(text_of(faults, pmc::format::folded), "main;request;parse;lexer::scan() 320\n"));
}

TEST_CASE("callers stand under their function in the table, and before it in folded stacks") {
    CHECK(has(text_of(sampled_with_callers(), pmc::format::table),
              "main/request/parse: 505 samples\n"
              "   60.0%  memset\n"
              "       40.0%  from lexer::reset() < parse()\n"
              "       20.0%  from tree::grow() < parse()\n"
              "   20.0%  [kernel]\n"
              "   20.0%  parse()\n"));
    CHECK(has(text_of(sampled_with_callers(), pmc::format::folded),
              "main;request;parse 0\n"
              "main;request;parse;parse();lexer::reset();memset 2020000\n"
              "main;request;parse;parse();tree::grow();memset 1010000\n"
              "main;request;parse;[kernel] 1010000\n"
              "main;request;parse;parse() 1010000\n"));
}

TEST_CASE("CPU time without samples gets a name for its cause, unless it may be chance") {
    const auto rest = [](u64 periods, bool misses_kernel, bool has_gaps) {
        profile_data data = service(false);
        data.sampling = {"cpu-clock", event_role::cpu_clock, 10'000, 0, 0, misses_kernel, has_gaps};
        data.rows[2].basis.count = periods * 10'000;
        add_samples(data, 2, {"work"}, 400);
        const auto& functions = data.rows[2].functions;
        return functions.size() == 1 ? "" : concat({functions[1].name, ' ', functions[1].samples});
    };
    CHECK(rest(700, true, false) == "[kernel] 300");
    CHECK(rest(700, true, true) == "[kernel, or not sampled] 300");
    CHECK(rest(700, false, true) == "[not sampled] 300");
    CHECK(rest(700, false, false) == "");
    CHECK(rest(430, true, false) == "");
    CHECK(rest(300, true, false) == "");
}

TEST_CASE("samples that stand for many periods each are not trusted like as many single ones") {
    profile_data data = sampled_with_callers();
    for (sampled_frame& frame : data.sampling.frames) frame.squares *= 16;
    add_up_functions(data.rows[2].functions, data.rows[2].basis, data.sampling);
    CHECK(has(text_of(data, pmc::format::table), "parse: 404 samples, too few to trust"));
}

TEST_CASE("a difference has the samples in between, and the kernel's part of that time") {
    profile_data earlier = sampled_with_callers();
    earlier.sampling.lost = 5;
    profile_data later = earlier;
    later.sampling.lost = 7;
    earlier.rows[2].calls = 1;
    later.rows[2].basis.count += 1'000'000;
    add_samples(later, 2, {"parse()"}, 10);
    profile_data other_event = later;

    deduct(later, earlier);
    const auto& functions = later.rows.at(2).functions;
    REQUIRE(functions.size() == 2);
    CHECK((functions[0].name == "[kernel]" && functions[0].samples == 90));
    CHECK((functions[1].name == "parse()" && functions[1].samples == 10));
    CHECK(later.sampling.lost == 2);

    other_event.sampling.run = other_event.rows[2].basis.run = 1;
    deduct(other_event, earlier);
    CHECK(samples_in(other_event.rows.at(2).functions) == 605);
}

TEST_CASE("the report says how much CPU time no scope has, where that matters") {
    profile_data data = empty(default_events(), false);
    std::vector<u64> values(data.statuses.size(), 1'000'000'000);
    add_call(data, add_row(data, no_parent, "main"), values);
    name_thread(data, "main");
    data.cpu_time = 7'000'000'000;
    CHECK(has(text_of(data, pmc::format::table),
              "Outside all scopes: 6.000 s of the process's 7.000 s of CPU time (85%)"));
    CHECK(has(text_of(data, pmc::format::json),
              R"("cpu_time": {"process": 7000000000, "outside_scopes": 6000000000})"));
    data.cpu_time = 1'050'000'000;
    CHECK_FALSE(has(text_of(data, pmc::format::table), "Outside"));
}

} // namespace functions_test
