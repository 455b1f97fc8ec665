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
    translated_call(software_event_set wanted, const known_functions& functions,
                    u32 most_blocks = code_cache::usual_blocks) noexcept
        : translator_(
              translator::open(process_, {counters::for_each_block, wanted, functions, most_blocks,
                                          (wanted & need_ledger) != 0 ? &heap_ : nullptr})) {
        if (!translator_) return;
        end_single_stepping();
        former_listener_ = process_.listen(translator_->listener());
        process_.borrow_signals(fault_signals);
    }
    translated_call(const translated_call&) = delete;
    translated_call& operator=(const translated_call&) = delete;
    ~translated_call() {
        if (!translator_) return;
        if (is_running()) tell_translator<marker::pause>(); // the call has thrown
        heap_.unmap();
        process_.return_signals(fault_signals);
        process_.listen(former_listener_);
    }

    [[nodiscard]] bool is_possible() const noexcept { return translator_ != nullptr; }

    PMC_DETAIL_NOINLINE void run(bound_call call) {
        if (!translator_) return call.function(call.callable);
        volatile u64 frame = 0;
        translator_->begin(&frame);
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
        if (!translator_) return totals;
        if (totals.end == step_end::running) totals.end = step_end::left_frame;
        translator_->code().add_up(totals.counts);
        totals.counts[software_event::peak_heap] = heap_.peak();
        translator_->code().calls.report_gaps(totals);
        return totals;
    }

    [[nodiscard]] const heap_ledger& heap() const noexcept { return heap_; }

    /// Those taken so far, which includes setting up.
    [[nodiscard]] own_faults faults() const noexcept {
        return translator_ ? translator_->code().cache.faults : own_faults{};
    }

    void start_threads_with(thread_starter* starter) noexcept {
        if (translator_) translator_->start_threads_with(starter);
    }

    /// Null if there is no translator.
    [[nodiscard]] const translations* code() const noexcept {
        return translator_ ? &translator_->code() : nullptr;
    }

private:
    static constexpr software_event_set need_ledger =
        set_of(software_event::peak_heap) | model_events;

    [[nodiscard]] PMC_DETAIL_INLINE bool is_running() const noexcept {
        return translator_ && translator_->end() == step_end::running;
    }

    const software_counting& process_ = shared_counting();
    heap_ledger heap_{};
    std::unique_ptr<translator, translator::closer> translator_;
    signal_listener* former_listener_ = nullptr;
    bool paused_ = false;
};

inline void add_counts_of_blocks(const translations& code, hidden_vector<code_count>& counts) {
    for (u32 at = 0; at < code.cache.blocks.size; ++at) {
        const block& each = code.cache.blocks.items[at];
        if (each.runs != 0 && each.instructions != 0)
            code.add_block_to(counts.emplace_back(code_count{each.address, {}}).counts, each);
    }
}

/// False if not all were kept. An address may come more than once.
inline bool add_counts_by_address(const translations& code, hidden_vector<code_count>& counts) {
    if (!code.has_all_blocks() || !code.calls.has_all_sites()) return false;
    add_counts_of_blocks(code, counts);
    for (const auto& [site, at_site] : code.calls.sites)
        if (site != 0) counts.push_back({site, at_site});
    return true;
}

/// Of the calling thread, and of the heap that all threads share. Empty if not all were kept.
inline hidden_vector<code_count> counts_by_address(const translations& code) {
    hidden_vector<code_count> counts;
    counts.reserve(code.cache.blocks.size);
    if (add_counts_by_address(code, counts) && code.calls.heap != nullptr)
        code.calls.heap->for_each_holder([&](u64 site, u64 bytes) {
            counts.emplace_back(code_count{site, {}}).counts[software_event::peak_heap] = bytes;
        });
    return counts;
}

PMC_DETAIL_END
#endif
