// A failure says in which functions the count arose.
#include "check/helpers.hpp"

#include <pmc/check.hpp>
#include <pmc/detail/check/function_costs.hpp>

#include <vector>

namespace functions_test {

using pmc::outcome;

// Each takes two instructions a turn, and a few more. They differ so that they are not merged.
[[gnu::noinline]] static void heavy(std::uint64_t turns) { support::known_loop(turns); }
[[gnu::noinline]] static void light(std::uint64_t turns) { support::known_loop(turns + 1); }

[[gnu::noinline]] static void allocate(std::uint64_t times) {
    for (; times > 0; --times) pmc::keep(std::make_unique<int>().get());
}

struct program {
    std::uint64_t heavy_turns;
    std::uint64_t light_turns;
    std::uint64_t allocations = 0;
    void operator()() const {
        heavy(heavy_turns);
        light(light_turns);
        allocate(allocations);
    }
};

struct row {
    std::vector<long> numbers;
    std::string function;
};

/// The rows under the first line that ends with `heading`.
std::vector<row> table_in(const pmc::verdict& found, const std::string& heading) {
    const std::size_t start = found.message().find(heading + '\n');
    REQUIRE_MESSAGE(start != std::string::npos, found.message());
    std::istringstream lines{found.message().substr(start + heading.size() + 1)};
    std::vector<row> rows;
    for (std::string line; std::getline(lines, line) && line[0] == ' ';) {
        std::istringstream cells{line};
        row& next = rows.emplace_back();
        for (long number = 0; cells >> number;) next.numbers.push_back(number);
        cells.clear();
        std::getline(cells, next.function);
    }
    REQUIRE(!rows.empty());
    return rows;
}

pmc::verdict check_program(const char* allowances, const program& work) {
    return pmc::check_baseline("program", allowances, work);
}

TEST_CASE("a failed budget lists the heaviest functions, static ones too") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    for (const char* budget : {"instructions <= 50k", "steady-instructions <= 50k"}) {
        const std::vector<row> rows =
            table_in(pmc::check(budget, program{20'000, 6000}), "heaviest functions");
        REQUIRE(rows.size() >= 2);
        CHECK_MENTIONS(rows[0].function, "functions_test::heavy(");
        CHECK(std::abs(rows[0].numbers.at(0) - 40'005) <= 10);
        CHECK_MENTIONS(rows[1].function, "functions_test::light(");
        for (const row& listed : rows) CHECK_OMITS(listed.function, "pmc::");
    }
    CHECK_OMITS(pmc::check("instructions <= 60k", program{20'000, 6000}).message(), "heavy");
    CHECK_OMITS(pmc::check("instructions >= 60k", program{20'000, 6000}).message(), "heavy");
}

TEST_CASE("a failed baseline names the function that grew, however light it is") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return check_program("instructions +1%", {50'000, 500}); }));
    CHECK_OMITS(scratch.text(), "heavy");

    const pmc::verdict slower = check_program("instructions +1%", {50'010, 2000});
    CHECK(slower.outcome() == outcome::fail);
    const std::vector<row> rows = table_in(slower, "functions that grew most");
    REQUIRE(rows.size() >= 2);
    CHECK_MENTIONS(rows[0].function, "light(");
    CHECK(rows[0].numbers.at(0) == 3000);
    CHECK(std::abs(rows[0].numbers.at(1) - 1005) <= 10);
    CHECK(rows[0].numbers.at(2) == rows[0].numbers.at(1) + 3000);
    CHECK(rows[1].numbers.at(0) == 20);
    CHECK_OMITS(slower.message(), "warm_up");
}

/// The sum of one column, and the number that the message gives after `words`.
std::pair<long, long> sum_and_total(const pmc::verdict& found, const std::string& heading,
                                    std::size_t column, const std::string& words) {
    long sum = 0;
    for (const row& listed : table_in(found, heading))
        sum += listed.numbers.empty() ? 0 : listed.numbers.at(column);
    return {sum, std::stol(found.message().substr(found.message().find(words) + words.size()))};
}

TEST_CASE("the functions that shrank are listed too, and the rows add up to the totals") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const char* allowance = "instructions +1%";
    REQUIRE(helpers::recording([&] { return check_program(allowance, {5000, 1, 3}); }));
    const pmc::verdict moved = check_program(allowance, {1000, 6000, 3});
    const row shrunk = table_in(moved, "functions that shrank most")[0];
    CHECK_MENTIONS(shrunk.function, "heavy(");
    CHECK(shrunk.numbers.at(0) == -8000);
    for (const auto& [sum, total] :
         {sum_and_total(moved, "grew most", 0, "which is "),
          sum_and_total(moved, "grew most", 1, "baseline of "),
          sum_and_total(moved, "grew most", 2, "measured "),
          sum_and_total(pmc::check("instructions < 9", program{9, 9}), "functions", 0, "measured "),
          sum_and_total(pmc::check("instructions < 9", program{9, 9, 9}), "functions", 0,
                        "measured ")})
        CHECK(sum == total);
}

TEST_CASE("growth in functions that the recording never ran suggests warm_up") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    const auto check = [](bool is_first_use) {
        return pmc::check_baseline("lazy", "steady-instructions +1%", [=] {
            if (is_first_use) heavy(5000);
            light(100);
        });
    };
    REQUIRE(helpers::recording([&] { return check(false); }));
    CHECK_MENTIONS(check(true).message(), "set measure_options::warm_up");
}

TEST_CASE("it names the function that allocates more") {
    SKIP_UNLESS(helpers::can_step && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return check_program("allocations +0", {9, 9, 5}); }));
    const std::vector<row> rows =
        table_in(check_program("allocations +0", {9, 9, 7}), "functions that grew most");
    CHECK_MENTIONS(rows[0].function, "allocate(");
    CHECK(rows[0].numbers == std::vector<long>{2, 5, 7});

    const helpers::scratch_baseline from_none;
    REQUIRE(helpers::recording([] { return check_program("allocations +0", {9, 9, 0}); }));
    const pmc::verdict first = check_program("allocations +0", {9, 9, 1});
    CHECK(table_in(first, "functions that grew most")[0].numbers == std::vector<long>{1, 0, 1});
    CHECK_OMITS(first.message(), ".details");
}

TEST_CASE("the stubs that lead to a library have a name too") {
    SKIP_UNLESS(std::string_view{pmc::detail::architecture} == "x86_64");
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const auto call_library = [] {
        for (int turn = 0; turn < 1000; ++turn) pmc::keep(getenv(""));
    };
    CHECK_MENTIONS(pmc::check("steady-instructions < 9", call_library).message(), "  getenv@plt");
}

TEST_CASE("details that belong to another figure are not used") {
    SKIP_UNLESS(helpers::steps() && !helpers::sanitized);
    const helpers::scratch_baseline scratch;
    REQUIRE(helpers::recording([] { return check_program("instructions +1%", {5000, 500}); }));
    const std::string text = scratch.text();
    scratch.write(text.substr(0, text.rfind('|')) + "| 9000\n");
    const pmc::verdict found = check_program("instructions +1%", {5000, 500});
    CHECK_MENTIONS(table_in(found, "heaviest functions")[0].function, "heavy(");
    CHECK_MENTIONS(found.message(), "record the earlier code again");
}

TEST_CASE("a long name is shortened, and the parts of a split function have one name") {
    const std::pair<const char*, const char*> cases[] = {
        {"parse(char const*) [clone .isra.0] [clone .cold]", "parse(char const*)"},
        {"deflate_slow.part.0", "deflate_slow"},
        {"(anonymous namespace)::list<int>::sort()", "(anonymous namespace)::list<int>::sort()"},
        {"lexer<basic_json<std::map, std::vector>, input<char> >::scan()", "lexer<...>::scan()"},
        {"bool operator< <std::pair<unsigned long, char> >(a&)", "bool operator< <...>(a&)"},
        {"out<std::pair<unsigned long, char> >::operator<<(int)", "out<...>::operator<<(int)"},
        {"call<decltype (a->b), &key::operator> >::run()", "call<...>::run()"},
        {"f(void (*)(int), unsigned long, unsigned long) const", "f(...) const"},
        {"unbalanced>(<", "unbalanced>(<"}};
    for (const auto& [name, shortened] : cases)
        CHECK(pmc::detail::short_function_name(name) == std::string{shortened});
}

} // namespace functions_test
