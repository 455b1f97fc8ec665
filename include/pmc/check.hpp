// Measuring a call, and failing a test when it costs too much: pmc::measure, pmc::check,
// pmc::check_baseline, pmc::check_scopes and pmc::keep. See docs/ci.md.
#pragma once

#include <pmc/check/baseline.hpp>
#include <pmc/check/budget.hpp>
#include <pmc/check/keep.hpp>
#include <pmc/check/measure.hpp>
#include <pmc/check/scopes.hpp>
