// What PMC_SAMPLE asks the kernel to put in a sample, and entering one in the table that all
// threads share.
#pragma once

#include <pmc/detail/sampling/mapping_log.hpp>
#include <pmc/detail/sampling/sample_table.hpp>
#include <pmc/detail/sampling/scope_choice.hpp>

PMC_DETAIL_BEGIN

/// What all threads share. It lives in zeroed pages.
struct scope_samples {
    std::atomic<u64> lost;
    std::atomic<u64> estimated;
    std::atomic<u64> throttled;
    std::atomic<u64> chains;
    std::atomic<u64> broken_chains;
    std::atomic<bool> has_gaps;
    std::atomic<size_t> locked_bytes;
    std::atomic<u64> brief_threads; // that have ended in a row
    std::atomic<u64> last_thread_end;
    sample_table table;
    mapping_log mappings;
};

/// The words of a sample.
class sample_layout {
public:
    static constexpr size_t ip_at = 1;
    static constexpr size_t time_at = 2;
    static constexpr size_t event_at = 3; // these two only where the period varies
    static constexpr size_t count_at = 4;

    explicit sample_layout(const sampling_choice& choice) noexcept
        : choice_(choice), chain_at_(!choice.varies_period ? 3
                                     : choice.tells_losses ? 6
                                                           : 5) {}

    [[nodiscard]] abi::attributes attributes_for(const event& counted, size_t core_type,
                                                 u64 period) const noexcept {
        abi::attributes attributes = attributes_of(counted, core_type);
        attributes.sample_type = abi::sample_ip | abi::sample_time;
        if (choice_.varies_period)
            attributes.sample_type |= abi::sample_stream_id | abi::sample_read;
        if (choice_.tells_losses) attributes.read_format = abi::format_lost;
        attributes.sample_period = period != 0 ? period : counted.frequency;
        if (period == 0) attributes.flags |= abi::use_frequency;
        // A wakeup for each sample keeps PEBS from holding samples back. Nobody is waiting for it.
        if ((attributes.flags & abi::precise_ip(3)) != 0) attributes.wakeup = 1;
        if (choice_.chain_depth != 0) {
            attributes.sample_type |= abi::sample_call_chain;
            attributes.sample_max_stack = choice_.chain_depth;
            attributes.flags |= abi::exclude_callchain_kernel;
        }
        if (has_guesses() && PMC_DETAIL_X86()) {
            attributes.sample_type |= abi::sample_user_stack;
            attributes.sample_stack_user = stack_words * sizeof(u64);
        } else if (has_guesses()) {
            attributes.sample_type |= abi::sample_user_registers;
            attributes.sample_regs_user = u64{1} << 30; // arm64's link register
        }
        return attributes;
    }

    [[nodiscard]] bool is_sample(const ring_record& record) const noexcept {
        return record.type == abi::record_sample && record.words >= chain_at_;
    }

    [[nodiscard]] size_t longest_sample_bytes() const noexcept {
        return sizeof(u64) *
               (chain_at_ + (choice_.chain_depth != 0 ? choice_.chain_depth + 2U : 0) +
                (has_guesses() ? stack_words + 2 : 0));
    }

    /// The chain's addresses, from the one in user code outwards: where they start, and how many.
    [[nodiscard]] std::pair<size_t, size_t> chain_of(const ring_record& record) const noexcept {
        const size_t end = end_of_chain(record);
        size_t first = std::min(chain_at_ + 1, end);
        while (first < end && record[first] >= abi::lowest_context_marker) ++first;
        return {first, std::min<size_t>(end - first, most_frames)};
    }

    /// The same for the words that may hold the return address of a function that has no frame.
    [[nodiscard]] std::pair<size_t, size_t> guesses_of(const ring_record& record) const noexcept {
        const size_t first = end_of_chain(record) + 1;
        if (!has_guesses() || first >= record.words) return {0, 0};
        // The stack's words are followed by the number of bytes that could be read.
        return {first, !PMC_DETAIL_X86() ? 1
                                         : std::min<u64>(record[record.words - 1] / sizeof(u64),
                                                         record.words - 1 - first)};
    }

private:
    static constexpr u32 stack_words = 8;

    [[nodiscard]] bool has_guesses() const noexcept {
        return choice_.chain_depth > 1 && (PMC_DETAIL_X86() || PMC_DETAIL_ARM64());
    }

    [[nodiscard]] size_t end_of_chain(const ring_record& record) const noexcept {
        if (choice_.chain_depth == 0 || record.words <= chain_at_) return chain_at_;
        return chain_at_ + 1 + std::min<u64>(record[chain_at_], record.words - chain_at_ - 1);
    }

    const sampling_choice& choice_;
    size_t chain_at_;
};

/// In place of a path's hash: the samples go to nobody.
inline constexpr u64 no_path = 0;

/// Stands for any address in the kernel.
inline constexpr u64 kernel_address = largest_u64;

/// Stands for the samples that were not taken because a hypervisor had stopped the CPU.
inline constexpr u64 stolen_address = largest_u64 - 1;

/// Enters the samples that a thread has taken since a scope last began or ended.
struct sample_batch {
    scope_samples& shared;
    const sample_layout& layout;
    u64 path = no_path;
    u64 outer_caller = 0;
    u64 occasion = 0; // for mapping_log::confirm(); 0 if the batch tells of its own mappings

    void add(const ring_record& record, double periods) const noexcept {
        if (path == no_path || periods == 0) return;
        const auto [first, depth] = layout.chain_of(record);
        u64 address = record[sample_layout::ip_at];
        if (is_negative(address)) address = depth != 0 ? record[first] : kernel_address;
        sampled_place place{path, address};
        if (address != kernel_address)
            place.mapping = confirmed(shared.mappings.find_or_scan(address), address);
        if (depth != 0) place.caller = add_callers(record, first + 1, first + depth);
        if (!shared.table.add(place, periods)) ++shared.lost;
    }

    void add_stolen(double periods) const noexcept {
        if (path != no_path) shared.table.add({path, stolen_address}, periods, 0);
    }

private:
    [[nodiscard]] u16 confirmed(u32 mapping, u64 address) const noexcept {
        return static_cast<u16>(
            occasion == 0 ? mapping : shared.mappings.confirm(mapping, address, occasion));
    }

    /// Returns the innermost. A chain ends at the scope's function, or where it leaves all code.
    [[nodiscard]] u32 add_callers(const ring_record& record, size_t first,
                                  size_t last) const noexcept {
        const auto is_code = [&](u64 address) {
            return shared.mappings.find(address) != mapping_log::unknown;
        };
        const auto [first_guess, guesses] = layout.guesses_of(record);
        if (first == last && guesses == 0) return no_caller;
        ++shared.chains;
        if (first == last || !is_code(record[first])) ++shared.broken_chains;

        size_t guess = 0;
        while (guess < guesses && !is_code(record[first_guess + guess])) ++guess;
        const u64 guessed = guess < guesses ? record[first_guess + guess] : 0;
        size_t end = first;
        while (end < last && record[end] != outer_caller && is_code(record[end])) ++end;

        u32 caller = no_caller;
        const auto add_one = [&](u64 return_address, found_by way) {
            const u64 call = return_address - 1;
            caller = shared.table.add_caller(
                {path, call, caller, confirmed(shared.mappings.find(call), call), way});
            return caller != no_caller;
        };
        while (end-- > first)
            if (!add_one(record[end], found_by::chain)) return no_caller;
        if (guessed != 0 && guessed != outer_caller && (first == last || guessed != record[first]))
            add_one(guessed, guess == 0 ? found_by::guess_from_top : found_by::guess_from_below);
        return caller;
    }
};

PMC_DETAIL_END
