// A ring buffer that a test writes in the kernel's place. The layout follows the system's header.
#pragma once

#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/sampling/decoder.hpp>
#include <pmc/detail/sampling/plan.hpp>

#include <linux/perf_event.h>

#include <array>
#include <cstring>
#include <vector>

namespace support {

/// For a group of events named e0, e1 and so on.
inline pmc::detail::sample_format format_for(std::size_t members, bool has_lost = true) {
    std::string text;
    for (std::size_t at = 0; at < members; ++at)
        text += pmc::detail::concat({at == 0 ? "{" : ",", "faults/name=e", at, "/"});
    pmc::detail::sampling_plan plan{pmc::detail::parse_events(text + "}:S")};
    return plan.format_of(plan.groups().at(0), has_lost);
}

struct fake_sample {
    std::uint64_t enabled = 0;
    std::uint64_t running = 0;
    std::vector<std::uint64_t> totals;
    std::uint64_t ip = 0;
    std::uint64_t time = 0;
    std::optional<std::uint64_t> stream_id{};
    std::uint64_t lost = 0;
    std::vector<std::uint64_t> stacks{}; // the words after the reading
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
        if (sample.stream_id) body.insert(body.begin() + 3, *sample.stream_id);
        for (const std::uint64_t total : sample.totals) {
            body.push_back(total);
            if (has_lost) body.push_back(sample.lost);
        }
        body.insert(body.end(), sample.stacks.begin(), sample.stacks.end());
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

    template <class Fields>
    static std::uint64_t word_of(const Fields& fields) {
        std::uint64_t word = 0;
        std::memcpy(&word, &fields, sizeof word);
        return word;
    }

private:
    void put(std::uint64_t word) {
        words[head / 8 % words.size()] = word;
        head += 8;
    }
};

} // namespace support
