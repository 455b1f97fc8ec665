// Counts one call by translation. It is used as the stepper is.
#pragma once

#include <pmc/detail/software/shared_counting.hpp>
#include <pmc/detail/software/trap_flag.hpp>

#include <memory>
#include <vector>

#if PMC_DETAIL_COUNTS_IN_SOFTWARE()
PMC_DETAIL_BEGIN

/// Each starts with an empty cache, so it cannot matter what code was loaded or run before it.
/// The count includes a fixed number of run()'s own instructions.
class translated_call {
public:
    explicit translated_call(const allocator_entries& allocator = {},
                             u32 most_blocks = code_cache::usual_blocks) noexcept
        : translator_(
              translator::open(process_, counters::for_each_block, allocator, most_blocks)) {
        if (!translator_) return;
        change_trap_flag<false>(); // a stepper around this would count the translation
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
        if (translator_) translator_->code().add_up(totals);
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

PMC_DETAIL_END
#endif
