// pmc::compiled: the bodies that the headers leave out when PMC_COMPILED is defined.
#if !defined(PMC_COMPILED)
#define PMC_COMPILED
#endif

#include <pmc/check.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include <pmc/detail/check/check.inl>
#include <pmc/detail/check/measure/loop_meter.inl>
#include <pmc/detail/check/suite.inl>
#include <pmc/detail/counters/counts.inl>
#include <pmc/detail/counters/group.inl>
#include <pmc/detail/report/report.inl>
#include <pmc/detail/runtime/control.inl>
#include <pmc/detail/runtime/task.inl>
#include <pmc/detail/sampling/sampler.inl>
#include <pmc/detail/snapshot/profile.inl>
