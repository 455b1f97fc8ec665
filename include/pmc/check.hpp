// Measuring a call, and failing a test when it costs too much: pmc::measure, pmc::check,
// pmc::check_baseline, pmc::check_scopes and pmc::keep. See docs/ci.md.
#pragma once

#include <pmc/detail/check/baseline.hpp>
#include <pmc/detail/check/budget.hpp>
#include <pmc/detail/check/measure.hpp>
#include <pmc/detail/check/scopes.hpp>
#include <pmc/keep.hpp>

#if PMC_DETAIL_HEADER_ONLY()
#include <pmc/detail/counters/counts.inl>
#endif
