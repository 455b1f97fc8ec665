// The bodies for <pmc/profile.hpp>.
#pragma once

#include <pmc/detail/report/output/output.hpp>
#include <pmc/detail/snapshot/profile.inl>

PMC_DETAIL_API_BEGIN

PMC_DETAIL_API std::string render(const profile& snapshot, format kind,
                                  const render_options& options) {
    return render_with(detail::data_of(snapshot), kind, options, {});
}

PMC_DETAIL_API bool write_report(const profile& snapshot, std::string_view destinations) {
    return write_reports(detail::data_of(snapshot), destinations, {});
}

PMC_DETAIL_API_END
