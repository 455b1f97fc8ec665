// The bodies for <pmc/sampler.hpp>.
#pragma once

#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/sampling/open_sampler.hpp>
#include <pmc/detail/sampling/scope_service.hpp>
#include <pmc/sampler.hpp>

PMC_DETAIL_API_BEGIN

std::optional<unsigned> sample::count_at_branch(std::size_t index,
                                                std::string_view name) const noexcept {
    if (index >= branch_counters_.size()) return std::nullopt;
    const int at = detail::find_event(*data_of(counts_).list, name);
    const std::uint64_t mask = at < 0 ? 0 : counter_masks_[static_cast<std::size_t>(at)];
    if (mask == 0) return std::nullopt;
    const std::uint64_t lowest_bit = mask & ~(mask - 1);
    return static_cast<unsigned>((branch_counters_[index] & mask) / lowest_bit);
}

sampler::sampler(std::string_view events, target whom, const sampler_options& options) {
    auto opened = std::make_unique<detail::open_sampler>(events, whom);
    opened->open(options);
    open_ = opened.release();
}

sampler::~sampler() { delete open_; }

std::string sampler::error() const { return open_->error(); }
bool sampler::start() noexcept { return open_->start(); }
bool sampler::stop() noexcept { return open_->stop(); }
bool sampler::refresh(int samples) noexcept { return open_->refresh(samples); }
int sampler::descriptor() const noexcept { return open_->descriptor(); }
bool sampler::finished() const noexcept { return open_->finished(); }
counts sampler::totals() const { return open_->totals(); }
std::uint64_t sampler::lost() const noexcept { return open_->lost(); }
std::uint64_t sampler::throttled() const noexcept { return open_->throttled(); }

std::size_t sampler::drain_into(void* context, void (*visit)(void*, const sample&)) {
    return open_->drain(context, visit);
}

PMC_DETAIL_API std::string function_at(std::uint64_t address) {
    return detail::function_names::shared().name_of(address);
}

PMC_DETAIL_API std::string function_at(std::uint64_t address, int process) {
    if (process == 0 || process == detail::current_process_id()) return function_at(address);
    return detail::function_names::shared().name_of(address, process);
}

PMC_DETAIL_API_END
