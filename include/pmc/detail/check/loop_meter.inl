// The bodies for loop_meter.hpp.
#pragma once

#include <pmc/detail/check/loop_counts.hpp>
#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/events/parse.hpp>
#include <pmc/detail/os/settings.hpp>

PMC_DETAIL_API_BEGIN

namespace exported {

loop_meter::loop_meter(int thread, int threads, void (*code)()) {
    const detail::hidden_work hidden;
    detail::event_list events;
    if (!detail::read_events_setting(detail::setting_view("PMC_EVENTS"), events)) return;
    counts_ = std::make_unique<detail::loop_counts>(events, static_cast<std::size_t>(thread),
                                                    static_cast<std::size_t>(threads));
    counts_->calibrate([this] {
        start();
        stop();
    });
    detail::prepare_for_faults(events, reinterpret_cast<std::uintptr_t>(code));
}

loop_meter::~loop_meter() = default;

void loop_meter::begin_loop() {
    const detail::hidden_work hidden;
    if (counts_) counts_->begin_loop();
}

void loop_meter::start() noexcept {
    if (counts_) counts_->start();
}

void loop_meter::stop() noexcept {
    if (counts_) counts_->stop();
}

void loop_meter::publish() {
    const detail::hidden_work hidden;
    if (counts_) counts_->publish();
}

std::vector<loop_counter> loop_meter::counters() const {
    const detail::hidden_work hidden;
    return counts_ ? counts_->counters() : std::vector<loop_counter>{};
}

void loop_meter::remark(const char* file, int line, bool timer_paused_alone) {
    const detail::hidden_work hidden;
    if (counts_) counts_->remark(detail::concat({file, ':', line}), timer_paused_alone);
}

} // namespace exported

PMC_DETAIL_API_END
