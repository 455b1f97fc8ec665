// The parts behind PMC_SAMPLE, without the scope runtime. Page faults make the samples exact.
#include "fixtures.hpp"

#include <pmc/detail/sampling/scope_service.hpp>

#include <thread>

namespace scope_samples_test {

using namespace support;
using namespace pmc::detail;

template <class Value>
struct zeroed {
    Value& value = *static_cast<Value*>(map_memory(sizeof(Value)));
    ~zeroed() { unmap_memory(&value, sizeof(Value)); }
};

/// One page that faults anew each time it is touched.
struct refaulting_page {
    char* page = static_cast<char*>(map_memory(page_size()));
    ~refaulting_page() { unmap_memory(page, page_size()); }

    [[gnu::always_inline]] void fault(int times, char value) const {
        for (; times > 0; --times) {
            *static_cast<volatile char*>(page) = value;
            madvise(page, page_size(), MADV_DONTNEED);
        }
    }
};

[[gnu::noinline]] void first_phase(const refaulting_page& page, int faults) {
    page.fault(faults, 1);
}
[[gnu::noinline]] void second_phase(const refaulting_page& page, int faults) {
    page.fault(faults, 2);
}

sampling_summary named(const scope_samples& shared) {
    sampling_summary summary;
    name_frames(shared, {}, summary);
    return summary;
}

u64 samples_of(const sampling_summary& all, u64 path, const char* function) {
    u64 sum = 0;
    for (const sampled_frame& frame : all.frames)
        if (frame.samples != 0 && frame.path == path && mentions(all.names[frame.name], function))
            sum += frame.samples;
    return sum;
}

TEST_CASE("samples go to the path that is named when they are collected, or to nobody") {
    SKIP_UNLESS(has_perf());
    const zeroed<scope_samples> shared;
    const refaulting_page page;
    sampling_choice choice;
    choose_sampling(choice, "page-faults", "");
    thread_sampler sampler{shared.value, choice, nullptr};
    REQUIRE(sampler.open() == 0);
    first_phase(page, 5);
    second_phase(page, 5);
    sampler.discard();
    first_phase(page, 30);
    second_phase(page, 10);
    const u64 boundary = load(*sampler.head());
    second_phase(page, 3);
    sampler.collect(7, 0, boundary);
    sampler.collect(8, 0, load(*sampler.head()));

    const sampling_summary found = named(shared.value);
    CHECK(samples_of(found, 7, "first_phase") == 30);
    CHECK(samples_of(found, 7, "second_phase") == 10);
    CHECK(samples_of(found, 8, "first_phase") == 0);
    CHECK(samples_of(found, 8, "second_phase") == 3);
    CHECK(samples_of(found, no_path, "") == 0);
    CHECK(samples_of(found, 8, "pmc::") == 0);
    CHECK(shared.value.lost == 0);
}

TEST_CASE("a long call that overflows its buffers still has its later functions, in their shares") {
    SKIP_UNLESS(has_perf() && page_size() == 4096);
    for (const int quarter : {1000, 40000}) { // past the first buffer, and past the second too
        const zeroed<scope_samples> shared;
        const refaulting_page page;
        sampling_choice choice;
        choose_sampling(choice, "page-faults", "");
        choice.lockable_bytes = 0; // so each buffer is one page, for 169 samples
        thread_sampler sampler{shared.value, choice, nullptr};
        REQUIRE(sampler.open() == 0);
        first_phase(page, quarter);
        second_phase(page, 3 * quarter);
        sampler.collect(7, 0, load(*sampler.head()));

        const sampling_summary found = named(shared.value);
        const int slack = quarter / 8;
        CHECK(std::abs(static_cast<int>(samples_of(found, 7, "first_phase")) - quarter) <= slack);
        CHECK(std::abs(static_cast<int>(samples_of(found, 7, "second_phase")) - 3 * quarter) <=
              slack);
        CHECK(std::abs(static_cast<int>(shared.value.estimated) - (4 * quarter - 169)) <= slack);
        first_phase(page, 1); // older kernels tell of the loss only now
        sampler.collect(7, 0, load(*sampler.head()));
        CHECK(std::abs(static_cast<int>(shared.value.lost) - (4 * quarter - 169)) <= 100);
    }
}

TEST_CASE("threads get smaller buffers, and then none, so that scopes can still lock their pages") {
    SKIP_UNLESS(has_perf() && page_size() == 4096);
    const zeroed<scope_samples> shared;
    sampling_choice choice;
    choose_sampling(choice, "cpu-clock", "");
    choice.lockable_bytes = 512 << 10;
    std::vector<std::unique_ptr<thread_sampler>> samplers;
    do samplers.push_back(std::make_unique<thread_sampler>(shared.value, choice, nullptr));
    while (samplers.back()->open() == 0);
    CHECK(samplers.size() > 10);
    CHECK(shared.value.locked_bytes < choice.lockable_bytes);
    samplers.clear();
    CHECK(shared.value.locked_bytes == 0);
}

TEST_CASE("PMC_SAMPLE's value names one event, or is refused with the reason") {
    SKIP_UNLESS(has_perf());
    const auto refusal = [](const char* setting) {
        sampling_choice choice;
        choose_sampling(choice, setting, "");
        return choice.refusal;
    };
    for (const char* setting : {"1", "ON", "True", "CPU-Clock", "task_clock/freq=500/"})
        CHECK(refusal(setting) == "");
    CHECK(mentions(refusal("cpu-clok"), "did you mean 'cpu-clock'"));
    CHECK(mentions(refusal("cpu-clock,page-faults"), "one event"));
    CHECK(mentions(refusal("cpu-clock/period=1/"), "10000 ns"));
    for (const char* rate : {"100", "99Hz", "1 ms"}) CHECK(mentions(refusal(rate), "freq=100"));
    CHECK(mentions(refusal("wall-time"), "no event to sample"));
}

TEST_CASE("1 samples CPU time, and a hardware event that has to share a counter says so") {
    SKIP_UNLESS(has_emulated_pmu());
    sampling_choice usual;
    choose_sampling(usual, "1", "instructions,task-clock");
    CHECK(usual.sampled.name == "cpu-clock");
    CHECK(usual.counted_event == 1);
    std::string all_counters = "cycles";
    for (unsigned at = 0; at < emulated_counters(); ++at)
        all_counters += concat({",instructions/name=i", at, "/"});
    sampling_choice crowded;
    choose_sampling(crowded, "cycles", all_counters);
    REQUIRE(crowded.notes.size() == 1);
    CHECK(mentions(crowded.notes[0], "takes turns"));
}

TEST_CASE("property: every moment of a thread's life gets the same weight") {
    constexpr u64 period = 1'000'000;
    constexpr u64 slice = period / 5;
    constexpr u64 threads = 100'000;
    for (const u64 slowdown : {1U, 16U}) {
        double weights[40] = {};
        for (u64 thread = 0; thread < threads; ++thread) {
            sample_rate rate{period, mix_bits(thread)};
            rate.draw(slowdown);
            const u64 opening = rate.opening_period();
            weights[opening / slice / slowdown] += rate.opening_weight_at(opening);
            weights[0] += rate.opening_weight_at(2 * opening); // a second try counts for nothing
            for (u64 at = rate.period(); at / slice / slowdown < std::size(weights);
                 at += rate.period())
                weights[at / slice / slowdown] += rate.weight_at(at);
        }
        for (const double weight : weights)
            CHECK(weight / sample_rate::ratio(threads * slice * slowdown, period) ==
                  doctest::Approx(1).epsilon(0.02));
    }
}

TEST_CASE("a full table keeps counting by path, and threads lose no sample") {
    using small_table = basic_sample_table<64>;
    const zeroed<small_table> table;
    const auto add = [&] {
        for (u64 turn = 0; turn < 20'000; ++turn)
            table.value.add({1 + turn % 2, 1 + turn % 500}, 1);
    };
    std::thread other{add};
    add();
    other.join();
    u64 by_path[3] = {};
    u64 beyond = 0;
    for (u32 at = 0; at < table.value.size(); ++at) {
        by_path[table.value[at].path] += table.value.samples_at(at);
        if (table.value[at].address == small_table::other_addresses)
            beyond += table.value.samples_at(at);
    }
    CHECK(by_path[1] == 20'000);
    CHECK(by_path[2] == 20'000);
    CHECK(beyond >= 40'000 - 64 * 80);

    table.value.forget_samples();
    for (u32 at = 0; at < table.value.size(); ++at) CHECK(table.value.samples_at(at) == 0);
    u64 paths = 0;
    while (table.value.add({3 + paths, 1}, 1)) ++paths;
    CHECK(paths <= 30);
}

TEST_CASE("callers leave half of the table to the sampled addresses") {
    const zeroed<basic_sample_table<64>> table;
    u32 caller = no_caller;
    for (u64 depth = 1; depth <= 32; ++depth) caller = table.value.add_caller({1, depth, caller});
    CHECK(table.value.add_caller({1, 33, caller}) == no_caller);
    REQUIRE(table.value.add({1, 34, caller}, 1));
    CHECK(table.value[32] == sampled_place{1, 34});
    CHECK(table.value.samples_at(32) == 1);
}

TEST_CASE("pmc's own symbols are told from a user's that merely mention pmc") {
    CHECK(is_own_symbol("_ZN3pmc2v36detail5enterEv"));
    CHECK(is_own_symbol("_ZZNK3pmc9v3_libcxx7profile2atEvENKUlvE_clEv"));
    CHECK_FALSE(is_own_symbol("_ZN3pmc6clique6searchEv"));
    CHECK_FALSE(is_own_symbol("_Z4workRKN3pmc2v37profileE"));
    CHECK_FALSE(is_own_symbol("pmc_like"));
    CHECK_FALSE(is_own_symbol(""));
}

} // namespace scope_samples_test
