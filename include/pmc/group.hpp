// Counter groups without scopes: pmc::group, pmc::event_set and pmc::diagnose().
#pragma once

#include <pmc/detail/counters/diagnose.hpp>
#include <pmc/detail/counters/event_set.hpp>
#include <pmc/detail/counters/group.hpp>

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/counters/counts.inl>
#endif
