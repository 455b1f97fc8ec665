#include "fake_ring.hpp"

#include <pmc/sampler.hpp>

#include <doctest/doctest.h>

#include <random>

namespace decoder_test {

using pmc::quality;
using pmc::detail::sample_decoder;
using std::uint64_t;
using support::fake_ring;
using support::fake_sample;
using support::format_for;

sample_decoder decoder_for(std::size_t members, bool has_lost = true, bool one_core_type = false) {
    pmc::detail::sample_format format = format_for(members, has_lost);
    format.on_some_cpus = one_core_type;
    return sample_decoder{format};
}

std::vector<pmc::sample> decoded(const std::vector<fake_sample>& written,
                                 bool one_core_type = false) {
    fake_ring ring{256};
    for (const fake_sample& sample : written) ring.write(sample);
    sample_decoder decoder = decoder_for(written[0].totals.size(), true, one_core_type);
    std::vector<pmc::sample> samples = ring.drain(decoder);
    REQUIRE(samples.size() == written.size());
    return samples;
}

pmc::count member(const pmc::sample& sample, std::size_t at) {
    return data_of(sample.counts()).values.at(at);
}

TEST_CASE("a sample holds the differences from the previous one, scaled by its own times") {
    const auto samples = decoded({{100, 100, {10, 7}, 0x1234, 555}, {500, 200, {20, 10}}});
    CHECK(samples[0].ip() == 0x1234);
    CHECK(samples[0].time() == 555);
    CHECK(samples[0].process() == fake_ring::process);
    CHECK(samples[0].thread() == fake_ring::thread);
    CHECK(samples[0].event() == "e0");
    CHECK(samples[0].counts()["e1"].quality() == quality::exact);
    CHECK(samples[0].counts()["e1"].value() == 7);

    CHECK(samples[1].time_enabled() == 400);
    CHECK(samples[1].time_running() == 100);
    CHECK(samples[1].counts()["e1"].quality() == quality::scaled);
    CHECK(samples[1].counts()["e1"].raw() == 3);
    CHECK(samples[1].counts()["e1"].value() == 12);
}

TEST_CASE("counts without times have unknown coverage, even counts of 0") {
    for (const pmc::sample& sample : decoded({{0, 0, {10, 0}}, {0, 0, {20, 0}}})) {
        CHECK(sample.counts()["e0"].quality() == quality::unknown_coverage);
        CHECK(sample.counts()["e0"].raw() == 10);
        CHECK(sample.counts()["e1"].quality() == quality::unknown_coverage);
        CHECK_FALSE(sample.counts()["e1"].value());
        CHECK(sample.time_enabled() == 0);
    }
}

TEST_CASE("the sample after one without times has a value only if neither had a gap") {
    CHECK(member(decoded({{0, 0, {10}}, {200, 200, {25}}})[1], 0).value() == 15);

    const auto gapped = decoded({{0, 0, {10}}, {300, 200, {25}}, {500, 300, {30}}});
    CHECK(member(gapped[1], 0).quality() == quality::unknown_coverage);
    CHECK(member(gapped[2], 0).value() == 10);
}

TEST_CASE("a time or a count that goes back gives no value") {
    const auto samples = decoded({{100, 100, {10, 10}}, {90, 90, {20, 20}}, {200, 200, {30, 5}}});
    CHECK_FALSE(member(samples[1], 0).value());
    CHECK(member(samples[2], 0).value() == 10);
    CHECK_FALSE(member(samples[2], 1).value());
}

TEST_CASE("time on another core type is not scaled") {
    const pmc::sample sample = decoded({{900, 100, {10}}}, true)[0];
    CHECK(member(sample, 0).quality() == quality::exact);
    CHECK(member(sample, 0).value() == 10);
}

TEST_CASE("only the sample that spans a throttled time loses its values") {
    for (const bool end_is_recorded : {true, false}) {
        fake_ring ring{256};
        ring.write(PERF_RECORD_THROTTLE, {0, 0, 0});
        ring.write({100, 100, {10}});
        if (end_is_recorded) ring.write(PERF_RECORD_UNTHROTTLE, {0, 0, 0});
        ring.write({900, 900, {20}});
        ring.write({1000, 1000, {30}});
        sample_decoder decoder = decoder_for(1);
        const auto samples = ring.drain(decoder);
        CHECK(decoder.gaps().throttled == 1);
        CHECK(member(samples.at(0), 0).value() == 10);
        CHECK(member(samples.at(1), 0).quality() == quality::unknown_coverage);
        CHECK(member(samples.at(1), 0).reason() == pmc::detail::throttled_reason);
        CHECK(member(samples.at(2), 0).value() == 10);
    }
}

TEST_CASE("the sample after a loss tells of it, and covers it") {
    fake_ring ring{256};
    ring.write(PERF_RECORD_LOST, {0, 4});
    ring.write({500, 500, {50}});
    ring.write({600, 600, {60}});
    sample_decoder decoder = decoder_for(1);
    const auto samples = ring.drain(decoder);
    CHECK(decoder.gaps().dropped == 4);
    CHECK(samples.at(0).lost_before() == 4);
    CHECK(member(samples.at(0), 0).value() == 50);
    CHECK(samples.at(1).lost_before() == 0);
}

TEST_CASE("what the event calls lost, and the buffer does not, are skipped periods") {
    fake_ring ring{256};
    ring.write({100, 100, {10}, 0, 0, {}, 7});
    ring.write(PERF_RECORD_LOST, {0, 4});
    ring.write({500, 500, {50}, 0, 0, {}, 11});
    sample_decoder decoder = decoder_for(1);
    const auto samples = ring.drain(decoder);
    CHECK(samples.at(0).lost_before() == 0);
    CHECK(samples.at(1).lost_before() == 4);
    CHECK(decoder.gaps().skipped_periods == 7);
}

TEST_CASE("threads that share a buffer have their own differences, until one is forgotten") {
    pmc::detail::sample_format format = format_for(1);
    format.inherited = true;
    sample_decoder decoder{format};
    fake_ring ring{64};
    const auto next = [&](uint64_t stream, uint64_t total) {
        ring.write({total, total, {total}, 0, 0, stream});
        return member(ring.drain(decoder).at(0), 0);
    };
    CHECK(next(1, 100).value() == 100);
    CHECK(next(2, 7).value() == 7);
    CHECK(next(1, 130).value() == 30);
    CHECK(next(2, 9).value() == 2);
    for (uint64_t stream = 3; stream < 2 + pmc::detail::threads_remembered; ++stream)
        REQUIRE(next(stream, 5).value() == 5);
    CHECK(next(2, 10).value() == 1);
    CHECK(next(1, 170).quality() == quality::unknown_coverage);
    CHECK(next(1, 175).value() == 5);
}

TEST_CASE("property: samples survive any wrap, among records of other kinds") {
    std::mt19937_64 random{1};
    for (int round = 0; round < 40; ++round) {
        const std::size_t members = 1 + random() % 6;
        const bool has_lost = random() % 2 == 0;
        sample_decoder decoder = decoder_for(members, has_lost);
        // Every other round also crosses the end of the 64-bit positions.
        fake_ring ring{32, round % 2 == 0 ? random() % 32 : ~uint64_t{0} - random() % 200};
        fake_sample last{0, 0, std::vector<uint64_t>(members)};
        for (int step = 0; step < 50; ++step) {
            fake_sample next = last;
            next.ip = random();
            next.enabled = next.running += 1 + random() % 1000;
            for (uint64_t& total : next.totals) total += random() >> 16;
            ring.write(PERF_RECORD_COMM, std::vector<uint64_t>(random() % 12, random()));
            ring.write(next, has_lost);

            const auto samples = ring.drain(decoder);
            REQUIRE(samples.size() == 1);
            REQUIRE(samples[0].ip() == next.ip);
            for (std::size_t at = 0; at < members; ++at)
                REQUIRE(member(samples[0], at).value() == next.totals[at] - last.totals[at]);
            last = next;
        }
        REQUIRE(decoder.gaps().unreadable == 0);
    }
}

TEST_CASE("property: input cut at any byte gives the whole samples before the cut") {
    const sample_decoder fresh = decoder_for(2);
    constexpr uint64_t sample_bytes = 88;
    for (uint64_t start = 0; start < 32; ++start) {
        fake_ring whole{32, start};
        whole.write({10, 10, {1, 1}});
        whole.write({20, 20, {2, 2}});
        for (uint64_t cut = 0; cut <= 2 * sample_bytes; ++cut) {
            fake_ring ring = whole;
            ring.head = ring.tail + cut;
            sample_decoder decoder = fresh;
            REQUIRE(ring.drain(decoder).size() == cut / sample_bytes);
            REQUIRE(decoder.gaps().unreadable == (cut % sample_bytes == 0 ? 0 : 1));
            REQUIRE(ring.tail == ring.head);
        }
    }
}

TEST_CASE("a sample of the wrong size or group is skipped alone") {
    fake_ring ring{256};
    ring.write(PERF_RECORD_SAMPLE, {1, 2});
    ring.write({10, 10, {1}});
    ring.write({20, 20, {1, 2, 3, 4}}, false); // the right size, but four members
    ring.write(PERF_RECORD_LOST, {});
    ring.write({30, 30, {5, 6}});
    sample_decoder decoder = decoder_for(2);
    const auto samples = ring.drain(decoder);
    REQUIRE(samples.size() == 1);
    CHECK(samples[0].lost_before() == 3);
    CHECK(member(samples[0], 1).value() == 6);
}

TEST_CASE("property: damaged input ends at its head, and no value is made up") {
    std::mt19937_64 random{2};
    const sample_decoder fresh = decoder_for(2);
    std::size_t survivors = 0;
    for (int round = 0; round < 2000; ++round) {
        fake_ring ring{64, random()};
        for (uint64_t at = 1; at <= 5; ++at) ring.write({at * 10, at * 5, {at, at}});
        for (uint64_t flips = random() % 40; flips > 0; --flips) {
            const uint64_t bit = uint64_t{1} << random() % 64;
            ring.words[random() % 64] ^= bit;
        }
        if (round % 8 == 0) ring.head += random() % 1024;
        sample_decoder decoder = fresh;
        const auto samples = ring.drain(decoder);
        REQUIRE(ring.tail == ring.head);
        REQUIRE(samples.size() <= 5);
        for (const pmc::sample& sample : samples)
            REQUIRE((sample.time_running() > 0 || !member(sample, 0).value()));
        survivors += samples.size();
    }
    CHECK(survivors > 2000);
}

} // namespace decoder_test
