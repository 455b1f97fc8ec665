// Sampling one thread for its scopes. The kernel publishes a sample before the thread runs on, and
// the thread looks at its buffer whenever a scope begins or ends. So all the samples that it finds
// there belong to the scope that was innermost until then.
//
// Nobody empties the buffer during a long call with no scopes inside. For that, two reserve events
// sample 64 and 4,096 times less often, each into a buffer of its own, and their samples stand in
// for those that found no room.
#pragma once

#include <pmc/detail/abi/scope_sampling.hpp>
#include <pmc/detail/os/usage.hpp>
#include <pmc/detail/sampling/function_names.hpp>
#include <pmc/detail/sampling/sample_rate.hpp>
#include <pmc/detail/sampling/scope_samples.hpp>

PMC_DETAIL_BEGIN

struct thread_sampler {
    thread_sampler(scope_samples& shared, const sampling_choice& choice,
                   descriptor_table* share) noexcept
        : shared_(shared), choice_(choice), layout_(choice), share_(share),
          rate_(choice.period,
                mix_bits(calendar_nanoseconds()) + reinterpret_cast<std::uintptr_t>(this)) {}
    thread_sampler(const thread_sampler&) = delete;
    thread_sampler& operator=(const thread_sampler&) = delete;

    ~thread_sampler() {
        if (buffers_[0].is_mapped()) {
            for (size_t level = 0; level < levels; ++level) unmap(level);
            shared_.brief_threads =
                taken_ < samples_of_brief_thread ? shared_.brief_threads + 1 : 0;
            shared_.last_thread_end = calendar_nanoseconds();
        }
        opening_.close();
        for (perf_descriptor& descriptor : descriptors_) descriptor.close();
    }

    /// Returns 0 or an errno.
    int open() noexcept {
        // The scopes' own pages must be locked too, and they matter more. Buffers shrink as threads
        // use up half of what may be locked, and a quarter is always left.
        if (shared_.locked_bytes > choice_.lockable_bytes / 4 * 3) return ENOMEM;
        const bool starts_light = threads_come_and_go();
        if (choice_.varies_period) rate_.draw(1);
        for (size_t type = 0; type < max_core_types; ++type)
            if ((choice_.sampled.encoded >> type & 1) != 0)
                if (const int error =
                        open_on_core_type(type, bytes_within(starts_light ? 32 : 256)))
                    return error;
        if (!starts_light) open_reserves();
        shared_.mappings.scan_if_due();
        prepare_opening_sample();
        for (size_t at = 0; at < opened_; ++at)
            if (const int result = kernel.control(descriptors_[at].number, abi::request::enable, 0);
                result < 0)
                return -result;
        start_opening_sample();
        if (watches_stolen_time()) clock_lead_ = -static_cast<i64>(read_thread_cpu_time());
        return 0;
    }

    [[nodiscard]] const u64* head() const noexcept { return &buffers_[0].page().data_head; }

    /// Gives a path the samples that came before the head was at `until`.
    void collect(u64 path, u64 outer_caller, u64 until) noexcept {
        record_reader records = buffers_[0].unread();
        records.stop_at(until);
        if (records.done()) return;
        const sample_batch batch{shared_, layout_, path, outer_caller,
                                 tells_of_mappings(records) ? 0
                                                            : 1 + rate_.random_below(largest_u64)};
        bool has_gap = !records.has_room_for(layout_.longest_sample_bytes());
        u64 covered_until = 0; // the time of the last sample that has been counted
        while (!records.done()) read_record(records.next(), batch, covered_until);
        if (has_gap) note_lost(dropped_so_far(), path);
        if (skipped_time_ != 0) account_for_stolen_time(batch);

        double weight =
            reserve_period_ != 0 ? sample_rate::ratio(reserve_period_, choice_.reserve_period) : 0;
        for (size_t level = 1; level < levels; ++level) {
            record_reader reserve = buffers_[level].unread();
            const bool is_full = !reserve.has_room_for(layout_.longest_sample_bytes());
            weight *= level_ratio;
            if (has_gap && level == 1 && choice_.sampled.kind == event_kind::hardware)
                weight = measured_weight(reserve, covered_until).value_or(weight);
            while (!reserve.done()) {
                const ring_record record = reserve.next();
                if (has_gap && layout_.is_sample(record) &&
                    record[sample_layout::time_at] > covered_until)
                    stand_in(record, batch, weight, covered_until);
            }
            buffers_[level].release(reserve);
            has_gap = has_gap && is_full;
        }
        if (has_gap && path != no_path) shared_.has_gaps = true;
        buffers_[0].release(records);
        shared_.mappings.scan_if_due(); // last, as the records are older than /proc
    }

    /// Does what has become due, and then gives all samples to nobody. Returns the head after them.
    u64 discard() noexcept {
        if (taken_ >= samples_of_brief_thread && !has_tried_reserves_) open_reserves();
        if (taken_ > taken_at_draw_ + 1) opening_.close();
        if (choice_.varies_period && opened_ == 1) review_period();
        const u64 now = load(*head());
        collect(no_path, 0, now);
        return now;
    }

private:
    static constexpr size_t levels = 3;
    static constexpr u64 level_ratio = 64;
    static constexpr u64 samples_of_brief_thread = 32;

    /// Large buffers and reserves take longer to set up than such threads run. They start with a
    /// small buffer, and get reserves if they last.
    [[nodiscard]] bool threads_come_and_go() const noexcept {
        constexpr u64 lately = 100'000'000;
        return shared_.brief_threads >= 16 &&
               calendar_nanoseconds() - shared_.last_thread_end < lately;
    }

    [[nodiscard]] size_t bytes_within(size_t kibibytes) const noexcept {
        const size_t room = saturating_subtract(choice_.lockable_bytes / 2, shared_.locked_bytes);
        size_t bytes = std::max(page_size(), kibibytes << 10);
        while (bytes > page_size() && bytes > room / 16) bytes /= 2;
        return bytes;
    }

    /// On a hybrid CPU, the events of all core types share the first one's buffer.
    int open_on_core_type(size_t type, size_t bytes) noexcept {
        const bool is_first = opened_ == 0;
        perf_descriptor& descriptor = descriptors_[opened_++];
        abi::attributes attributes = layout_.attributes_for(choice_.sampled, type, rate_.period());
        attributes.flags |= abi::disabled | (is_first ? abi::report_mappings : 0);
        if (const int error =
                open_event(descriptor, choice_.sampled, attributes, {0, -1, -1, share_}))
            return error;
        if (!is_first) return share_first_buffer(descriptor);
        while (!map(0, descriptor, bytes))
            if ((bytes /= 2) < page_size()) return ENOMEM;
        return 0;
    }

    [[nodiscard]] int share_first_buffer(const perf_descriptor& descriptor) const noexcept {
        return -kernel.control(descriptor.number, abi::request::set_output,
                               static_cast<std::uintptr_t>(descriptors_[0].number));
    }

    void open_reserves() noexcept {
        has_tried_reserves_ = true;
        if (!choice_.reserve) return;
        reserve_period_ = choice_.reserve_period;
        if (choice_.varies_period)
            reserve_period_ += rate_.random_below(reserve_period_ / 4) - reserve_period_ / 8;
        for (size_t level = is_slow_ ? 2 : 1; level < levels; ++level) open_reserve(level);
    }

    void open_reserve(size_t level) noexcept {
        u64 period = reserve_period_;
        for (size_t at = 0; at < level; ++at)
            period = std::min(period, longest_period / level_ratio) * level_ratio;
        perf_descriptor reserve; // its mapping keeps it open
        if (open_event(reserve, *choice_.reserve,
                       layout_.attributes_for(*choice_.reserve, 0, period), {}) == 0)
            map(level, reserve, bytes_within(64));
        reserve.close();
    }

    void unmap(size_t level) noexcept {
        shared_.locked_bytes -= std::exchange(locked_bytes_[level], 0);
        buffers_[level].unmap();
    }

    bool map(size_t level, const perf_descriptor& descriptor, size_t bytes) noexcept {
        if (buffers_[level].map(descriptor.number, bytes) != 0) return false;
        shared_.locked_bytes += locked_bytes_[level] = page_size() + bytes;
        return true;
    }

    /// For a hardware event it would take another counter. An idle thread keeps the descriptor, so
    /// half of the share is left for what matters more.
    void prepare_opening_sample() noexcept {
        opening_.close();
        if (!choice_.varies_period || choice_.sampled.kind == event_kind::hardware ||
            (share_ != nullptr && load(share_->used) > descriptor_share() / 2))
            return;
        abi::attributes attributes =
            layout_.attributes_for(choice_.sampled, 0, rate_.opening_period());
        attributes.flags |= abi::disabled;
        if (open_event(opening_, choice_.sampled, attributes, {0, -1, -1, share_}) != 0 ||
            share_first_buffer(opening_) != 0)
            opening_.close();
        opening_id_ = opening_.id;
    }

    void start_opening_sample() const noexcept {
        if (opening_.is_open()) kernel.control(opening_.number, abi::request::refresh, 1);
    }

    /// Draws a new period now and then, in case the last is in step with a loop.
    ///
    /// Whenever a thread is switched in or out with a timer that is due before the kernel's next
    /// tick, the CPU's timer is set anew, which in a virtual machine costs several times as much as
    /// the switch. So a thread that runs only briefly between switches is sampled less often.
    void review_period() noexcept {
        constexpr u64 samples_for_each_draw = 128;
        constexpr u64 brief_run = 40'000; // nanoseconds
        constexpr u64 slowdown = 16;
        const u32 lock = load(buffers_[0].page().lock); // goes up by 2 at each switch
        const u64 switches = (lock - lock_at_review_) / 2;
        if (switches < 256 && taken_ - taken_at_review_ < (is_slow_ ? 8 : samples_for_each_draw))
            return;
        lock_at_review_ = lock;
        taken_at_review_ = taken_;
        const std::optional<u64> count = read_word(descriptors_[0], 0);
        if (!count) return;
        const u64 ran = *count - std::exchange(count_at_review_, *count);
        const bool is_slow =
            choice_.may_slow_down && ran < switches * brief_run * (is_slow_ ? 2 : 1);
        if (is_slow == is_slow_ && taken_ - taken_at_draw_ < samples_for_each_draw) return;

        sample_rate next = rate_;
        next.draw(is_slow ? slowdown : 1);
        const sample_rate last = std::exchange(rate_, next);
        prepare_opening_sample();
        const u64 period = rate_.period();
        if (kernel.control(descriptors_[0].number, abi::request::set_period,
                           reinterpret_cast<std::uintptr_t>(&period)) < 0) {
            rate_ = last;
            return;
        }
        start_opening_sample();
        count_at_draw_ = read_word(descriptors_[0], 0).value_or(*count);
        taken_at_draw_ = taken_;
        // Each timer adds to a switch, and a slow thread's buffer lasts as long as the first
        // reserve.
        if (is_slow) unmap(1);
        if (is_slow_ && !is_slow && reserve_period_ != 0) open_reserve(1);
        is_slow_ = is_slow;
    }

    [[nodiscard]] double weight_of(const ring_record& record) const noexcept {
        if (!choice_.varies_period) return 1;
        const u64 count = record[sample_layout::count_at];
        return record[sample_layout::event_at] == opening_id_
                   ? rate_.opening_weight_at(count)
                   : rate_.weight_at(saturating_subtract(count, count_at_draw_));
    }

    static bool tells_of_mappings(record_reader records) noexcept {
        while (!records.done())
            if (records.next().type == abi::record_mapping) return true;
        return false;
    }

    void read_record(const ring_record& record, const sample_batch& batch,
                     u64& covered_until) noexcept {
        if (layout_.is_sample(record)) {
            ++taken_;
            covered_until = record[sample_layout::time_at];
            batch.add(record, weight_of(record));
            if (watches_stolen_time()) note_skipped_periods(record);
        } else if (record.type == abi::record_lost && record.words > 2) {
            note_lost(dropped_by_records_ += record[2], batch.path);
        } else if (record.type == abi::record_throttle) {
            ++shared_.throttled;
        } else if (code_mapping mapping; read_mapping(record, mapping)) {
            shared_.mappings.add_new(mapping);
        }
    }

    /// Where the kernel cannot be sampled, it is blamed for all samples that are missing.
    [[nodiscard]] bool watches_stolen_time() const noexcept {
        return choice_.varies_period && misses_kernel(choice_.sampled);
    }

    void note_skipped_periods(const ring_record& record) noexcept {
        if (record[sample_layout::event_at] == opening_id_) return;
        const u64 count = record[sample_layout::count_at];
        const u64 before = std::max(std::exchange(count_at_sample_, count), count_at_draw_);
        const u64 periods = saturating_subtract(count, before) / rate_.period();
        skipped_time_ += saturating_subtract(periods, 1) * rate_.period();
    }

    /// While a hypervisor has stopped the CPU, the sampled clock runs on but the thread's CPU time
    /// does not. Only a stop that is longer than a period costs samples.
    void account_for_stolen_time(const sample_batch& batch) noexcept {
        const auto skipped = static_cast<i64>(std::exchange(skipped_time_, 0));
        const std::optional<u64> count = read_word(descriptors_[0], 0);
        if (!count) return;
        const auto lead = static_cast<i64>(*count - read_thread_cpu_time());
        const i64 stolen = std::clamp<i64>(lead - std::exchange(clock_lead_, lead), 0, skipped);
        // Smaller differences come from where the two clocks are read in a context switch.
        if (static_cast<u64>(stolen) >= rate_.period())
            batch.add_stolen(sample_rate::ratio(static_cast<u64>(stolen), choice_.period));
    }

    void stand_in(const ring_record& record, const sample_batch& batch, double weight,
                  u64& covered_until) noexcept {
        covered_until = record[sample_layout::time_at];
        batch.add(record, weight);
        if (batch.path != no_path) shared_.estimated += static_cast<u64>(weight);
    }

    /// How many periods passed from one of the reserve's samples to the next, while both had room.
    [[nodiscard]] std::optional<double> measured_weight(record_reader reserve,
                                                        u64 until) const noexcept {
        u64 first = 0;
        u64 last = 0;
        u64 beside = 0;
        while (!reserve.done()) {
            const ring_record record = reserve.next();
            if (!layout_.is_sample(record) || record[sample_layout::time_at] > until) continue;
            last = record[sample_layout::time_at];
            if (beside++ == 0) first = last;
        }
        if (beside < 2) return std::nullopt;
        double periods = 0;
        for (record_reader records = buffers_[0].unread(); !records.done();)
            if (const ring_record record = records.next(); layout_.is_sample(record) &&
                                                           record[sample_layout::time_at] > first &&
                                                           record[sample_layout::time_at] <= last)
                periods += weight_of(record);
        return periods / static_cast<double>(beside - 1);
    }

    /// An event reads as its count and, from Linux 6.0, the records that it has lost.
    static std::optional<u64> read_word(const perf_descriptor& descriptor, size_t which) noexcept {
        u64 words[2] = {};
        if (!descriptor.is_own() || kernel.read(descriptor.number, words, sizeof words) <= 0)
            return std::nullopt;
        return words[which];
    }

    /// The buffer tells of a loss only with the next record.
    [[nodiscard]] u64 dropped_so_far() const noexcept {
        u64 dropped = 0;
        for (const perf_descriptor& descriptor : descriptors_)
            dropped += read_word(descriptor, 1).value_or(0);
        return dropped;
    }

    void note_lost(u64 so_far, u64 path) noexcept {
        if (path != no_path) shared_.lost += saturating_subtract(so_far, dropped_);
        dropped_ = std::max(dropped_, so_far);
    }

    scope_samples& shared_;
    const sampling_choice& choice_;
    sample_layout layout_;
    descriptor_table* share_;
    perf_descriptor descriptors_[max_core_types];
    size_t opened_ = 0;
    perf_descriptor opening_; // takes one sample, before the first period can end
    u64 opening_id_ = 0;
    sample_buffer buffers_[levels];
    size_t locked_bytes_[levels] = {};
    bool has_tried_reserves_ = false;
    u64 reserve_period_ = 0; // before it is multiplied for each level

    sample_rate rate_;
    bool is_slow_ = false;
    u64 taken_ = 0;
    u64 taken_at_draw_ = 0;
    u64 count_at_draw_ = 0;
    u64 taken_at_review_ = 0;
    u64 count_at_review_ = 0;
    u32 lock_at_review_ = 0;

    u64 count_at_sample_ = 0;
    u64 skipped_time_ = 0; // whole periods without a sample
    i64 clock_lead_ = 0;   // the sampled clock less the thread's CPU time

    u64 dropped_by_records_ = 0;
    u64 dropped_ = 0; // as far as either way has told
};

static_assert(sizeof(thread_sampler) <= thread_sampler_bytes);

PMC_DETAIL_END
