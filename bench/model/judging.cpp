// The workloads on which the model's accuracy, speed and steadiness are judged.
#include "inputs.hpp"

#include <nlohmann/json.hpp>
#include <sqlite3.h>
#include <zlib.h>

#include <cmath>
#include <list>
#include <map>
#include <queue>
#include <regex>
#include <sstream>
#include <unordered_map>

namespace workloads {
namespace {

using numbers = std::vector<uint32_t>;
using words = std::vector<std::string>;

std::string make_json(size_t size) {
    std::mt19937 random{1};
    nlohmann::json records = nlohmann::json::array();
    for (size_t at = 0; at < size / 80; ++at)
        records.push_back({{"id", at},
                           {"name", "user " + std::to_string(random() % 100'000)},
                           {"score", static_cast<double>(random() % 10'000) / 100},
                           {"tags", {"red", "green"}},
                           {"active", random() % 2 == 0}});
    return records.dump();
}

std::vector<Bytef> pack(const std::string& text) {
    uLongf size = compressBound(text.size());
    std::vector<Bytef> packed(size);
    compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size());
    packed.resize(size);
    return packed;
}

workload compress_json(const char* name, size_t size) {
    return with_input(
        name, [=] { return make_json(size); },
        [](const std::string& text) { return pack(text).size(); });
}

workload parse_json(const char* name, size_t size) {
    return with_input(
        name, [=] { return make_json(size); },
        [](const std::string& text) { return nlohmann::json::parse(text).size(); });
}

workload write_json(const char* name, size_t size) {
    return with_input(
        name, [=] { return nlohmann::json::parse(make_json(size)); },
        [](const nlohmann::json& records) { return records.dump().size(); });
}

workload query(const char* name, size_t rows) {
    return with_input(
        name,
        [=] {
            return "create table t as with recursive n(i) as (select 1 union all select i + 1 from "
                   "n where i < " +
                   std::to_string(rows) +
                   ") select i, i * 7919 % 1009 as k, 'row ' || i as name from n;"
                   "create index by_k on t(k);"
                   "select k, count(*), max(name) from t group by k order by 2, 3";
        },
        [](const std::string& statements) {
            sqlite3* database = nullptr;
            sqlite3_open(":memory:", &database);
            if (sqlite3_exec(database, statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
                std::abort();
            return sqlite3_close(database);
        });
}

workload fill_map(const char* name, size_t count) {
    return with_input(
        name, [=] { return random_numbers(6 * count, count); },
        [](const numbers& keys) {
            std::map<uint64_t, int> seen;
            for (const uint32_t key : keys) ++seen[key];
            return seen.size();
        });
}

workload search_map(const char* name, size_t count) {
    return with_input(
        name,
        [=] {
            std::map<uint32_t, uint32_t> made;
            for (const uint32_t key : random_numbers(count)) made[key] = key;
            return made;
        },
        [=](const std::map<uint32_t, uint32_t>& map) {
            uint64_t found = 0;
            for (uint32_t turn = 0; turn < std::min<size_t>(4 * count, 50'000); ++turn)
                found += map.count(turn * 2654435761U);
            return found;
        });
}

workload count_words(const char* name, size_t count) {
    return with_input(
        name, [=] { return random_words(count, count / 5); },
        [](const words& all) {
            std::unordered_map<std::string, int> seen;
            for (const std::string& word : all) ++seen[word];
            return seen.size();
        });
}

template <class Item>
workload sort(const char* name, std::vector<Item> (*input)()) {
    return with_input(name, input, [](std::vector<Item> items) {
        std::sort(items.begin(), items.end());
        return items.size();
    });
}

workload walk_matrix(const char* name, size_t outer, size_t inner) {
    return with_input(
        name, [] { return numbers(size_t{2000} * 2000, 1); },
        [=](const numbers& cells) {
            uint64_t sum = 0;
            for (size_t i = 0; i < 2000; ++i)
                for (size_t j = 0; j < 2000; ++j) use(sum += cells[i * outer + j * inner]);
            return sum;
        });
}

workload walk_list(const char* name, bool shuffled) {
    return with_input(
        name,
        [=] {
            const numbers keys = random_numbers(400'000);
            std::list<uint32_t> list(keys.begin(), keys.end());
            if (shuffled) list.sort();
            return list;
        },
        [](const std::list<uint32_t>& list) {
            return std::accumulate(list.begin(), list.end(), 0U);
        });
}

double multiply_matrices(const std::vector<double>& cells) {
    constexpr size_t side = 150;
    std::vector<double> product(side * side);
    for (size_t i = 0; i < side; ++i)
        for (size_t j = 0; j < side; ++j)
            for (size_t k = 0; k < side; ++k)
                product[i * side + j] += cells[i * side + k] * cells[k * side + j];
    return product[side];
}

double attract_bodies(const std::vector<double>& places) {
    double energy = 0;
    for (size_t i = 0; i < 2400; i += 3)
        for (size_t j = 0; j < i; j += 3)
            energy += 1 / std::sqrt(1 + std::pow(places[i] - places[j], 2) +
                                    std::pow(places[i + 1] - places[j + 1], 2) +
                                    std::pow(places[i + 2] - places[j + 2], 2));
    return energy;
}

size_t edit_distance(const std::string& text) {
    constexpr size_t length = 1000;
    std::vector<size_t> row(length + 1);
    std::iota(row.begin(), row.end(), 0U);
    for (size_t i = 1; i <= length; ++i) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; ++j) {
            const size_t replaced = diagonal + (text[i] == text[length + j] ? 0 : 1);
            diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
        }
    }
    return row[length];
}

/// Node n has the edges from 4n to 4n + 3.
size_t search_graph(const numbers& edges) {
    std::vector<bool> seen(edges.size() / 4);
    numbers queue{0};
    for (size_t at = 0; at < queue.size(); ++at)
        for (size_t edge = 0; edge < 4; ++edge)
            if (const uint32_t next = edges[size_t{4} * queue[at] + edge]; !seen[next]) {
                seen[next] = true;
                queue.push_back(next);
            }
    return queue.size();
}

uint64_t sieve() {
    std::vector<char> composite(2'000'000);
    uint64_t primes = 0;
    for (size_t number = 2; number < composite.size(); ++number) {
        if (composite[number] != 0) continue;
        ++primes;
        for (size_t at = number * number; at < composite.size(); at += number) composite[at] = 1;
    }
    return primes;
}

size_t print_numbers(const numbers& all) {
    std::ostringstream out;
    for (const uint32_t number : all) out << number << ' ' << number / 7.0 << '\n';
    return out.str().size();
}

size_t keep_largest(const numbers& all) {
    std::priority_queue<uint32_t> heap;
    for (const uint32_t number : all) heap.push(number);
    while (heap.size() > 10) heap.pop();
    return heap.top();
}

uint64_t search_sorted(const numbers& sorted) {
    uint64_t found = 0;
    for (uint32_t turn = 0; turn < 50'000; ++turn)
        found += std::binary_search(sorted.begin(), sorted.end(), turn * 2654435761U) ? 1U : 0U;
    return found;
}

auto match_words(const std::string& text) {
    const std::regex pattern{"[a-f]+[0-9]*7 "};
    return std::distance(std::sregex_iterator{text.begin(), text.end(), pattern}, {});
}

uint64_t unpack(const std::vector<Bytef>& packed) {
    std::vector<Bytef> text(2 << 20);
    uLongf size = text.size();
    uncompress(text.data(), &size, packed.data(), packed.size());
    return size;
}

} // namespace

std::vector<workload> for_speed() {
    return {
        compress_json("zlib", 1 << 20),
        query("SQLite", 40'000),
        parse_json("nlohmann-json", 1 << 20),
        fill_map("std::map", 50'000),
    };
}

std::vector<workload> for_judging() {
    const auto doubles = [] { return random_numbers<double>(22'500, 100); };
    const auto text = [] { return random_text(4000); };
    return {
        write_json("json-dump", 1 << 20),
        with_input(
            "inflate", [] { return pack(random_text(100'000)); }, unpack),
        with_input(
            "crc32", [] { return std::vector<Bytef>(4 << 20, 1); },
            [](const std::vector<Bytef>& all) { return crc32_z(0, all.data(), all.size()); }),
        search_map("map-search", 300'000),
        count_words("word-count", 100'000),
        sort<uint32_t>("sort-numbers", [] { return random_numbers(100'000); }),
        sort<std::string>("sort-strings", [] { return random_words(30'000, 1 << 30); }),
        walk_matrix("rows", 2000, 1),
        walk_matrix("columns", 1, 2000),
        walk_list("list-in-order", false),
        walk_list("list-shuffled", true),
        with_input("matrix-product", doubles, multiply_matrices),
        with_input("n-body", doubles, attract_bodies),
        with_input("edit-distance", text, edit_distance),
        with_input("regex", text, match_words),
        with_input(
            "graph-search", [] { return random_numbers(1'200'000, 300'000); }, search_graph),
        without_input("sieve", sieve),
        with_input(
            "ostream", [] { return random_numbers(10'000); }, print_numbers),
        with_input(
            "heap", [] { return random_numbers(80'000); }, keep_largest),
        with_input(
            "binary-search",
            [] {
                numbers all(4'000'000);
                for (uint32_t at = 0; at < all.size(); ++at) all[at] = at * 1000;
                return all;
            },
            search_sorted),
    };
}

std::vector<workload> for_steadiness() {
    return {
        query("SQLite-10", 10),
        query("SQLite-3000", 3000),
        parse_json("parse-200", 200),
        parse_json("parse-20K", 20'000),
        parse_json("parse-300K", 300'000),
        compress_json("zlib-20K", 20'000),
        fill_map("fill-5", 5),
        fill_map("fill-300", 300),
        fill_map("fill-5000", 5000),
        count_words("words-20", 20),
        count_words("words-5000", 5000),
        with_input(
            "ostream-3", [] { return random_numbers(3); }, print_numbers),
        write_json("dump-200", 200),
        write_json("dump-20K", 20'000),
        write_json("dump-300K", 300'000),
        search_map("search-20", 20),
        search_map("search-1000", 1000),
        search_map("search-30000", 30'000),
    };
}

} // namespace workloads
