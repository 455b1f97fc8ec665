// Checks of unchanged code, for bench/run to repeat in varying surroundings.
//
// usage: steady SEED small [ALLOWANCES]   twelve checks that allocate, in an order that SEED gives
//        steady SEED libraries            SQLite, nlohmann-json and more, in such an order
//        steady SEED stack                string code on the stack, at +0%
#include "check/steady_loads.hpp"

#include <nlohmann/json.hpp>
#include <sqlite3.h>

#include <cstdio>
#include <cstdlib>
#include <regex>
#include <sstream>
#include <thread>

static void use_sqlite() {
    sqlite3* database = nullptr;
    sqlite3_open(":memory:", &database);
    const int status = sqlite3_exec(
        database,
        "create table t(id integer primary key, name text);"
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000) "
        "insert into t select i, 'name ' || (i * 7919 % 3001) from n;"
        "create index by_name on t(name); select count(*) from t a join t b using(name);",
        nullptr, nullptr, nullptr);
    if (status != SQLITE_OK) std::abort();
    sqlite3_close(database);
}

static std::string check_libraries(unsigned seed) {
    std::string text = "[";
    for (int order = 0; order < 2000; ++order)
        text += R"({"id": )" + std::to_string(order) + R"(, "customer": "a customer called )" +
                std::to_string(order % 977) + R"(", "prices": [19.5, 4, 120]},)";
    text.back() = ']';
    std::pair<const char*, std::function<void()>> checks[] = {
        {"sqlite", use_sqlite},
        {"json", [&] { pmc::keep(nlohmann::json::parse(text).dump()); }},
        {"regex", [] { pmc::keep(std::regex_match("abc12", std::regex{"[a-c]+[0-9]+"})); }},
        {"stream", [] { pmc::keep((std::ostringstream{} << 12345).str()); }},
        {"thread", [] {
             std::thread{steady_loads::allocate, std::size_t{4}}.join();
         }}};
    std::minstd_rand random{seed + 1};
    std::shuffle(std::begin(checks), std::end(checks), random);
    steady_loads::heap_clutter clutter;
    std::string failures;
    for (const auto& [name, work] : checks) {
        clutter.stir(random);
        const pmc::verdict found = pmc::check_baseline(name, work);
        if (!found) failures += found.message() + '\n';
    }
    return failures;
}

int main(int count, char** arguments) {
    if (count < 3) return 2;
    const auto seed = static_cast<unsigned>(std::strtoul(arguments[1], nullptr, 10));
    const std::string_view kind = arguments[2];
    const std::string failures =
        kind == "stack"       ? steady_loads::check_strings(seed)
        : kind == "libraries" ? check_libraries(seed)
                              : steady_loads::check_allocating(seed, count > 3 ? arguments[3] : "");
    std::fputs(failures.c_str(), stdout);
    return failures.empty() ? 0 : 1;
}
