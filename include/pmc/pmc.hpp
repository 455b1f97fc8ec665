// Scopes, counter groups and reports. Enough on its own, and safe in any number of files.
#pragma once

#include <pmc/control.hpp>
#include <pmc/group.hpp>
#include <pmc/keep.hpp>
#include <pmc/profile.hpp>
#include <pmc/scope.hpp>

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/report/report.inl>
#include <pmc/detail/runtime/control.inl>
#include <pmc/detail/runtime/task.inl>
#endif
