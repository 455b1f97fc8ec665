// SQLite with a few scopes, for `bench/run sampling`.
//   sampling         the workload, whose CPU time goes to stdout
//   sampling names   the time to name 10,000 addresses in this program
//   sampling memory  resident memory after few samples, and after many
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <sqlite3.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <set>

extern "C" const char etext[];
extern "C" const char __executable_start[]; // NOLINT(bugprone-reserved-identifier)

namespace {

void execute(sqlite3* database, const char* statement) {
    if (sqlite3_exec(database, statement, nullptr, nullptr, nullptr) != SQLITE_OK) std::abort();
}

void workload() {
    PMC_FUNCTION();
    sqlite3* database = nullptr;
    sqlite3_open(":memory:", &database);
    execute(database, "create table t(id integer primary key, name text, amount integer)");
    {
        PMC_SCOPE("fill");
        execute(database,
                "with recursive n(i) as (select 1 union all select i + 1 from n limit 200000) "
                "insert into t select i, 'name' || (i * 7919 % 50021), i % 997 from n");
    }
    {
        PMC_SCOPE("index");
        execute(database, "create index by_name on t(name)");
    }
    for (int turn = 0; turn < 20'000; ++turn) {
        PMC_SCOPE("look up");
        execute(
            database,
            ("select sum(amount) from t where name = 'name" + std::to_string(turn) + "'").c_str());
    }
    for (int turn = 0; turn < 20; ++turn) {
        PMC_SCOPE("scan");
        execute(database, "select count(*) from t where amount % 7 = 3 and name like '%12%'");
    }
    sqlite3_close(database);
}

void name_addresses() {
    const auto first = reinterpret_cast<std::uintptr_t>(__executable_start);
    const std::uintptr_t step = (reinterpret_cast<std::uintptr_t>(etext) - first) / 10'000;
    std::set<std::string> names;
    const auto start = std::chrono::steady_clock::now();
    for (std::uintptr_t at = 0; at < 10'000; ++at)
        names.insert(pmc::function_at(first + at * step));
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    std::printf("%.2f s for 10,000 addresses in %zu functions; the goal is 1 s\n", taken.count(),
                names.size());
}

void show_memory() {
    for (int round = 1; round <= 8; ++round) {
        workload();
        std::ifstream statm{"/proc/self/statm"};
        double pages = 0;
        statm >> pages >> pages;
        if (round == 2 || round == 8)
            std::printf("%.1f MiB resident after %d rounds\n", pages * 4096 / (1 << 20), round);
    }
}

} // namespace

int main(int count, char** arguments) {
    const std::string mode = count > 1 ? arguments[1] : "";
    if (mode == "names") {
        name_addresses();
    } else if (mode == "memory") {
        show_memory();
    } else {
        workload();
        std::printf("%.3f\n", static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    }
}
