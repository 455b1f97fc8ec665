// The bodies for <pmc/task.hpp>.
#pragma once

#include <pmc/detail/scopes/thread/observation.hpp>
#include <pmc/detail/snapshot/profile.inl>
#include <pmc/detail/snapshot/transfer.hpp>
#include <pmc/task.hpp>

PMC_DETAIL_API_BEGIN

#if PMC_DETAIL_HAS_SCOPES()
counts task::counts() const {
    const detail::task_calls* calls = detail::module_tasks();
    if (state_ == nullptr || calls == nullptr) return {};
    const detail::own_work uncharged;
    const auto send = [&](detail::byte_receiver receive, void* context) {
        return calls->read(state_, receive, context);
    };
    return make_profile(detail::receive_snapshot(send)).at({""}).total;
}
#endif

counts disabled::task::counts() const { return {}; }

PMC_DETAIL_API_END
