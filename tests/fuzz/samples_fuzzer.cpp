// A libFuzzer target for sample buffers. The first byte picks a format, and the second where in the
// ring the records start. From the top of the tree:
//   clang++ -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
//       -Iinclude -Itests tests/fuzz/samples_fuzzer.cpp -o /tmp/samples_fuzzer
//   /tmp/samples_fuzzer -max_len=2050 -use_value_profile=1 -max_total_time=180
#include "sampling/fake_ring.hpp"

#include <pmc/detail/sampling/function_names.hpp>

#include <cstdlib>

namespace {

void require(bool holds, const char* rule) {
    if (holds) return;
    (void)std::fprintf(stderr, "broken rule: %s\n", rule);
    std::abort();
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace pmc::detail;
    static const sample_format pair = support::format_for(2);
    if (size < 2) return 0;
    sample_format format = pair;
    format.has_lost = (data[0] & 1) != 0;
    format.inherited = (data[0] & 2) != 0;
    format.chain_depth = data[0] & 4;
    format.has_branches = (data[0] & 8) != 0;
    if (format.has_branches && (data[0] & 16) != 0) format.counter_masks = {0, 3};

    support::fake_ring ring{256, data[1]};
    if ((data[0] & 32) != 0) { // a sample that is sound up to its stacks, which have a word a byte
        support::fake_sample sample{1, 1, {1, 2}};
        if (format.inherited) sample.stream_id = 1;
        sample.stacks.assign(data + 2, data + std::min<size_t>(size, 240));
        ring.write(sample, format.has_lost);
    } else {
        for (size_t at = 2; at + 8 <= size; at += 8, ring.head += 8)
            std::memcpy(&ring.words[ring.head / 8 % ring.words.size()], data + at, 8);
    }

    sample_decoder decoder{format};
    code_mapping mapping{};
    for (record_reader records = ring.reader(); !records.done();) {
        const ring_record record = records.next();
        if (read_mapping(record, mapping))
            require(std::strlen(mapping.path) <= 8 * record.words, "a path lies in its record");
        const pmc::sample* taken = decoder.decode(record);
        if (taken == nullptr) continue;
        require(taken->call_chain().size() + 3 * taken->branches().size() < record.words,
                "stacks lie in their record");
        require(taken->call_chain().capacity() == format.chain_depth &&
                    taken->branches().capacity() <= most_branches,
                "decoding allocates nothing");
    }
    return 0;
}
