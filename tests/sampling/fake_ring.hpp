// A ring buffer that a test writes in the kernel's place. The layout follows the system's header.
#pragma once

#include <pmc/detail/sampling/decoder.hpp>

#include <linux/perf_event.h>

#include <array>
#include <cstring>
#include <vector>

namespace support {

struct fake_sample {
    std::uint64_t enabled = 0;
    std::uint64_t running = 0;
    std::vector<std::uint64_t> totals;
    std::uint64_t ip = 0;
    std::uint64_t time = 0;
};

class fake_ring {
public:
    static constexpr int process = 41;
    static constexpr int thread = 42;

    /// `start` is the position of the first record, in words.
    explicit fake_ring(std::size_t size_in_words, std::uint64_t start = 0)
        : words(size_in_words), tail(start * 8), head(tail) {}

    void write(std::uint32_t type, const std::vector<std::uint64_t>& body) {
        put(word_of(perf_event_header{type, 0, static_cast<std::uint16_t>(8 + 8 * body.size())}));
        for (const std::uint64_t word : body) put(word);
    }

    void write(const fake_sample& sample, bool has_lost = true) {
        std::vector<std::uint64_t> body{
            sample.ip,      word_of(std::array<int, 2>{process, thread}),
            sample.time,    sample.totals.size(),
            sample.enabled, sample.running};
        for (const std::uint64_t total : sample.totals) {
            body.push_back(total);
            if (has_lost) body.push_back(0);
        }
        write(PERF_RECORD_SAMPLE, body);
    }

    [[nodiscard]] pmc::detail::record_reader reader() const {
        return {words.data(), words.size() * 8, tail, head};
    }

    std::vector<pmc::sample> drain(pmc::detail::sample_decoder& decoder) {
        std::vector<pmc::sample> samples;
        pmc::detail::record_reader records = reader();
        while (!records.done())
            if (const pmc::sample* taken = decoder.decode(records.next()))
                samples.push_back(*taken);
        tail = records.tail();
        return samples;
    }

    std::vector<std::uint64_t> words;
    std::uint64_t tail;
    std::uint64_t head;

private:
    template <class Fields>
    static std::uint64_t word_of(const Fields& fields) {
        std::uint64_t word = 0;
        std::memcpy(&word, &fields, sizeof word);
        return word;
    }

    void put(std::uint64_t word) {
        words[head / 8 % words.size()] = word;
        head += 8;
    }
};

} // namespace support
