// Counts one call by translation, and says where in the program its counts arose.
#pragma once

#include <pmc/detail/base/containers.hpp>
#include <pmc/detail/software/counted_threads.hpp>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
#include <memory>

PMC_DETAIL_BEGIN

/// Each starts with an empty cache, so it cannot matter what code was loaded or run before it.
/// The count includes a fixed number of run()'s own instructions.
class translated_call {
public:
    translated_call(software_event_set wanted, const allocator_entries& allocator,
                    u32 most_blocks = code_cache::usual_blocks) noexcept
        : translator_(translator::open(
              process_, {counters::for_each_block, wanted, &allocator, most_blocks})) {
        if (!translator_) return;
        end_single_stepping();
        former_listener_ = process_.listen(translator_->listener());
        process_.borrow_signals(fault_signals);
    }
    translated_call(const translated_call&) = delete;
    translated_call& operator=(const translated_call&) = delete;
    ~translated_call() {
        if (!translator_) return;
        process_.return_signals(fault_signals);
        process_.listen(former_listener_);
    }

    [[nodiscard]] bool is_possible() const noexcept { return translator_ != nullptr; }

    PMC_DETAIL_NOINLINE void run(bound_call call) {
        if (!translator_) return call.function(call.callable);
        translator_->begin(address_of(__builtin_dwarf_cfa()));
        translator_->enter();
        call.function(call.callable);
        const bool was_translated = tell_translator<marker::pause>();
        translator_->end_with(was_translated ? step_end::finished : step_end::left_handler);
    }

    /// What runs until resume() is neither translated nor counted.
    PMC_DETAIL_INLINE void pause() noexcept {
        paused_ = is_running() && tell_translator<marker::pause>();
    }

    PMC_DETAIL_INLINE void resume() noexcept {
        if (paused_)
            translator_->enter();
        else if (is_running())
            translator_->end_with(step_end::scope_in_handler);
    }

    [[nodiscard]] step_result result() const noexcept {
        step_result totals{};
        totals.end = translator_ ? translator_->end() : step_end::no_memory;
        if (translator_) translator_->code().add_up(totals.counts);
        totals.lose(~translated_events, step_end::unknown_event);
        return totals;
    }

    /// Those taken so far, which includes setting up.
    [[nodiscard]] own_faults faults() const noexcept {
        return translator_ ? translator_->code().cache.faults : own_faults{};
    }

    /// Null if there is no translator.
    [[nodiscard]] const translations* code() const noexcept {
        return translator_ ? &translator_->code() : nullptr;
    }

private:
    [[nodiscard]] PMC_DETAIL_INLINE bool is_running() const noexcept {
        return translator_ && translator_->end() == step_end::running;
    }

    const software_counting& process_ = shared_counting();
    std::unique_ptr<translator, translator::closer> translator_;
    signal_listener* former_listener_ = nullptr;
    bool paused_ = false;
};

/// Whether the block ends by calling malloc, operator new or their kin, and is no part of those.
inline bool asks_for_memory(const block& caller, const allocator_entries& allocator) noexcept {
    const u64 called = destination_of(caller.end - caller.last_size, false);
    if (called == 0) return false;
    const u64 behind = behind_plt_entry(called);
    bool asks = false;
    for (size_t at = 0; at < allocator.count; ++at) {
        const allocator_function& function = allocator.functions[at];
        if (caller.address - function.start < function.size) return false;
        if (function.kind != entry_kind::frees)
            asks = asks || function.start == called || function.start == behind;
    }
    return asks && behind_plt_entry(caller.address) == 0;
}

/// Empty if not every block's count was kept. An allocation through a pointer to a function, as
/// zlib and SQLite may make it, is charged to no block.
inline hidden_vector<code_count> counts_by_address(const translations& code) {
    const allocator_entries& allocator = *code.options().allocator;
    hidden_vector<code_count> counts;
    if (!code.has_all_blocks()) return counts;
    counts.reserve(code.cache.blocks.size);
    for (u32 at = 0; at < code.cache.blocks.size; ++at) {
        const block& each = code.cache.blocks.items[at];
        if (each.runs == 0 || each.instructions == 0) continue;
        code_count& added = counts.emplace_back(code_count{each.address, {}});
        code.add_block_to(added.counts, each);
        if (each.runs_in == in_program && allocator.count != 0 && asks_for_memory(each, allocator))
            added.counts[software_event::allocations] = each.runs;
    }
    return counts;
}

PMC_DETAIL_END
#endif
