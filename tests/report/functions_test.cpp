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

TEST_CASE("a difference has the samples in between, ranked anew") {
    profile_data later = sampled_service();
    later.sampling.lost = 7;
    profile_data earlier = later;
    earlier.sampling.lost = 5;
    earlier.rows[2].calls = earlier.rows[3].calls = 1;
    earlier.rows[2].functions = {{"lexer::scan()", 400}};
    deduct(later, earlier);
    REQUIRE(later.rows.at(2).functions.size() == 2);
    CHECK(later.rows[2].functions[0].samples == 101);
    CHECK(later.rows[2].functions[1].samples == 4);
    CHECK(later.rows.at(3).functions.empty());
    CHECK(later.sampling.lost == 2);
}

} // namespace functions_test
