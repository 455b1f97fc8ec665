// What counting instructions in software costs on four real workloads, beside a native run.
// With --native it only times them, which bench/run uses to get callgrind's figures.
#include <pmc/check.hpp>

#include <nlohmann/json.hpp>
#include <sqlite3.h>
#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <random>

namespace {

double cpu_milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

template <class Work>
double time_of(const Work& work) {
    const double start = cpu_milliseconds();
    pmc::keep(work());
    return cpu_milliseconds() - start;
}

std::string make_json(std::size_t size) {
    std::mt19937 random{1};
    nlohmann::json records = nlohmann::json::array();
    for (std::size_t at = 0; at < size / 80; ++at)
        records.push_back({{"id", at},
                           {"name", "user " + std::to_string(random() % 100'000)},
                           {"score", static_cast<double>(random() % 10'000) / 100},
                           {"tags", {"red", "green"}},
                           {"active", random() % 2 == 0}});
    return records.dump();
}

int compress_text(const std::string& text) {
    uLongf size = compressBound(text.size());
    std::vector<Bytef> packed(size);
    return compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
}

int query_database() {
    sqlite3* database = nullptr;
    sqlite3_open(":memory:", &database);
    const int status = sqlite3_exec(
        database,
        "create table t as with recursive n(i) as (select 1 union all select i + 1 from n "
        "where i < 40000) select i, i * 7919 % 1009 as k, 'row ' || i as name from n;"
        "create index by_k on t(k);"
        "select k, count(*), max(name) from t group by k order by 2, 3",
        nullptr, nullptr, nullptr);
    sqlite3_close(database);
    if (status != SQLITE_OK) std::abort();
    return status;
}

std::size_t fill_map() {
    std::mt19937 random{1};
    std::map<std::uint64_t, int> seen;
    for (int turn = 0; turn < 300'000; ++turn) ++seen[random() % 50'000];
    return seen.size();
}

constexpr const char* steady_events =
    "steady-instructions,allocations,allocated-bytes,peak-heap,system-calls";

/// The least of five rounds. The counted time is all of measure(), translating included.
template <class Work>
void compare(const char* name, bool native_only, const Work& work) {
    double native = std::min(time_of(work), time_of(work));
    if (native_only) return (void)std::printf("%s %f\n", name, native);
    double counted = 1e9;
    double steady = 1e9;
    std::uint64_t instructions = 0;
    for (int round = 0; round < 5; ++round) {
        native = std::min(native, time_of(work));
        counted = std::min(counted, time_of([&] {
                               const pmc::counts found = pmc::measure("instructions", work);
                               return instructions = found["instructions"].value().value_or(0);
                           }));
        steady = std::min(steady, time_of([&] { return pmc::measure(steady_events, work); }));
    }
    std::printf("%s %f %f %llu %f\n", name, native, counted,
                static_cast<unsigned long long>(instructions), steady);
}

void time_small_check(const char* budget) {
    const auto check = [&] {
        return static_cast<bool>(pmc::check(budget, [] { return std::to_string(1e9).size(); }));
    };
    const double first = time_of(check);
    double later = first;
    for (int round = 0; round < 20; ++round) later = std::min(later, time_of(check));
    (void)std::fprintf(stderr, "a small check of %-28s %5.2f ms; the first takes %5.2f\n", budget,
                       later, first);
}

} // namespace

int main(int argc, char**) try {
    const bool native_only = argc > 1;
    setenv("PMC_READ", "step", 1); // even beside a PMU
    if (!native_only) {
        time_small_check("instructions < 1M");
        time_small_check("steady-instructions < 1M");
    }
    const std::string text = make_json(1 << 20);
    compare("zlib", native_only, [&] { return compress_text(text); });
    compare("SQLite", native_only, query_database);
    compare("nlohmann-json", native_only, [&] { return nlohmann::json::parse(text).size(); });
    compare("std::map", native_only, fill_map);
} catch (const std::exception& error) {
    std::printf("%s\n", error.what());
    return 1;
}
