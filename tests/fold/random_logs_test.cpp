// The fold against a simple model, and its ways against each other, on seeded random logs.
#include "scripted_log.hpp"

#include <array>
#include <random>

namespace fold_tests::random_logs_test {

const scope_name names[] = {literal("a"),
                            literal("b"),
                            literal("c"),
                            literal("a"),
                            name_from_text("b", name_kind::scope),
                            name_from_text("named", name_kind::scope),
                            literal("coroutine", true),
                            own_work_name};
constexpr size_t ordinary_names = 6;

struct amount {
    u64 ticks = 0;
    u64 faults = 0;
};

struct model_call {
    amount total;
    amount self;
    u64 items = 0;
    std::optional<u64> tag;                            // its own, or else the one that it inherits
    std::map<std::string, std::pair<u64, u64>> inside; // calls and ticks
};

struct model_path {
    std::vector<model_call> calls;
    u64 recursive_calls = 0;
};

/// Writes the log of a random program whose calls all end in order, and keeps what each really did.
class orderly_program {
public:
    orderly_program(scripted_log& log, unsigned seed) : log_(log), random_(seed) {
        for (int turn = 0; turn < 20; ++turn) {
            model_call outside;
            make_calls("", "", outside, 1);
        }
    }

    std::map<std::string, model_path> paths;

private:
    u64 below(u64 limit) { return random_() % limit; }

    void make_calls(const std::string& path, std::string_view open, model_call& around, u64 depth) {
        const scope_name& name = names[below(ordinary_names)];
        const std::string own = path + (path.empty() ? "" : "/") + std::string{name.text};
        const bool are_leaves = depth == 5 || below(3) == 0;
        for (u64 turns = are_leaves ? 1 + below(8) : 1; turns > 0; --turns) {
            model_call call;
            call.tag = around.tag;
            const bool recurses = name.text == open;
            log_.enter(name, depth, depth);
            for (u64 steps = are_leaves ? 1 : below(6); steps > 0; --steps)
                take_step(recurses ? path : own, name.text, recurses ? around : call,
                          are_leaves ? 0 : depth + 1);
            log_.leave(depth, depth);
            if (recurses) {
                ++paths[path].recursive_calls;
            } else {
                paths[own].calls.push_back(call);
                auto& [calls, ticks] = around.inside[std::string{name.text}];
                ++calls;
                ticks += call.total.ticks;
            }
            around.total.ticks += call.total.ticks;
            around.total.faults += call.total.faults;
        }
    }

    /// With a depth of 0, it makes no call.
    void take_step(const std::string& path, std::string_view open, model_call& call, u64 depth) {
        const u64 choice = below(depth == 0 ? 10 : 20);
        const u64 number = below(u64{4} << below(16));
        if (choice >= 10) return make_calls(path, open, call, depth);
        if (choice == 0) {
            log_.note(entry_type::items, number);
            call.items += number;
        } else if (choice == 1) {
            log_.note(entry_type::tag, number);
            call.tag = number;
        } else if (choice == 2) {
            log_.pause(number);
            log_.add({word_of(entry_type::resume), 0, 0, 0});
        } else {
            const u64 faults = choice == 3 ? below(4) : 0;
            log_.work(number, faults);
            for (amount* sum : {&call.total, &call.self})
                *sum = {sum->ticks + number, sum->faults + faults};
        }
    }

    scripted_log& log_;
    std::mt19937 random_;
};

/// All that a row says, but for its corrections, its drops and the details of its slowest calls.
std::vector<u64> figures_of(const path_row& row) {
    std::vector<u64> figures{row.calls, row.recursive_calls, row.sums[path_sum::items]};
    for (const slow_call& slow : row.slowest) figures.push_back(slow.duration);
    std::sort(figures.begin() + 3, figures.end());
    for (const tally& counted : row.tallies) {
        const distribution& values = counted.values;
        figures.insert(figures.end(), {counted.total.count, counted.self.count, values.min,
                                       values.max, counted.total.missed});
        for (size_t at = 0; at < values.buckets.size(); ++at)
            figures.insert(figures.end(), values.buckets[at], values.first_bucket + at);
    }
    return figures;
}

std::vector<u64> figures_of(const model_path& path, const scripted_log& log) {
    std::vector<u64> figures{path.calls.size() + path.recursive_calls, path.recursive_calls, 0};
    for (const model_call& call : path.calls) figures[2] += call.items;
    for (size_t column = 0; column < log.layout.events; ++column) {
        std::vector<u64> values;
        u64 total = 0;
        u64 self = 0;
        for (const model_call& call : path.calls) {
            total += values.emplace_back(log.count_in(column, call.total.ticks, call.total.faults));
            self += log.count_in(column, call.self.ticks, call.self.faults);
        }
        std::sort(values.begin(), values.end());
        for (size_t at = 0; at < values.size() && column == wall_column; ++at)
            if (at + max_slow_calls >= values.size()) figures.push_back(values[at]);
        figures.insert(figures.end(), {total, self, values.front(), values.back(), 0});
        for (const u64 value : values) figures.push_back(bucket_of(value));
    }
    return figures;
}

auto inside_of(const slow_call& slow) {
    decltype(model_call::inside) inside;
    for (const inner_scope& inner : slow.inside)
        inside[inner.name] = {inner.calls, inner.values[wall_column]};
    return inside;
}

bool has_call(const model_path& path, const slow_call& slow, bool is_root) {
    return std::any_of(path.calls.begin(), path.calls.end(), [&](const model_call& call) {
        return call.total.ticks == slow.duration && call.tag == slow.tag &&
               (is_root ? call.inside == inside_of(slow) : slow.inside.empty());
    });
}

TEST_CASE("every way of folding gives what a random program really did") {
    for (unsigned seed = 0; seed < 80; ++seed) {
        CAPTURE(seed);
        scripted_log log{shapes[seed % std::size(shapes)]};
        const orderly_program program{log, seed};
        for (const way chosen : ways) {
            CAPTURE(static_cast<int>(chosen));
            const rows_by_path rows = rows_of(log.fold(chosen, 1 + seed * 7 % 100)->tree);
            REQUIRE(rows.size() == program.paths.size());
            for (const auto& row : rows) {
                CAPTURE(row.first);
                const model_path& truth = program.paths.at(row.first);
                REQUIRE(figures_of(row.second) == figures_of(truth, log));
                REQUIRE(row.second.dropped == 0);
                for (const slow_call& slow : row.second.slowest)
                    REQUIRE(has_call(truth, slow, row.second.parent == no_parent));
            }
        }
    }
}

/// Calls that are left, end twice and end out of order. Each has a frame to itself: of several in
/// one frame, the loop asks only whether the innermost was left.
void write_disorder(scripted_log& log, unsigned seed) {
    std::mt19937 random{seed};
    u64 depth = 0;
    for (int step = 0; step < 2000; ++step) {
        log.work(random() % 300, random() % 16 == 0 ? 1 : 0);
        const u64 choice = random() % 40;
        if (choice == 0) {
            depth = random() % (depth + 1);
        } else if (choice == 1) {
            const u64 guard = 1 + random() % 8;
            log.leave(guard, random() % 8);
        } else if (choice < 5) {
            log.note(choice == 2 ? entry_type::tag : entry_type::items, random() % 100);
        } else if (depth == 0 || (choice < 22 && depth < 4)) {
            ++depth;
            log.enter(names[random() % std::size(names)], depth, depth);
        } else {
            log.leave(depth, depth);
            --depth;
        }
    }
}

TEST_CASE("the ways agree on logs that are out of order, where there is no truth") {
    u64 dropped = 0;
    for (unsigned seed = 0; seed < 80; ++seed) {
        CAPTURE(seed);
        scripted_log log{shapes[seed % std::size(shapes)]};
        write_disorder(log, seed);
        const rows_by_path expected = rows_of(log.fold(way::entry_by_entry)->tree);
        for (const way chosen : {way::by_loop, way::whole_readings}) {
            CAPTURE(static_cast<int>(chosen));
            const rows_by_path rows = rows_of(log.fold(chosen, 1 + seed * 7 % 100)->tree);
            REQUIRE(rows.size() == expected.size());
            for (const auto& row : rows) {
                CAPTURE(row.first);
                const path_row& same = expected.at(row.first);
                REQUIRE(figures_of(row.second) == figures_of(same));
                REQUIRE(row.second.dropped_by_cause == same.dropped_by_cause);
                REQUIRE(row.second.tallies[0].correction == same.tallies[0].correction);
                dropped += same.dropped;
            }
        }
    }
    CHECK(dropped > 1000);
}

/// As PMC_SCOPE_EVERY's site has them.
const std::array<scope_name, 3> weighted_names = [] {
    std::array<scope_name, 3> site{literal("c"), literal("c"), literal("c")};
    site[1].weight = 1;
    site[2].weight = 50;
    return site;
}();

/// Thousands of calls on a few paths, with costs that mostly set no record. So the loop takes
/// nearly all of them, where the logs above mostly make it hand over.
void write_routine(scripted_log& log, std::mt19937& random, u64 depth) {
    const u64 choice = random() % 200;
    const scope_name& name =
        choice < 2 ? weighted_names[1 + choice] : names[choice % (choice < 20 ? 7 : 2)];
    log.enter(name, depth, depth);
    for (u64 steps = random() % 4; steps > 0; --steps) {
        const u64 step = random() % 2000;
        if (step < 900 && depth < 3) {
            write_routine(log, random, depth + 1);
        } else if (step < 1100) {
            log.note(step % 2 == 0 ? entry_type::items : entry_type::tag, step);
        } else if (step < 1150) {
            log.pause(step);
            log.add({word_of(entry_type::resume), 0, 0, 0});
        } else { // the rare long ones do not fit a float, or a lane
            log.work(step == 1999 ? u64{1} << (22 + random() % 12) : random() % (2U << step % 8),
                     step % 16 == 0 ? 1 : 0);
        }
    }
    log.leave(depth, depth);
}

TEST_CASE("the loop equals the general fold on long logs, with any number of columns") {
    for (unsigned seed = 0; seed < 4 * std::size(shapes); ++seed) {
        CAPTURE(seed);
        scripted_log log{shapes[seed % std::size(shapes)]};
        std::mt19937 random{seed};
        for (int call = 0; call < 2000; ++call) write_routine(log, random, 1);
        const size_t log_size = 5 + seed * 37 % 400;
        log.interval = log_size * (1 + 2000 / log_size);
        const rows_by_path expected = rows_of(log.fold(way::entry_by_entry, log_size)->tree);
        const auto fold = log.fold(way::by_loop, log_size);
        REQUIRE(fold->loop_stack != nullptr);
        const rows_by_path rows = rows_of(fold->tree);
        REQUIRE(rows.size() == expected.size());
        for (const auto& row : rows) {
            CAPTURE(row.first);
            const path_row& same = expected.at(row.first);
            REQUIRE(figures_of(row.second) == figures_of(same));
            for (size_t event = 0; event < same.tallies.size(); ++event)
                REQUIRE(row.second.tallies[event].correction == same.tallies[event].correction);
            for (size_t at = 0; at < same.slowest.size(); ++at) {
                REQUIRE(row.second.slowest[at].tag == same.slowest[at].tag);
                REQUIRE(row.second.slowest[at].start == same.slowest[at].start);
            }
            REQUIRE(row.second.runners_up.size() == same.runners_up.size());
            for (const auto calls : {&path_row::slowest, &path_row::runners_up})
                for (size_t at = 0; at < (same.*calls).size(); ++at) {
                    const slow_call& slow = (row.second.*calls)[at];
                    REQUIRE(slow.interval == (same.*calls)[at].interval);
                    REQUIRE(inside_of(slow) == inside_of((same.*calls)[at]));
                }
        }
    }
}

TEST_CASE("a path keeps the slowest calls since any of the last intervals, in bounded memory") {
    constexpr u64 calls_in_interval = 5;
    for (unsigned seed = 0; seed < 20; ++seed) {
        CAPTURE(seed);
        std::mt19937 random{seed};
        scripted_log log;
        log.interval = 2 * calls_in_interval;
        std::vector<u64> durations;
        while (durations.size() <
               40 * calls_in_interval) { // at worst, each is quicker than the last
            durations.push_back(seed == 0 ? 10'000 - durations.size() : 1 + random() % 1'000'000);
            log.enter(names[0], 1, 1);
            log.work(durations.back());
            log.leave(1, 1);
        }
        const path_row row = rows_of(log.fold(way::by_loop, log.interval)->tree).at("a");
        REQUIRE(row.slowest.size() + row.runners_up.size() <= max_kept_calls);
        for (u64 intervals = 1; intervals <= (seed == 0 ? 9 : 40); ++intervals) {
            std::vector<u64> truth(durations.rbegin(),
                                   durations.rbegin() +
                                       static_cast<long>(intervals * calls_in_interval));
            std::sort(truth.rbegin(), truth.rend());
            path_row since;
            for (const auto* calls : {&row.slowest, &row.runners_up})
                for (const slow_call& call : *calls)
                    if (call.interval + intervals > 40) add_slow_call(since, call);
            for (size_t at = 0; at < (intervals <= 2 ? max_slow_calls : 1); ++at)
                REQUIRE(since.slowest.at(at).duration == truth[at]);
        }
    }
}

TEST_CASE("the loop finds the bucket that the general fold does") {
    for (u32 value = 0; value < 1U << 24; value += 1 + value / 1000) {
        const lanes found = buckets_of(lanes{value, value | value >> 1 | value >> 2, 0, 0});
        REQUIRE(found[0] == bucket_of(value));
        REQUIRE(found[1] == bucket_of(value | value >> 1 | value >> 2));
    }
    CHECK(buckets_of(lanes{(1U << 24) - 1, 0, 0, 0})[0] == bucket_of((1U << 24) - 1));
}

TEST_CASE("a call with a weight stands for that many, and so do the calls inside it") {
    scripted_log log;
    log.enter(names[0], 1, 1);
    log.work(3000);
    for (int turn = 0; turn < 2; ++turn) {
        log.enter(weighted_names[2], 2, 2);
        log.work(40);
        log.note(entry_type::items, 3);
        log.enter(names[1], 3, 3);
        log.work(10);
        log.leave(3, 3);
        log.leave(2, 2);
    }
    log.work(4000);
    log.leave(1, 1);
    for (const way chosen : ways) {
        const rows_by_path rows = rows_of(log.fold(chosen)->tree);
        const tally& around = rows.at("a").tallies[wall_column];
        CHECK((around.total.count == 7100 && !around.total.is_estimate));
        CHECK((around.self.count == 2100 && around.self.is_estimate));
        const path_row& row = rows.at("a/c");
        CHECK(row.calls == 100);
        CHECK(row.sums[path_sum::estimated_calls] == 98);
        CHECK(row.sums[path_sum::items] == 300);
        CHECK(row.tallies[wall_column].total.count == 5000);
        CHECK(row.tallies[wall_column].values.max == 50);
        CHECK(rows.at("a/c/b").calls == 100);
        CHECK(rows.at("a/c/b").tallies[wall_column].total.count == 1000);
        CHECK(is_estimated(rows.at("a/c/b")));
    }
}

} // namespace fold_tests::random_logs_test
