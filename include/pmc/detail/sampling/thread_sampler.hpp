// Sampling one thread for its scopes. The kernel publishes a sample before the thread runs on, and
// the thread looks at its buffer whenever a scope begins or ends. So all the samples that it finds
// there belong to the scope that was innermost until then.
//
// Nobody empties the buffer during a long call with no scopes inside. For that, two reserve events
// sample 32 and 1,024 times less often, each into a buffer of its own, and their samples stand in
// for those that found no room.
#pragma once

#include <pmc/detail/abi/scope_sampling.hpp>
#include <pmc/detail/sampling/function_names.hpp>
#include <pmc/detail/sampling/sample_table.hpp>
#include <pmc/detail/sampling/scope_choice.hpp>

PMC_DETAIL_BEGIN

/// What all threads share. It lives in zeroed pages.
struct scope_samples {
    std::atomic<u64> lost;
    std::atomic<u64> estimated;
    std::atomic<u64> throttled;
    std::atomic<size_t> locked_bytes;
    sample_table table;
    mapping_log mappings;
};

struct thread_sampler {
    explicit thread_sampler(scope_samples& shared) noexcept : shared_(shared) {}
    thread_sampler(const thread_sampler&) = delete;
    thread_sampler& operator=(const thread_sampler&) = delete;

    ~thread_sampler() {
        if (buffers_[0].is_mapped()) shared_.locked_bytes -= locked_bytes_;
        for (perf_descriptor& descriptor : descriptors_) descriptor.close();
    }

    /// Returns 0 or an errno.
    int open(const sampling_choice& choice, descriptor_table* share) noexcept {
        // The scopes' own pages must be locked too, and they matter more. Buffers shrink as threads
        // use up half of what may be locked, and a quarter is always left.
        if (shared_.locked_bytes > choice.lockable_bytes / 4 * 3) return ENOMEM;
        const size_t room = saturating_subtract(choice.lockable_bytes / 2, shared_.locked_bytes);
        size_t bytes = std::max(page_size(), size_t{256} << 10);
        while (bytes > page_size() && bytes > room / 16) bytes /= 2;

        for (size_t type = 0; type < max_core_types; ++type)
            if ((choice.sampled.encoded >> type & 1) != 0)
                if (const int error = open_on_core_type(choice, type, bytes, share)) return error;
        same_event_in_reserve_ = choice.sampled.kind != event_kind::hardware;
        u64 period = choice.reserve_period;
        for (size_t level = 1; level < levels && choice.reserve; ++level) {
            period = std::min(period, longest_period / level_ratio) * level_ratio;
            perf_descriptor reserve; // its mapping keeps it open
            if (open_event(reserve, *choice.reserve, attributes_for(*choice.reserve, 0, period),
                           {}) == 0)
                map(level, reserve, std::max(page_size(), bytes / 4));
            reserve.close();
        }
        shared_.mappings.scan_if_due();
        return 0;
    }

    [[nodiscard]] const u64* head() const noexcept { return &buffers_[0].page().data_head; }

    /// Gives a path the samples that came before the head was at `until`.
    void collect(u64 path, u64 until) noexcept {
        record_reader records = buffers_[0].unread();
        records.stop_at(until);
        if (records.done()) return;
        bool has_gap = !records.has_room_for(sample_words * sizeof(u64));
        sampled_span covered;
        while (!records.done()) read_record(records.next(), path, covered);
        if (has_gap) note_lost(dropped_so_far(), path);

        u64 weight = 1;
        for (size_t level = 1; level < levels; ++level) {
            record_reader reserve = buffers_[level].unread();
            const bool is_full = !reserve.has_room_for(sample_words * sizeof(u64));
            weight = level == 1 && !same_event_in_reserve_ ? measured_ratio(reserve, covered)
                                                           : weight * level_ratio;
            while (!reserve.done()) {
                const ring_record record = reserve.next();
                if (has_gap && is_sample(record) && record[time_at] > covered.until)
                    stand_in(record, path, weight, covered);
            }
            buffers_[level].release(reserve);
            has_gap = has_gap && is_full;
        }
        buffers_[0].release(records);
        shared_.mappings.scan_if_due(); // last, as the records are older than /proc
    }

private:
    static constexpr size_t levels = 3;
    static constexpr u64 level_ratio = 32;
    static constexpr size_t ip_at = 1;
    static constexpr size_t time_at = 2;
    static constexpr size_t sample_words = 3;

    /// How much of the time between two scope boundaries samples account for so far.
    struct sampled_span {
        u64 samples = 0;
        u64 until = 0;
    };

    static bool is_sample(const ring_record& record) noexcept {
        return record.type == abi::record_sample && record.words == sample_words;
    }

    static abi::attributes attributes_for(const event& counted, size_t core_type,
                                          u64 period) noexcept {
        abi::attributes attributes = attributes_of(counted, core_type);
        attributes.sample_type = abi::sample_ip | abi::sample_time;
        attributes.sample_period = period != 0 ? period : counted.frequency;
        if (period == 0) attributes.flags |= abi::use_frequency;
        // A wakeup for each sample keeps PEBS from holding samples back. Nobody is waiting for it.
        if ((attributes.flags & abi::precise_ip(3)) != 0) attributes.wakeup = 1;
        return attributes;
    }

    /// On a hybrid CPU, the events of all core types share the first one's buffer.
    int open_on_core_type(const sampling_choice& choice, size_t type, size_t bytes,
                          descriptor_table* share) noexcept {
        const bool is_first = opened_ == 0;
        perf_descriptor& descriptor = descriptors_[opened_++];
        abi::attributes attributes = attributes_for(choice.sampled, type, choice.period);
        attributes.read_format = abi::format_lost;
        if (is_first) attributes.flags |= abi::report_mappings;
        int error = open_event(descriptor, choice.sampled, attributes, {0, -1, -1, share});
        attributes.read_format = 0; // before Linux 6.0
        if (error == EINVAL)
            error = open_event(descriptor, choice.sampled, attributes, {0, -1, -1, share});
        if (error != 0) return error;
        if (!is_first)
            return -kernel.control(descriptor.number, abi::request::set_output,
                                   static_cast<std::uintptr_t>(descriptors_[0].number));
        while (!map(0, descriptor, bytes))
            if ((bytes /= 2) < page_size()) return ENOMEM;
        return 0;
    }

    bool map(size_t level, const perf_descriptor& descriptor, size_t bytes) noexcept {
        if (buffers_[level].map(descriptor.number, bytes) != 0) return false;
        locked_bytes_ += page_size() + bytes;
        shared_.locked_bytes += page_size() + bytes;
        return true;
    }

    void read_record(const ring_record& record, u64 path, sampled_span& covered) noexcept {
        if (is_sample(record)) {
            covered = {covered.samples + 1, record[time_at]};
            add(record, path, 1);
        } else if (record.type == abi::record_lost && record.words > 2) {
            note_lost(dropped_by_records_ += record[2], path);
        } else if (record.type == abi::record_throttle) {
            ++shared_.throttled;
        } else if (code_mapping mapping; read_mapping(record, mapping)) {
            shared_.mappings.add_new(mapping);
        }
    }

    void add(const ring_record& record, u64 path, u64 samples) noexcept {
        if (path == no_path) return;
        const u64 address = record[ip_at];
        if (!shared_.table.add({path, address, shared_.mappings.find_or_scan(address)}, samples))
            shared_.lost += samples;
    }

    void stand_in(const ring_record& record, u64 path, u64 weight, sampled_span& covered) noexcept {
        covered.until = record[time_at];
        add(record, path, weight);
        if (path != no_path) shared_.estimated += weight;
    }

    /// How many samples there were for each of the reserve's, while both had room.
    static u64 measured_ratio(record_reader reserve, const sampled_span& covered) noexcept {
        u64 beside = 0;
        while (!reserve.done())
            if (const ring_record record = reserve.next(); is_sample(record))
                beside += record[time_at] <= covered.until ? 1U : 0U;
        return beside == 0 ? level_ratio
                           : std::max<u64>((covered.samples + beside / 2) / beside, 1);
    }

    /// The buffer tells of a loss only with the next record. From Linux 6.0, read() tells at once.
    [[nodiscard]] u64 dropped_so_far() const noexcept {
        u64 dropped = 0;
        for (const perf_descriptor& descriptor : descriptors_) {
            u64 value_and_lost[2] = {};
            if (descriptor.is_own())
                kernel.read(descriptor.number, value_and_lost, sizeof value_and_lost);
            dropped += value_and_lost[1];
        }
        return dropped;
    }

    void note_lost(u64 so_far, u64 path) noexcept {
        if (path != no_path) shared_.lost += saturating_subtract(so_far, dropped_);
        dropped_ = std::max(dropped_, so_far);
    }

    scope_samples& shared_;
    perf_descriptor descriptors_[max_core_types];
    size_t opened_ = 0;
    sample_buffer buffers_[levels];
    size_t locked_bytes_ = 0;
    bool same_event_in_reserve_ = false;
    u64 dropped_by_records_ = 0;
    u64 dropped_ = 0; // as far as either way has told
};

PMC_DETAIL_END
