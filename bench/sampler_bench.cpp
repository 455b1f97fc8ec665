// What decoding a sample costs, beside copying its bytes. One iteration is one sample.
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/sampling/decoder.hpp>
#include <pmc/detail/sampling/plan.hpp>

#include <benchmark/benchmark.h>

namespace sampler_bench {

using namespace pmc::detail;

constexpr size_t ring_words = 8192;

/// A 64 KiB ring full of samples of a group, the first of which wraps.
struct full_ring {
    std::vector<u64> words = std::vector<u64>(ring_words);
    size_t sample_words;
    size_t samples;
    u64 tail = (ring_words - 3) * sizeof(u64);
    u64 head = tail;

    explicit full_ring(size_t members)
        : sample_words(4 + reading_layout{members, true}.words()),
          samples(ring_words / sample_words) {
        const abi::record_header header{abi::record_sample, 0,
                                        static_cast<u16>(sample_words * sizeof(u64))};
        u64 header_word = 0;
        std::memcpy(&header_word, &header, sizeof header);
        for (u64 at = 1; at <= samples; ++at) {
            put({header_word, 0x401000 + at, 1, at * 1000, members, at * 1000, at * 1000});
            for (size_t member = 0; member < members; ++member) put({at * 100'000, 0});
        }
    }

    void put(std::initializer_list<u64> more) {
        for (const u64 word : more) {
            words[head / sizeof(u64) % ring_words] = word;
            head += sizeof(u64);
        }
    }
};

sample_decoder decoder_for(size_t members) {
    std::string text = "{cycles";
    for (size_t member = 1; member < members; ++member) text += ",instructions";
    sampling_plan plan{parse_events(text + "}:S")};
    return sample_decoder{plan.format_of(plan.groups()[0], true)};
}

void decode_sample(benchmark::State& state) {
    const auto members = static_cast<size_t>(state.range(0));
    const full_ring ring{members};
    const sample_decoder fresh = decoder_for(members);
    sample_decoder decoder = fresh;
    while (state.KeepRunningBatch(static_cast<benchmark::IterationCount>(ring.samples))) {
        decoder = fresh; // or the totals would go back on each lap
        record_reader records{ring.words.data(), ring_words * sizeof(u64), ring.tail, ring.head};
        while (!records.done()) benchmark::DoNotOptimize(decoder.decode(records.next()));
    }
    if (decoder.gaps().unreadable != 0) state.SkipWithError("the decoder refused a sample");
}

void copy_sample(benchmark::State& state) {
    const full_ring ring{static_cast<size_t>(state.range(0))};
    std::vector<u64> copy(ring.sample_words);
    while (state.KeepRunningBatch(static_cast<benchmark::IterationCount>(ring.samples))) {
        for (size_t at = 0; at < ring.samples; ++at) {
            std::memcpy(copy.data(), &ring.words[at * ring.sample_words],
                        ring.sample_words * sizeof(u64));
            benchmark::DoNotOptimize(copy.data());
        }
    }
}

BENCHMARK(decode_sample)->Name("sampler/decode")->ArgName("members")->Arg(1)->Arg(2)->Arg(8);
BENCHMARK(copy_sample)->Name("sampler/memcpy")->ArgName("members")->Arg(1)->Arg(2)->Arg(8);

} // namespace sampler_bench
